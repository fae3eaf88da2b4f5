"""Four simulated devices against one. Each needs a process of its own, which runs this file."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest


@pytest.mark.slow
def test_sharded_likelihoods_and_gradients_equal_those_of_one_device(data, tmp_path):
    for count in "1", "4":
        command = [sys.executable, __file__, data, tmp_path / count]
        subprocess.run(
            command, env=os.environ | {"JAX_NUM_CPU_DEVICES": count}, check=True, timeout=300
        )
    one, four = (np.load(tmp_path / f"{count}.npz") for count in (1, 4))
    assert (one["holders"], four["holders"]) == (1, 4)
    for name in "mc", "kde":
        np.testing.assert_allclose(four[name], one[name], rtol=1e-10)
        gradient = f"{name}_gradient"
        np.testing.assert_allclose(four[gradient], one[gradient], rtol=1e-7)


def evaluate(data, output):
    """On 59 events, which do not divide among the devices."""

    from sirenmdc.config.schema import Config
    from sirenmdc.inference.likelihood.kde import KernelDensity
    from sirenmdc.inference.likelihood.mc import MonteCarlo
    from sirenmdc.inference.prior import Prior
    from sirenmdc.io.events import read_events
    from sirenmdc.io.injections import read_injections
    from sirenmdc.models.parameters import PAPER_LIKE
    from sirenmdc.pipeline.runtime.devices import share_machine

    share_machine(1)
    files = read_events(data / "events.h5", 59), read_injections(data / "injections.h5", 60)
    centre, rng = PAPER_LIKE | {"m_low": 4.0, "m_high": 150.0}, np.random.default_rng(0)
    ranges = {name: (0.9 * value, 1.1 * value) for name, value in centre.items()}
    prior = Prior(Config(priors=ranges).of_fit("mc").priors)
    points = prior.points(prior.draw(500, rng))
    mc, kde = (estimator.of(*files, "jax") for estimator in (MonteCarlo, KernelDensity))
    of_mc, of_kde = (estimator.evaluate(points[:3], np.negative) for estimator in (mc, kde))
    np.savez(
        output,
        mc=of_mc.estimate,
        kde=of_kde.estimate,
        mc_gradient=of_mc.gradient,
        kde_gradient=of_kde.gradient,
        holders=len(next(mc.events.each(mc.kernel_of))[1].rows.group.addressable_shards),
    )


if __name__ == "__main__":
    evaluate(*map(Path, sys.argv[1:]))
