"""Samples of the study's posterior: an eleven-parameter Gaussian, its bounds, and its prior.

The prior is flat in the detector-frame masses and goes as dL^2. In (Mc, eta) it has the factor
1 / delta, infinite at equal masses, so both samplers move in delta where they change eta.
"""

import numpy as np
from numba import njit

from sirenmdc.arrays import Array
from sirenmdc.detector.matrices import inverse
from sirenmdc.detector.source import NUISANCE_RANGES, component_masses
from sirenmdc.io.catalogs import Draws
from sirenmdc.simulate.measurement.fisher_at_truth import TrueFishers

_ORDER = np.array([1, 0, *range(2, 11)])
"""eta first, so that only the first column of a Cholesky factor moves it."""
_LOW = np.array([0.0] * 9 + [-1.0] * 2)
_HIGH = _LOW + np.r_[0.25, 1e5, 1e5, NUISANCE_RANGES]
_BURN_IN, _THIN, _WINDOW = 200, 5, 6.0
_WALKERS, _EMCEE_BURN_IN, _EMCEE_THIN = 256, 1500, 100


def draw_by_slices(event: TrueFishers, count: int, rng: np.random.Generator) -> Draws:
    """Slice sampling along the Gaussian's whitened axes, compiled."""
    centre, fisher, axes = _prepare(event)
    chain = _slice_chain(centre, axes.T.copy(), axes.T @ fisher @ axes, _HIGH, count, rng)
    return _as_draws(*chain.T)


def draw_by_emcee(event: TrueFishers, count: int, rng: np.random.Generator) -> Draws:
    """emcee's stretch move, as in the study."""
    import emcee

    centre, fisher, axes = _prepare(event)

    def unpack(walkers: Array) -> Array:
        """A walker is delta, and its place along the other axes, which do not move eta."""
        first = ((1 - walkers[:, :1] ** 2) / 4 - centre[0]) / axes[0, 0]
        return centre + np.hstack([first, walkers[:, 1:]]) @ axes.T

    def log_density(walkers: Array) -> Array:
        x = unpack(walkers)
        inside = (walkers[:, 0] >= 0) & np.all((x > _LOW) & (x <= _HIGH), axis=1)
        result, offset = np.full(len(x), -np.inf), x[inside] - centre
        gaussian = np.sum(offset @ fisher * offset, axis=1) / 2
        result[inside] = _log_prior.py_func(*x[inside, :3].T) - gaussian
        return result

    # The walkers start in a ball about the centre, at points within the bounds.
    ball = 0.3 * rng.normal(size=(200 * _WALKERS, len(centre)))
    ball[:, 0] = np.sqrt(abs(1 - 4 * (centre[0] + ball[:, 0] * axes[0, 0])))
    start = ball[np.argsort(np.isneginf(log_density(ball)), kind="stable")[:_WALKERS]]
    sampler = emcee.EnsembleSampler(_WALKERS, len(centre), log_density, vectorize=True)
    state = emcee.State(start, random_state=np.random.RandomState(rng.integers(2**32)).get_state())
    with np.errstate(invalid="ignore"):
        state = sampler.run_mcmc(state, _EMCEE_BURN_IN, store=False)
    sampler.run_mcmc(state, -(-count // _WALKERS), thin_by=_EMCEE_THIN)
    return _as_draws(*unpack(sampler.get_chain(flat=True)[-count:])[:, :3].T)


def _prepare(event: TrueFishers) -> tuple[Array, Array, Array]:
    """The centre, the matrix, and axes as long as the Gaussian or its bounds are wide."""
    centre, fisher = event.centre[_ORDER], event.fisher[np.ix_(_ORDER, _ORDER)]
    widths = np.r_[0.25, 3 * centre[1:3], NUISANCE_RANGES]
    return centre, fisher, np.linalg.cholesky(inverse(fisher + np.diag(12 / widths**2)))


def _as_draws(eta: Array, chirp_mass: Array, distance: Array) -> Draws:
    masses = component_masses(chirp_mass, np.sqrt(np.maximum(1 - 4 * eta, 0)))
    return Draws(*masses, distance, 2 * np.log(distance))


@njit(cache=True, nogil=True)
def _log_prior(eta: Array, chirp_mass: Array, distance: Array) -> Array:
    """Per unit delta, Mc and dL."""
    return np.log(chirp_mass * distance * distance) - 1.2 * np.log(eta)


@njit(cache=True, nogil=True)
def _bracket(x: Array, axis: Array, upper: Array, rng: np.random.Generator) -> tuple[float, float]:
    """A window about x along the axis, placed at random and cut to the bounds."""
    low = -_WINDOW * rng.random()
    high = low + _WINDOW
    for i in range(len(x)):
        if axis[i] != 0:
            first, second = (_LOW[i] - x[i]) / axis[i], (upper[i] - x[i]) / axis[i]
            low, high = max(low, min(first, second)), min(high, max(first, second))
    return min(low, 0.0), max(high, 0.0)


@njit(cache=True, nogil=True)
def _slice_chain(
    centre: Array, axes: Array, precision: Array, upper: Array, count: int, rng: np.random.Generator
) -> Array:
    """(count, 3) of eta, Mc and dL. `precision` is the Fisher matrix along the rows of `axes`."""
    x, pull, out = centre.copy(), np.zeros(len(centre)), np.empty((count, 3))
    for sweep in range(-_BURN_IN, count * _THIN):
        for k in range(len(x)):
            axis = axes[k]
            low, high = _bracket(x, axis, upper, rng)
            level = -rng.exponential() + (_log_prior(x[0], x[1], x[2]) if k < 3 else 0.0)
            for _ in range(100):
                if k == 0:
                    top = np.sqrt(max(1 - 4 * (x[0] + low * axis[0]), 0.0))
                    delta = rng.uniform(np.sqrt(max(1 - 4 * (x[0] + high * axis[0]), 0.0)), top)
                    step = ((1 - delta * delta) / 4 - x[0]) / axis[0]
                else:
                    step = rng.uniform(low, high)
                height = -step * (pull[k] + step * precision[k, k] / 2)
                if k < 3:
                    height += _log_prior(
                        x[0] + step * axis[0], x[1] + step * axis[1], x[2] + step * axis[2]
                    )
                if height > level:
                    for i in range(len(x)):
                        x[i] += step * axis[i]
                        pull[i] += step * precision[k, i]
                    break
                low, high = (step, high) if step < 0 else (low, step)
        if sweep >= 0:
            out[sweep // _THIN] = x[:3]
    return out
