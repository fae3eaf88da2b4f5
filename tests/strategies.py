"""Hyperparameter points for property tests: anywhere in the prior, and often at its corners."""

import numpy as np
from hypothesis import strategies as st

from sirenmdc.models.registry import STANDARD


def points_of(model):
    """The elements of a smooth vector follow its smoothness prior, at any of its scales."""

    def with_vectors(point, seed):
        row, rng = np.array([point.get(k, 0.0) for k in model.names]), np.random.default_rng(seed)
        for one in model.smoothness():
            row[one.columns] = one.draw(row, rng)
        return dict(zip(model.names, row.tolist(), strict=True))

    if not model.smoothness():
        return _in_the_box(model)
    return st.builds(with_vectors, _in_the_box(model), st.integers(0, 2**32))


def _in_the_box(model):
    smooth = {model.names[column] for one in model.smoothness() for column in one.columns}
    return st.fixed_dictionaries(
        {
            name: st.sampled_from([*parameter.prior, *[-1.0] * (name == "beta")])
            | st.floats(*parameter.prior)
            for name, parameter in model.parameters.items()
            if name not in smooth
        }
    )


points = points_of(STANDARD)
