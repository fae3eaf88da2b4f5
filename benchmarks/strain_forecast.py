"""Compare the errors of a fit under `strain` and under `calibrated`, on the same sources.

python benchmarks/strain_forecast.py CHALLENGE_DIR [--years 0.05] [--populations 4] [--cut 60]

The folder gives the tables of a challenge in et-2l under `calibrated`. The sources are an audit's,
at the paper-like point. The errors are for one year, from the outer product of the events' scores
and the default priors. The third catalogue has a Gaussian in place of each strain posterior.
"""

import argparse
from pathlib import Path

import jax
import numpy as np
import pandas as pd

from sirenmdc.audit import events
from sirenmdc.audit.scores import Audited
from sirenmdc.config.schema import Config
from sirenmdc.detector.source import Sources, component_masses
from sirenmdc.models.parameters import PAPER_LIKE
from sirenmdc.models.population import Population
from sirenmdc.pipeline.runtime.devices import share_machine
from sirenmdc.pipeline.steps.audit_population import audited
from sirenmdc.simulate.event_prior import log_prior
from sirenmdc.simulate.response import Response

REDSHIFTS = [0.5, 1.5, 3.0]


def gaussians(samples: np.ndarray, snr: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Draw from each event's mean and covariance in (ln Mc_det, delta, ln dL), within bounds."""
    result = np.empty_like(samples)
    for row, one in enumerate(samples):
        sources = Sources(*one.T[:3], *[None] * 8)
        x = np.array([np.log(sources.chirp_mass), sources.delta, np.log(one[:, 2])])
        drawn = rng.multivariate_normal(x.mean(axis=1), np.cov(x), 4 * len(one))
        drawn = drawn[(drawn[:, 1] > 0) & (drawn[:, 1] < 1)][: len(one)].T
        coordinates = *component_masses(np.exp(drawn[0]), drawn[1]), np.exp(drawn[2])
        result[row] = np.column_stack([*coordinates, log_prior(*coordinates, snr[row])])
    return result


def summarise(truth: Audited, samples: np.ndarray) -> np.ndarray:
    """Return each event's widths in ln m1 and ln dL, and then its score."""
    rows = []
    for some in np.array_split(samples, -(-len(samples) // 50)):
        points = some[..., :3].reshape(-1, 3)
        weight = truth.rate(points).reshape(some.shape[:2]) / np.exp(some[..., 3]) + 1e-300
        scores = np.einsum("es,esk->ek", weight, truth.scores(points).reshape(*weight.shape, -1))
        widths = np.log(some[..., [0, 2]]).std(axis=1)
        rows.append(np.hstack([widths, scores / weight.sum(axis=1, keepdims=True)]))
    return np.vstack(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("challenge", type=Path)
    parser.add_argument("--years", type=float, default=0.051, help="of each population")
    parser.add_argument("--populations", type=int, default=4)
    parser.add_argument("--cut", type=float, default=60)
    options = parser.parse_args()
    share_machine(1)
    response, rng = (
        Response.read(options.challenge / "detector/response.h5"),
        np.random.default_rng(0),
    )
    settings = {"observing_time_yr": options.years, "snr_cuts": [options.cut], "blind": False}
    settings["fiducial"] = {"values": PAPER_LIKE}
    truth = audited(Config(**settings))
    parts: dict[str, list] = {"calibrated": [], "strain": [], "Gaussians": []}
    for index in range(options.populations):
        found = {}
        for model in "calibrated", "strain":
            config = Config(**settings, pe={"model": model, "samples": 500})
            found[model] = events.simulate(truth.population, config, response, index)
        # The models' S/N differ by a percent or so, and so do their events at the cut.
        _, *shared = np.intersect1d(*(u.arrivals.sources.tcoal for u in found.values()), True, True)
        for (model, universe), rows in zip(found.items(), shared, strict=True):
            samples = np.stack(universe.events.samples, -1, dtype=float).reshape(-1, 500, 4)[rows]
            parts[model].append(summarise(truth, samples))
        parts["Gaussians"].append(
            summarise(truth, gaussians(samples, universe.observed_snr[rows], rng))
        )
    tables = {name: np.vstack(part) for name, part in parts.items()}
    report(truth, tables, 1 / (options.years * options.populations), rng)


def report(truth: Audited, tables: dict, to_a_year: float, rng: np.random.Generator) -> None:
    columns = [truth.model.names.index(name) for name in truth.scored]
    names = ["H0", "Om0", *(f"H({z:g})" for z in REDSHIFTS)]

    def logs(row: jax.Array) -> jax.Array:
        hubble = Population.of(row, truth.model).cosmology.expansion.hubble
        return jax.numpy.log(jax.numpy.array([row[0], row[1], *map(hubble, REDSHIFTS)]))

    with jax.enable_x64(True):
        slopes = np.asarray(jax.jacfwd(logs)(truth.row))[:, columns]
    prior = np.diag([12 / np.ptp(truth.model.parameters[k].span) ** 2 for k in truth.scored])

    def response(scores: np.ndarray) -> np.ndarray:
        return slopes @ np.linalg.inv(to_a_year * scores.T @ scores + prior)

    def errors(scores: np.ndarray) -> np.ndarray:
        return np.sqrt(np.sum(response(scores) * slopes, axis=1))

    ours, theirs = tables["strain"][:, 2:], tables["calibrated"][:, 2:]
    print(f"{len(ours)} events. The 10%, 50% and 90% points of the widths in ln m1 and ln dL:")
    for name, table in tables.items():
        print(f"{name:>12}", *np.quantile(table[:, :2], [0.1, 0.5, 0.9], axis=0).T.round(3))
    again = rng.integers(len(ours), size=(200, len(ours)))
    shifts = to_a_year * (tables["Gaussians"][:, 2:] - ours) @ response(ours).T / errors(ours)
    rows = {f"{name}: error (%)": 100 * errors(table[:, 2:]) for name, table in tables.items()}
    rows["strain over calibrated"] = errors(ours) / errors(theirs)
    rows["  its noise"] = np.std([errors(ours[i]) / errors(theirs[i]) for i in again], axis=0)
    rows["Gaussians' shift (errors)"] = shifts.sum(axis=0)
    rows["  that shift's noise"] = shifts.std(axis=0) * np.sqrt(len(shifts))
    print(pd.DataFrame(rows, index=names).T.round(2))


if __name__ == "__main__":
    main()
