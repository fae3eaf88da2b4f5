"""From an events file and an injections file to a posterior."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from numpy.linalg import LinAlgError
from tqdm import tqdm

from sirenmdc import __version__
from sirenmdc.choices import Method
from sirenmdc.config.fits import FitSettings
from sirenmdc.inference import assessment
from sirenmdc.inference.estimators import ESTIMATORS
from sirenmdc.inference.fit import fit, one_blas_thread
from sirenmdc.inference.mc import MonteCarlo
from sirenmdc.inference.prior import Prior
from sirenmdc.inference.run import Run
from sirenmdc.inference.target import FitError
from sirenmdc.io.catalogs import NoneFoundError, read_events, read_injections
from sirenmdc.io.files import existing, sha256
from sirenmdc.io.posterior import Posterior
from sirenmdc.models.parameters import NAMES


@contextmanager
def fit_files(
    events_file: Path,
    injections_file: Path,
    settings: FitSettings,
    output: Path,
    variant: str | None = None,
) -> Iterator[Posterior]:
    """A fit that fails comes back with its reason, and without samples.

    Checkpoints lie beside the output, and go once the block that writes it has ended.
    """
    files = {"events": events_file, "injections": injections_file}
    inputs = {name: sha256(existing(path)) for name, path in files.items()}
    key = sha256(json.dumps([inputs, settings.plain(), __version__]).encode())
    checkpoints = output.with_name(f".{output.name}.checkpoints")
    label = "-".join(filter(None, [settings.method, variant]))
    with tqdm(desc=label, unit=" calls", unit_scale=True, mininterval=5, delay=5) as progress:
        run = Run.start(settings.seed, checkpoints / key[:16], progress).at(settings.method)
        events = read_events(events_file)
        progress.set_description(f"{label}, S/N > {events.snr_cut:g}", refresh=False)
        attributes: dict[str, Any] = {
            "method": settings.method,
            "variant": variant or "",
            "sampler": settings.sampler,
            "snr_cut": events.snr_cut,
            "n_events": len(events.offsets) - 1,
            "challenge_id": events.challenge_id,
            "settings": settings.plain(),
            "inputs": inputs,
        }
        try:
            injections = read_injections(injections_file, events.snr_cut)
            full = ESTIMATORS[settings.method].of(events, injections)
            del events, injections  # The likelihood has its own copy of them.
            attributes["kernel"] = full.kernel
            with one_blas_thread():
                posterior = _assessed(full, settings, run)
        except (FitError, NoneFoundError, LinAlgError) as error:
            posterior, attributes["failure"] = Posterior({}, {}, {}, {}, {}), str(error)
    attributes |= {"converged": bool(posterior.samples), "wall_time_s": run.seconds}
    yield posterior._replace(attributes=attributes)
    shutil.rmtree(checkpoints, ignore_errors=True)


def _assessed(full: MonteCarlo, settings: FitSettings, run: Run) -> Posterior:
    points, diagnostics, _ = result = fit(full, settings, run)
    diagnostics["likelihood_calls"] = run.calls
    diagnostics |= assessment.monte_carlo_shifts(full, Prior(settings.priors), points, run)
    events = assessment.event_summaries(full)
    if settings.method != Method.LATENT:
        events |= assessment.event_likelihoods(full, points, run)
    samples = dict(zip(NAMES, points.T, strict=True))
    return Posterior(samples, diagnostics, events, assessment.predictions(result, run), {})
