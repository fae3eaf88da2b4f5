from itertools import pairwise, product

import numpy as np
import pytest
from astropy.cosmology import FlatLambdaCDM, Flatw0waCDM, FlatwCDM
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import quad
from scipy.stats import kstest, norm
from strategies import points, points_of

from sirenmdc.arrays import gauss_legendre
from sirenmdc.models.cosmology import Cosmology
from sirenmdc.models.expansion import FlatLCDM, FlatW0Wa, FlatWCDM
from sirenmdc.models.parameters import PAPER_LIKE
from sirenmdc.models.population import Population
from sirenmdc.models.power_law_peak import PowerLawPeak
from sirenmdc.models.propagation import Xi0N
from sirenmdc.models.registry import BUILT_IN, Model

Z = np.geomspace(1e-4, 100, 301)


@pytest.mark.parametrize(
    "values",
    [
        (64.8, 0.23),
        *product((20, 200), (0.01, 0.99)),
        *product([70], (0.01, 0.3), (-3, -0.3)),
        *product([70], [0.3], (-3, -0.3), (-3, 2)),
    ],
)
def test_distances_match_astropy(values):
    expansion, peer = {
        2: (FlatLCDM, FlatLambdaCDM),
        3: (FlatWCDM, FlatwCDM),
        4: (FlatW0Wa, Flatw0waCDM),
    }[len(values)]
    ours, theirs = (
        Cosmology(expansion(*values)),
        peer(**dict(zip(expansion.parameters(), values, strict=True))),
    )
    distance = theirs.luminosity_distance(Z).to_value("Gpc")
    volume = 4 * np.pi * theirs.differential_comoving_volume(Z).to_value("Gpc3/sr")
    ends = [theirs.luminosity_distance(Z * (1 + step)).to_value("Gpc") for step in (1e-3, -1e-3)]
    assert ours.luminosity_distance(Z) == pytest.approx(distance, rel=1e-6)
    assert ours.redshift(distance) == pytest.approx(Z, rel=1e-6)
    assert ours.redshift(distance, quick=True) == pytest.approx(Z, rel=3e-5)
    assert ours.volume_element(Z, distance) == pytest.approx(volume, rel=1e-6)
    assert ours.distance_slope(Z, distance) == pytest.approx(np.subtract(*ends) / (2e-3 * Z), 1e-5)
    assert ours.expansion.hubble(Z) == pytest.approx(theirs.H(Z).value, rel=1e-9)


def quadrature(mass, top):
    """Nodes and weights up to `top`, in cells that end wherever the density has a kink or step."""
    breaks = np.r_[
        mass.m_low + mass.delta_m * np.linspace(0, 1, 17),
        np.geomspace(mass.m_low + mass.delta_m, mass.m_high, 400),
        mass.m_low + np.geomspace(mass.delta_m, 10, 12),
        getattr(mass, "m_break", 0),
        mass.secondary_edge.low + mass.secondary_edge.width * np.linspace(0, 1, 65),
        *(
            max(getattr(mass, f"mu_{peak}"), mass.m_low) + sigma * np.arange(-5, 5.5, 0.5)
            for peak in ("g", "g_low")
            if (sigma := getattr(mass, f"sigma_{peak}", 0))
        ),
    ]
    breaks = np.unique(np.clip(np.r_[breaks, mass.m_low, top], mass.support[0], top))
    nodes, weights = gauss_legendre(10)
    widths = np.diff(breaks)[:, None]
    return (breaks[:-1, None] + widths * nodes).ravel(), (widths * weights).ravel()


def check_normalised(mass, error=1e-6):
    mass_1, weight_1 = quadrature(mass, mass.support[2])
    assert mass.primary(mass_1) @ weight_1 == pytest.approx(1, abs=error)
    for one in mass.m_low + np.r_[mass.delta_m * np.array([0.1, 0.3, 0.7]), 25.0, 39.0]:
        mass_2, weight_2 = quadrature(mass, one)
        joint = mass.primary_factor(np.array([one])) * (mass.secondary_factor(mass_2) @ weight_2)
        assert joint == pytest.approx(mass.primary(np.array([one])), rel=3e-4)


def test_mass_densities_integrate_to_one_at_every_corner():
    for corner in product(*(parameter.prior for parameter in PowerLawPeak.parameters().values())):
        check_normalised(PowerLawPeak(*corner))


@pytest.mark.parametrize("name", BUILT_IN["mass"])
@given(st.data(), st.floats(0, 10))
def test_mass_densities_integrate_to_one(name, data, z):
    """The window's 48 nodes see a narrow peak within it less well."""
    model = Model(mass=name)
    mass = Population.at(data.draw(points_of(model)), model).mass.at(z)
    exact = name in ("power-law-peak", "broken-power-law")
    check_normalised(mass, 1e-6 if exact else 1e-3)


@pytest.mark.parametrize(("Xi0", "n"), [(0.2, 6), (1.8, 1.9), (20, 0.5)])
def test_modified_propagation_stretches_distances_and_leaves_volumes(Xi0, n):
    ours, light = Cosmology(FlatLCDM(70, 0.3), Xi0N(Xi0, n)), FlatLambdaCDM(70, 0.3)

    def distance(z):
        return light.luminosity_distance(z).to_value("Gpc") * (Xi0 + (1 - Xi0) / (1 + z) ** n)

    volume = 4 * np.pi * light.differential_comoving_volume(Z).to_value("Gpc3/sr")
    slope = (distance(1.0005 * Z) - distance(0.9995 * Z)) / (1e-3 * Z)
    assert ours.redshift(distance(Z)) == pytest.approx(Z, rel=1e-5)
    assert ours.volume_element(Z, distance(Z)) == pytest.approx(volume, rel=1e-6)
    assert ours.distance_slope(Z, distance(Z)) == pytest.approx(slope, rel=1e-4)


def test_the_other_mass_models_match_gwpopulation(data):
    expected = np.genfromtxt(data / "peers/gwpopulation.csv", delimiter=",", names=True)
    point = PAPER_LIKE | {"mu_g_low": 10, "sigma_g_low": 1.5, "lambda_g_low": 0.6}
    point |= {"alpha_2": 6, "m_break": 38}
    for name in "two-peaks", "broken-power-law":
        mass = Population.at(point, Model(mass=name)).mass
        ours = mass.primary_factor(expected["m1"]) * mass.secondary_factor(expected["m2"])
        assert ours == pytest.approx(expected[name.replace("-", "")], rel=1e-3)


def test_a_moving_peak_is_drawn_where_its_density_is():
    """Each source's rank, in the distribution at its redshift. False alarms: 1 in 1,000."""
    point, model = PAPER_LIKE | {"lambda_g": 0.5, "mu_z": 4.0}, Model(mass="moving-peak")
    population, grid = Population.at(point, model), np.linspace(5.1, 200, 4000)
    sources = population.draw(np.random.default_rng(0).random((1000, 3)))
    z = population.cosmology.redshift(sources[2])
    for slope, same in (4, True), (0, False):
        still = [Population.at(point | {"mu_g": 36.44 + slope * one}) for one in z]
        masses = zip(still, sources[0] / (1 + z), strict=True)
        ranks = [np.trapezoid(one.mass.primary(grid) * (grid < m), grid) for one, m in masses]
        assert (kstest(ranks, "uniform").pvalue > 1e-3) == same
    first = np.array(sources)[:, :1]
    fixed = Population.at(point | {"mu_g": 36.44 + 4 * z[0]})
    assert population.rate(*first) == pytest.approx(fixed.rate(*first))


def test_joint_density_is_the_formula_where_the_peak_passes_m_high():
    mass = PowerLawPeak(-1.0, 6.0, 4.0, 50.0, alpha=2.5, mu_g=45.0, sigma_g=8.0, lambda_g=0.3)

    def window(m):
        x = (m - 4) / 6
        return 1.0 if x >= 1 else 1 / (1 + np.exp(min(1 / x + 1 / (x - 1), 700)))

    def primary(m):
        power_law = (m <= 50) * m**-2.5 * 1.5 / (4**-1.5 - 50**-1.5)
        peak = norm.pdf(m, 45, 8) / (norm.cdf(5) - norm.cdf(4, 45, 8))
        return window(m) * (0.7 * power_law + 0.3 * peak)

    total = sum(quad(primary, *ends)[0] for ends in pairwise([4, 10, 50, 85]))
    for mass_1, mass_2 in (7.0, 6.0), (30.0, 8.0), (70.0, 49.0):
        second = quad(lambda m: window(m) / m, 4, min(mass_1, 50))[0]
        expected = primary(mass_1) / total * window(mass_2) / mass_2 / second
        ours = mass.primary_factor(np.array([mass_1])) * mass.secondary_factor(np.array([mass_2]))
        assert ours == pytest.approx(expected, rel=1e-4)
    assert mass.secondary_factor(np.array([51.0])) == 0


@given(points)
def test_rate_is_R0_today_and_the_distance_density_integrates_to_one(point):
    population = Population.at(point)
    assert population.evolution(0.0) == pytest.approx(1)
    ends = np.log(population.cosmology.luminosity_distance(np.array([1e-6, 100.0])))
    nodes, weights = gauss_legendre(600)
    distance = np.exp(ends[0] + np.ptp(ends) * nodes)
    z = population.cosmology.redshift(distance)
    # Over the detector-frame masses, p(m1, m2) integrates to (1 + z)^2.
    per_log_distance = distance * (1 + z) ** 2 * population.distance_factor(z, distance)
    total = np.ptp(ends) * (per_log_distance @ weights)
    assert total / population.yearly_count() == pytest.approx(1, abs=1e-4)


def test_paper_like_point_has_the_studys_count():
    assert Population.at(PAPER_LIKE).yearly_count() == pytest.approx(1.3e5, rel=2e-3)


@pytest.mark.parametrize(("change", "same"), [({}, True), ({"beta": 1.3}, False)])
def test_draws_follow_the_density(change, same):
    """Each mass's rank among its distribution is uniform. False alarms: 2 in 1,000."""
    unit = np.random.default_rng(0).random((50_000, 3))
    mass_1, mass_2, distance = Population.at(PAPER_LIKE | change).draw(unit)
    population = Population.at(PAPER_LIKE)
    stretch = 1 + population.cosmology.redshift(distance)
    grid = np.linspace(5.1, 87, 200_001)

    def cumulative(density, mass):
        return np.interp(mass / stretch, grid, np.cumsum(density(grid)) * (grid[1] - grid[0]))

    first, second = population.mass.primary, population.mass.secondary_factor
    ranks = cumulative(first, mass_1), cumulative(second, mass_2) / cumulative(second, mass_1)
    assert (min(kstest(rank, "uniform").pvalue for rank in ranks) > 1e-3) == same
