"""Time a gradient beside a call, through the Python interface, for 14 parameters and for 100.

python benchmarks/gradient.py EVENTS.h5 INJECTIONS.h5
"""

import sys
import timeit
from functools import partial

import numpy as np

from sirenmdc.api import PAPER_LIKE, Likelihood, Model

MODELS = Model(), Model(mass="spline(knots=89)")


def main() -> None:
    for method in "mc", "kde":
        for model in MODELS:
            likelihood = Likelihood.from_files(*sys.argv[1:3], method=method, model=model)
            middle = {name: np.mean(one.prior) for name, one in model.parameters.items()}
            row = np.array([(middle | PAPER_LIKE)[name] for name in model.names])
            call, gradient = (
                min(timeit.repeat(partial(function, row), number=1, repeat=8))
                for function in (likelihood.estimate, likelihood.gradient)
            )
            times = f"{1e3 * call:.1f} ms a call, {1e3 * gradient:.1f} a gradient"
            print(f"{method}, {len(row)} parameters: {times}, {gradient / call:.2f} calls")


if __name__ == "__main__":
    main()
