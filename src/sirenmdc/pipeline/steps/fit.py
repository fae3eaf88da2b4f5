"""From an events file and an injections file to a posterior."""

import json
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from numpy.linalg import LinAlgError
from tqdm import tqdm

from sirenmdc import __version__
from sirenmdc.arrays import Array
from sirenmdc.config.fits import FitSettings
from sirenmdc.config.schema import Config
from sirenmdc.errors import UserError
from sirenmdc.inference.checkpoints import Run
from sirenmdc.inference.diagnostics.assessment import assessed_fit
from sirenmdc.inference.fit import METHODS
from sirenmdc.inference.likelihood.samples import extra_bytes
from sirenmdc.inference.target import FitError
from sirenmdc.io.consistency import check_pair
from sirenmdc.io.events import EventsFile
from sirenmdc.io.files import existing, sha256
from sirenmdc.io.injections import NoneFoundError, read_injections
from sirenmdc.io.posterior import Posterior
from sirenmdc.models.registry import STANDARD, Model
from sirenmdc.pipeline.runtime.devices import device, peak_gb
from sirenmdc.threads import spread


@contextmanager
def fit_files(
    events_file: Path,
    injections_file: Path,
    settings: FitSettings,
    output: Path,
    variant: str | None = None,
    memory_gb: float = Config().memory_gb,
    searches: Path | None = None,
) -> Iterator[Posterior]:
    """A fit that fails comes back with its reason, and without samples.

    Checkpoints lie beside the output, and go once the block that writes it has ended. So do the
    draws so far, which stay if the fit fails or is stopped. Fits that have one folder of `searches`
    do the steps that they have in common once among them.
    """
    files = {"events": events_file, "injections": injections_file}
    inputs = dict(zip(files, spread(sha256, map(existing, files.values())), strict=True))
    plain = settings.plain()
    key = _key(inputs, plain)
    of_search = [plain.get(name) for name in ("priors", "seed", "model", "lensing")]
    # What a user's own model imports can change unseen.
    is_shared = settings.model.is_built_in
    common = searches / _key(inputs, of_search) if searches and is_shared else None
    checkpoints = output.with_name(f".{output.name}.checkpoints")
    label = "-".join(filter(None, [settings.method, variant]))
    unfinished = output.with_suffix(".partial.h5")

    def keep_draws(points: Array) -> None:
        samples = dict(zip(settings.model.names, points.T, strict=True))
        remarks = {"failure": "the fit had not ended"} | attributes | {"converged": False}
        Posterior(samples, {}, {}, {}, remarks | {"wall_time_s": run.seconds}).write(unfinished)

    with tqdm(desc=label, unit=" calls", unit_scale=True, mininterval=5, delay=5) as progress:
        run = Run.start(settings.seed, checkpoints / key, progress, common, keep_draws)
        events = EventsFile(events_file)
        progress.desc = label = f"{label}, S/N > {events.snr_cut:g}"
        if (checkpoints / key).exists():
            print(f"{label}: resuming", file=sys.stderr, flush=True)
        attributes: dict[str, Any] = {
            "method": settings.method,
            "variant": variant or "",
            "sampler": settings.sampler,
            "snr_cut": events.snr_cut,
            "n_events": len(events),
            "challenge_id": events.challenge_id,
            "model": settings.model.public(),
            "device": device(),
            "settings": plain,
            "inputs": inputs,
        }
        try:
            injections = read_injections(injections_file, events.snr_cut)
            check_pair(events, injections_file)
            estimator = METHODS[settings.method].estimator
            full = estimator.of(
                events,
                injections,
                model=settings.model,
                memory_gb=memory_gb - extra_bytes(settings.sampler, len(events)) / 1e9,
            )
            del injections  # The likelihood has its own copy of them.
            attributes["kernel"] = full.kernel
            posterior = assessed_fit(full, settings, run, events.names)
        except (FitError, NoneFoundError, LinAlgError) as error:
            posterior, attributes["failure"] = Posterior({}, {}, {}, {}, {}), str(error)
            run.keep_draws()
        except KeyboardInterrupt:
            run.keep_draws()
            raise
    attributes |= posterior.attributes
    attributes |= {"converged": bool(posterior.samples), "wall_time_s": run.seconds}
    attributes["peak_gb"] = peak_gb()
    yield posterior._replace(attributes=attributes)
    shutil.rmtree(checkpoints, ignore_errors=True)
    if posterior.samples:
        unfinished.unlink(missing_ok=True)


def fit_or_fail(
    events: Path, injections: Path, settings: FitSettings, output: Path, *options: Any
) -> Posterior:
    """For a command, which writes nothing if the fit fails."""
    with fit_files(events, injections, settings, output, *options) as posterior:
        if posterior.converged:
            posterior.write(output)
    if not posterior.converged:
        draws = output.with_suffix(".partial.h5")
        left = f" (its draws so far are in {draws})" * draws.exists()
        raise UserError(f"the fit failed: {posterior.attributes['failure']}{left}")
    return Posterior.read(output)


def attributes_in_memory(settings: FitSettings) -> dict[str, Any]:
    """Return the attributes of a fit made from Python, whose model may be a class in no file."""
    parts: dict[str, Any] = settings.model._asdict()
    classes = {k: f"{v.__module__}:{v.__name__}" for k, v in parts.items() if isinstance(v, type)}
    named = Model(**{part: name for part, name in parts.items() if part not in classes})
    priors = settings._replace(model=STANDARD).plain()["priors"]
    return {
        "method": settings.method,
        "converged": True,
        "model": json.dumps(named.public() | classes),
        "settings": json.dumps({"priors": priors}),
    }


def _key(*parts: Any) -> str:
    return sha256(json.dumps([*parts, __version__]).encode())[:16]
