"""The verdict that a report opens with."""

from collections.abc import Mapping
from itertools import combinations
from typing import Any

import numpy as np

from sirenmdc.arrays import Array
from sirenmdc.io.catalogs import COORDINATES
from sirenmdc.io.posterior import Posterior
from sirenmdc.models.parameters import ordered
from sirenmdc.models.registry import KNOWN_PARAMETERS
from sirenmdc.report.doubts import FALSE_ALARM, settings_of
from sirenmdc.report.model_check import model_tests
from sirenmdc.report.statistics import Band
from sirenmdc.report.story import Samples, Story, free_names, label, leading

MEDIANS, WIDTHS = 0.25, 0.15
"""How far two methods may differ, beyond three times the noise of their samples."""


def judge(story: Story) -> dict[str, dict[str, Any]]:
    """For each question its `rows`, and `passed`, which is None if it cannot be asked."""
    questions: dict[str, list[Any]] = {
        "agreement": [
            agreement(*two) for fits in story.by_cut.values() for two in combinations(fits, 2)
        ],
        "convergence": [_convergence(fit) for fit in story.ordered if not fit.team],
        "prediction": [
            _prediction(f) for fits in story.by_cut.values() for f in fits if f.predictive
        ],
        "model": [row for fit in story.results if not fit.team and (row := _model(fit))],
        "truth": [
            row
            for cut, samples in story.pooled.items()
            if (row := _consistency(cut, samples, story.compared_with(story.by_cut[cut][0])))
        ],
        "entries": [_score(entry, story) for entry in story.entries],
    }
    return {name: {"passed": _all(rows), "rows": rows} for name, rows in questions.items()}


def _all(rows: list[Any]) -> bool | None:
    answers = [row["passed"] for row in rows if row and row["passed"] is not None]
    return all(answers) if answers else None


def _convergence(fit: Posterior) -> dict[str, Any]:
    """A fit's own tests decide this. Its limit is the effective sample size that it asked for."""
    reached = float(np.min(fit.diagnostics["effective_samples"])) if fit.converged else None
    limit = settings_of(fit).get("effective_samples")
    return {
        "fit": label(fit),
        "effective_samples": reached,
        "limit": limit,
        "passed": fit.converged,
    }


def _score(entry: Posterior, story: Story) -> dict[str, Any]:
    """Against our first method at its cut, and against the truth."""
    ours = story.by_cut.get(entry.snr_cut, [])
    both = {
        "agreement": agreement(entry, ours[0]) if ours else None,
        "truth": _consistency(entry.snr_cut, entry.samples, story.compared_with(entry)),
    }
    return {"fit": label(entry), "team": entry.team, "passed": _all(list(both.values()))} | both


def joint_p_value(samples: Samples, truth: Mapping[str, float]) -> float:
    """The share of the posterior that is less probable than the truth, in its free parameters.

    A density is fitted to half of the samples and ranks the truth among the other half, and then
    the other way round. The rank is uniform for a true draw, however rough that density is.
    It follows curved ridges in the leading parameters, and straight ones in the rest.
    """
    # Here, so that a blinded report does not wait for SciPy to load.
    from sirenmdc.inference.samplers.transport import Box, Transport

    names = [name for name in free_names(samples) if name in truth]
    both = np.column_stack(
        [_straight(name, np.append(samples[name], truth[name])) for name in names]
    )
    is_curved = np.isin(names, leading(names))
    both, others = both[:, is_curved], both[:, ~is_curved]
    cloud, true = both[:-1], both[-1:]
    box = Box(both.min(axis=0) - 10 * cloud.std(axis=0), both.max(axis=0) + 10 * cloud.std(axis=0))
    # In long runs, since neighbours may be alike, and each method has a stretch of its own.
    is_first = np.arange(len(cloud)) * 12 // len(cloud) % 2 == 0
    beyond = 0
    for fitted in is_first, ~is_first:
        white, log_jacobian = Transport(cloud[fitted], box).whiten(
            np.vstack([true, cloud[~fitted]])
        )
        log_density = log_jacobian - np.sum(white**2, axis=1) / 2
        if others.size:
            log_density += _linear_log_density(both, others, np.append(fitted, False))
        beyond += np.sum(log_density[1:] <= log_density[0])
    return float((beyond + 1) / (len(cloud) + 1))


def _linear_log_density(known: Array, others: Array, fitted: Array) -> Array:
    """Return the log density of the other columns, as a Gaussian about a plane in the known ones.

    It is fitted to some rows, and given for the last row and then the rest, less a constant.
    """
    design = np.column_stack([np.ones(len(known)), known])
    residuals = others - design @ np.linalg.lstsq(design[fitted], others[fitted])[0]
    residuals /= residuals[fitted].std(axis=0) + 1e-300
    # The ridge keeps the covariance sound where the samples are few for the parameters.
    ridge = others.shape[1] / fitted.sum() / 10 * np.eye(others.shape[1])
    precision = np.linalg.inv(np.cov(residuals[fitted].T) + ridge)
    tested = np.roll(residuals[~fitted], 1, axis=0)
    return -np.sum(tested @ precision * tested, axis=1) / 2


def _straight(name: str, values: Array) -> Array:
    origin = KNOWN_PARAMETERS[name].origin if name in KNOWN_PARAMETERS else np.inf
    return np.log(values - origin) if values.min() > origin else values


def agreement(first: Posterior, second: Posterior) -> dict[str, Any] | None:
    """Compare two fits in the parameters that both leave free, if there are any.

    Each parameter has its own limits, from its own noise. The one that is reported is that whose
    difference is the largest share of its limit.
    """
    names = [name for name in free_names(first.samples) if name in free_names(second.samples)]
    if not names:
        return None
    one, other = (Band.of(np.column_stack([f.samples[k] for k in names])) for f in (first, second))
    medians = abs(one.median - other.median) / ((one.half_width + other.half_width) / 2)
    widths = np.maximum(one.half_width / other.half_width, other.half_width / one.half_width) - 1
    noise = np.sqrt(sum(1 / _effective(fit, names) for fit in (first, second)))
    # The standard errors of a Gaussian's median and of its 68% half-width are 1.25 and 0.96.
    tests = {"median": (medians, MEDIANS + 3.75 * noise), "width": (widths, WIDTHS + 2.9 * noise)}
    worst = {}
    for test, (differences, limits) in tests.items():
        i = np.argmax(differences / limits)
        worst[test] = {"parameter": names[i], "difference": differences[i], "limit": limits[i]}
    return {
        "snr_cut": first.snr_cut,
        "methods": [first.name, second.name],
        **worst,
        "passed": all(one["difference"] <= one["limit"] for one in worst.values()),
    }


def _effective(fit: Posterior, names: list[str]) -> Array:
    return fit.diagnostics["effective_samples"][
        [ordered(fit.samples).index(name) for name in names]
    ]


def _prediction(fit: Posterior) -> dict[str, Any]:
    p_values = dict(zip(COORDINATES, fit.predictive["p_value"], strict=True))
    passed = bool(min(p_values.values()) > FALSE_ALARM)
    return {"fit": label(fit), "p_values": p_values, "limit": FALSE_ALARM, "passed": passed}


def _model(fit: Posterior) -> dict[str, Any] | None:
    tests = [
        one._asdict() | {"where": one.where, "mending": one.mending}
        for one in model_tests(fit.diagnostics)
    ]
    return {"fit": label(fit), "tests": tests, "passed": _all(tests)} if tests else None


def _consistency(cut: float, samples: Samples, truth: Mapping[str, float]) -> dict[str, Any] | None:
    known = [name for name in ordered(samples) if name in truth]
    quantiles = {k: np.mean(samples[k] < truth[k]) for k in known if k in free_names(samples)}
    if not quantiles:
        return None
    farthest = max(quantiles, key=lambda name: abs(quantiles[name] - 0.5))
    p_value = joint_p_value(samples, truth)
    return {
        "snr_cut": cut,
        "p_value": p_value,
        "limit": FALSE_ALARM,
        "free": len(quantiles),
        "within_68": sum(bool(abs(q - 0.5) < 0.3413) for q in quantiles.values()),
        "within_95": sum(bool(abs(q - 0.5) < 0.475) for q in quantiles.values()),
        "fixed_elsewhere": [k for k in known if k not in quantiles and samples[k][0] != truth[k]],
        "farthest": {"parameter": farthest, "quantile": quantiles[farthest]},
        "passed": p_value > FALSE_ALARM,
    }
