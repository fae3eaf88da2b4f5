"""Hyperparameter points for property tests: anywhere in the prior, and often at its corners."""

from hypothesis import strategies as st

from sirenmdc.models.registry import STANDARD


def points_of(model):
    return st.fixed_dictionaries(
        {
            name: st.sampled_from([*parameter.prior, *[-1.0] * (name == "beta")])
            | st.floats(*parameter.prior)
            for name, parameter in model.parameters.items()
        }
    )


points = points_of(STANDARD)
