"""The errors and the biases of one network, for each duration and cut."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from sirenmdc.arrays import Array
from sirenmdc.audit.scores import REDSHIFT
from sirenmdc.choices import Method
from sirenmdc.config.schema import Config
from sirenmdc.forecast.best_fit import best_fit, nearest_point
from sirenmdc.forecast.catalogue import Catalogue, Integrals
from sirenmdc.forecast.gaussian import FreeParameters
from sirenmdc.models.curves import REDSHIFTS
from sirenmdc.models.population import Population
from sirenmdc.models.registry import Model
from sirenmdc.simulate.response import Response

FEWEST_EVENTS, EVENTS_A_PARAMETER = 2000, 50
"""With fewer events than either asks for, a posterior is far from Gaussian."""
_SEARCHED_EVENTS, _ROUNDS_OF_LEVERAGE = 24_000, 3
_PIVOT = int(np.searchsorted(REDSHIFTS, REDSHIFT))


class Case(NamedTuple):
    """The forecast for one network, duration and cut."""

    network: str
    years: float
    snr_cut: float
    n_events: float  # expected
    sigma: dict[str, float]  # one standard deviation of each fitted parameter
    hubble_precision: Array  # sigma(H) / H at `REDSHIFTS`
    bias: dict[str, float]  # fitted less true; empty if the fit's model and priors hold the truth
    hubble_bias: Array | None  # fitted over true H, less 1
    noise: float  # the forecast's own relative error on H(1.5) or on any scalar, whichever is worst
    too_few_events: bool

    def row(self) -> dict[str, Any]:
        """Return its row of `forecast.csv`."""
        row = {name: getattr(self, name) for name in self._fields[:4]}
        row |= {f"sigma_{name}": value for name, value in self.sigma.items()}
        row["hubble_precision"] = float(self.hubble_precision[_PIVOT])
        if self.hubble_bias is not None:
            row |= {f"bias_{name}": value for name, value in self.bias.items()}
            row["hubble_bias"] = float(self.hubble_bias[_PIVOT])
        return row | {"noise": self.noise, "too_few_events": self.too_few_events}


def cases_of(
    network: str, config: Config, response: Response, truth: Mapping[str, float],
    years: Sequence[float], cuts: Sequence[float],
) -> Iterator[Case]:  # fmt: skip
    """Yield the cases of a config's network, which has this name. The cuts must rise."""
    simulated, settings = config.fiducial.simulated, config.of_fit(Method.MC)
    true_row = np.array([truth[name] for name in simulated.names])
    catalogue = Catalogue.simulate(true_row, config, response, cuts)
    free = FreeParameters(settings.model, settings.priors)
    point = nearest_point(free, truth)
    is_right = (
        free.model == simulated
        and (settings.lensing or not config.lensing)
        and np.array_equal(point[free.columns], true_row[free.columns])
        and all(p.low == truth[k] for k, p in settings.priors.items() if p.is_fixed)
        and np.all((free.mean == point[free.columns]) | (free.sigma == np.inf))
    )
    if is_right:
        every_score = Integrals(catalogue.nodes, free.model).scores(*free.neighbours(point))
    comparable = set(simulated.names) - free.model.unlike(simulated)

    for duration, cut in product(years, cuts):
        is_above, bias, hubble_bias = catalogue.snr > cut, {}, None
        counts = informative = duration * catalogue.weight[is_above]
        if is_right:
            scores = every_score[:, is_above]
        else:
            point = best_fit(catalogue.above(cut, _SEARCHED_EVENTS), free, duration, point)
            integrals = Integrals(catalogue.above(cut).nodes, free.model)
            scores = integrals.scores(*free.neighbours(point))
            # An event that either population all but rules out has a huge and noisy score.
            predicted = duration * catalogue.per_integral[is_above] * integrals(point[None])[0]
            informative = 2 * counts * predicted / (counts + predicted + 1e-300)
            fitted = dict(zip(free.model.names, point.tolist(), strict=True))
            bias = {name: fitted[name] - truth[name] for name in fitted if name in comparable}
            hubble_bias = _hubble(point, free.model) / _hubble(true_row, simulated) - 1
        sigma, precision, noise = _errors(free, point, scores, informative)
        too_few = counts.sum() < max(FEWEST_EVENTS, EVENTS_A_PARAMETER * len(free.columns))
        yield Case(
            network, duration, cut, float(counts.sum()), sigma, precision, bias, hubble_bias, noise,
            bool(too_few),
        )  # fmt: skip


def _errors(
    free: FreeParameters, point: Array, scores: Array, counts: Array
) -> tuple[dict[str, float], Array, float]:
    """Return a case's `sigma`, `hubble_precision` and `noise`.

    An event's two sets of samples give the two factors, so that their noise adds no information.
    An event with the score s takes the share s C s off the covariance C, to first order, but no
    event can take more than all of it. That cap matters for a rare one right on a sharp edge.
    """
    first, second = np.moveaxis(scores, -1, 0).astype(float, order="C")
    expected, leverage = counts, np.zeros(len(counts))
    for _ in range(_ROUNDS_OF_LEVERAGE):
        counts = expected / np.hypot(1, leverage)
        information = first * counts @ second.T
        covariance = free.covariance(point, (information + information.T) / 2)
        leverage = np.sum(covariance @ first * second, axis=0)
    sigma = dict(zip(free.model.names, free.deviations(point, covariance).tolist(), strict=True))

    below, above = free.neighbours(point)
    rises = [
        _hubble(b, free.model) / _hubble(a, free.model) for a, b in zip(below, above, strict=True)
    ]
    slopes = np.log(rises).T / (above - below).sum(axis=1)
    precision = np.sqrt(np.sum(slopes @ covariance * slopes, axis=1))

    # Each event lowers the variance along a direction g by count * (g C first) (g C second).
    is_scalar = [not free.model.parameters[free.model.names[i]].vector for i in free.columns]
    directions = np.vstack([slopes[_PIVOT], np.eye(len(covariance))[is_scalar]])
    response = directions @ covariance
    scatter = np.linalg.norm(counts * (response @ first) * (response @ second), axis=1)
    noise = scatter / (2 * np.sum(response * directions, axis=1) + 1e-300)
    return sigma, precision, float(noise.max())


def _hubble(row: Array, model: Model) -> Array:
    return Population.of(row, model).cosmology.expansion.hubble(REDSHIFTS)
