"""From an events file and an injections file to a likelihood, or to a posterior."""

import time
from pathlib import Path
from typing import Any

from numpy.linalg import LinAlgError

from sirenmdc.config.schema import Config
from sirenmdc.inference.estimators import ESTIMATORS
from sirenmdc.inference.fit import fit
from sirenmdc.inference.prior import Prior
from sirenmdc.inference.target import FitError
from sirenmdc.io.catalogs import NoneFoundError, read_events, read_injections
from sirenmdc.io.files import sha256
from sirenmdc.io.posterior import Posterior
from sirenmdc.randomness import generator


def fit_files(events_file: Path, injections_file: Path, method: str, config: Config) -> Posterior:
    """A fit that fails comes back with its reason, and without samples."""
    began = time.perf_counter()
    events = read_events(events_file)
    attributes: dict[str, Any] = {
        "method": method,
        "sampler": config.fit.sampler,
        "snr_cut": events.snr_cut,
        "n_events": len(events.offsets) - 1,
        "challenge_id": events.challenge_id,
        "settings": {"priors": config.bounds, "seed": config.seed} | config.fit.model_dump(),
    }
    prior, rng = Prior(config.bounds), generator(config.seed, "fit")
    try:
        likelihood = ESTIMATORS[method].of(events, read_injections(injections_file, events.snr_cut))
        del events  # The likelihood has its own copy of the samples.
        attributes["kernel"] = likelihood.kernel
        samples, diagnostics = fit(likelihood, prior, config.fit.effective_samples, rng)
    except (FitError, NoneFoundError, LinAlgError) as error:
        samples, diagnostics, attributes["failure"] = {}, {}, str(error)
    attributes["inputs"] = {"events": sha256(events_file), "injections": sha256(injections_file)}
    attributes |= {"converged": bool(samples), "wall_time_s": time.perf_counter() - began}
    return Posterior(samples, diagnostics, attributes)
