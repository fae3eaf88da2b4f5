"""The precision on H0, Om0 and H(z) against the cut, from an open challenge's lowest catalogue.

python benchmarks/forecast.py CHALLENGE_DIR [--figure docs/forecast.png]

The information in a catalogue is the sum of its events' scores' outer products. Each score is a
central difference of the event's log-likelihood, on all its samples, at the true values. Every
higher cut is a subset of the events, so one pass serves all. The challenge's fits stand beside.
"""

import argparse
from pathlib import Path

import h5py
import numpy as np
from matplotlib.figure import Figure

from sirenmdc.api import Posterior
from sirenmdc.blinding.truth import Truth
from sirenmdc.inference.likelihood.mc import MonteCarlo
from sirenmdc.io.catalogs import Draws, Injections
from sirenmdc.io.events import EventsFile
from sirenmdc.models.curves import REDSHIFTS
from sirenmdc.models.expansion import FlatLCDM
from sirenmdc.models.parameters import NAMES
from sirenmdc.report.figures import line
from sirenmdc.report.statistics import Band
from sirenmdc.report.story import hubble_draws

CUTS = 12, 20, 33, 47, 60, 75
STEP = 0.002


def scores(path: Path, truth: dict[str, float]) -> np.ndarray:
    """(parameter, event, half), in the parameters' logarithms. It needs no injections.

    Each half of an event's samples gives a score, so that their noise is not taken for information.
    """
    nothing, halves = (
        Injections(Draws(*np.array([[30], [20], [1], [0]], "f4")), 1),
        EventsFile(path),
    )
    halves.offsets = np.union1d(halves.offsets, (halves.offsets[1:] + halves.offsets[:-1]) // 2)
    likelihood = MonteCarlo.of(halves, nothing, memory_gb=1)
    steps = STEP * np.vstack([np.eye(len(NAMES)), -np.eye(len(NAMES))])
    above, below = np.split(
        likelihood.evaluate([truth[k] for k in NAMES] * np.exp(steps)).event_terms, 2
    )
    return ((above - below) / (2 * STEP)).reshape(len(NAMES), -1, 2)


def show(name: str, events: int, H0: float, Om0: float, hubble: np.ndarray) -> None:
    middle = hubble[(REDSHIFTS > 0.7) & (REDSHIFTS < 1.8)].mean()
    best = f"{hubble.min():.2%} at z = {REDSHIFTS[hubble.argmin()]:.2f}"
    print(f"| {name} | {events:,} | {H0:.1%} | {Om0:.1%} | {best} | {middle:.2%} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("challenge", type=Path)
    parser.add_argument("--figure", type=Path)
    options = parser.parse_args()
    root, figure = options.challenge, Figure(figsize=(6.5, 4), layout="constrained")
    truth = Truth.from_bytes((root / "public/truth.h5").read_bytes()).values
    path = min(root.glob("catalogs/*/events.h5"), key=lambda path: EventsFile(path).snr_cut)
    each, axes = scores(path, truth), figure.subplots()
    with h5py.File(path) as file:
        snr, lowest = file["snr"][:], file.attrs["snr_cut"]
    matter = (FlatLCDM(1, truth["Om0"]).hubble(REDSHIFTS) ** 2)[:, None]
    slopes = np.hstack([matter**0, (1 - 1 / matter) / 2])  # of ln H in ln H0 and ln Om0
    print("| S/N above | events | H0 | Om0 | best H(z) | mean over 0.7 < z < 1.8 |")
    print("|---" * 6 + "|")
    for index, cut in enumerate(cut for cut in CUTS if cut >= lowest):
        kept = each[:, (snr > cut) & np.isfinite(each).all(axis=(0, 2))]
        information = kept[..., 0] @ kept[..., 1].T
        covariance = np.linalg.inv((information + information.T) / 2)[:2, :2]
        hubble = np.sqrt(np.sum(slopes @ covariance * slopes, axis=1))
        show(f"{cut}", kept.shape[1], *np.sqrt(np.diag(covariance)), hubble)
        axes.semilogy(REDSHIFTS, 100 * hubble, **line(index), label=f"S/N > {cut}")
    fits = map(Posterior.read, sorted(root.glob("fits/*/mc/posterior.h5")))
    for fit in (fit for fit in fits if fit.converged):
        own = (
            Band.of(x).precision for x in (fit.samples["H0"], fit.samples["Om0"], hubble_draws(fit))
        )
        show(f"{fit.snr_cut:g}, the mc fit", fit.attributes["n_events"], *own)
    if options.figure:
        axes.set(xlabel="redshift $z$", ylabel="precision on $H(z)$ [%]", xlim=REDSHIFTS[[0, -1]])
        axes.set_yticks([0.5, 1, 2, 5, 10], ["0.5", "1", "2", "5", "10"])
        axes.legend(ncols=2, frameon=False, loc="upper right")
        figure.savefig(options.figure, dpi=110)


if __name__ == "__main__":
    main()
