"""The half of against_gwpopulation.py that runs in gwpopulation's environment, with JAX."""

import json
import os
import signal
import sys
import time
from pathlib import Path

import bilby
import gwpopulation
import jax.numpy as jnp
import numpy as np
import pandas as pd
from gwpopulation.experimental.jax import JittedLikelihood
from gwpopulation.hyperpe import HyperparameterLikelihood, Model
from gwpopulation.models.mass import SinglePeakSmoothedMassDistribution
from gwpopulation.models.redshift import PowerLawRedshift

gwpopulation.set_backend("jax")
bilby.core.utils.setup_logger(log_level="ERROR")
question = dict(np.load(sys.argv[1]))
COLUMNS, names = ("mass_1", "mass_ratio", "redshift", "prior"), question["names"].tolist()


def model() -> Model:
    return Model([SinglePeakSmoothedMassDistribution(), PowerLawRedshift()], cache=False)


def note(results: object, niter: int, ncall: int, **_: object) -> None:
    answer.update(iterations=niter, calls=int(ncall), dlogz_left=float(results.delta_logz))


def stop(*_: object) -> None:
    Path("answer.json").write_text(json.dumps(answer | {"cpu_seconds": time.process_time()}))
    os._exit(0)


events = [pd.DataFrame(one, columns=COLUMNS) for one in question["events"].transpose(1, 2, 0)]
found = dict(zip(COLUMNS, jnp.asarray(question["injections"]), strict=True))
found["total_generated"] = float(question["total_generated"])
selection = gwpopulation.vt.ResamplingVT(model(), found, n_events=len(events))
likelihood = JittedLikelihood(
    HyperparameterLikelihood(events, model(), selection_function=selection)
)
points = [dict(zip(names, row, strict=True)) for row in question["points"]]
answer = {"finished": False}
answer["log_likelihood"] = [float(likelihood.log_likelihood_ratio(point)) for point in points]

signal.signal(signal.SIGPROF, stop)
signal.setitimer(signal.ITIMER_PROF, float(question["seconds"]) - time.process_time())
ranges = zip(names, question["priors"], strict=True)
priors = {name: bilby.core.prior.Uniform(*ends) for name, ends in ranges}
# Short walks and few live points, which give about the thousand effective samples that we do.
quick = {"nlive": 250, "sample": "acceptance-walk", "naccept": 5}
bilby.run_sampler(
    likelihood, priors, use_ratio=True, print_func=note, check_point=False, save=False, **quick
)
answer["finished"] = True
stop()
