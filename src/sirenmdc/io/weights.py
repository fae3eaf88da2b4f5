"""The names under which other programs store the weights of samples, for every reader."""

from collections.abc import Mapping

import numpy as np

from sirenmdc.arrays import Array
from sirenmdc.errors import UserError

WEIGHTS = ("weight", "weights", "wt", "sample_weight", "sample_weights", "mixture_weight")
LOG_WEIGHTS = (
    "log_weight", "log_weights", "logweight", "logweights", "logwt", "log_wt", "logw", "log_w",
    "ln_weight", "ln_weights", "lnweight", "lnweights", "lnw", "ln_w",
)  # fmt: skip
WEIGHT_NAMES = (*WEIGHTS, *LOG_WEIGHTS)


def log_weights(columns: Mapping[str, Array]) -> Array | None:
    """Return the natural log of each row's weight, or None if the table has no weights.

    Names count in any letter case. Two columns of weights must agree up to a common factor.
    """
    found = {}
    for name in columns:
        if name.lower() in WEIGHT_NAMES:
            with np.errstate(divide="ignore", invalid="ignore"):
                values = columns[name] if name.lower() in LOG_WEIGHTS else np.log(columns[name])
            if not (np.all(values < np.inf) and np.isfinite(values).any()):
                raise UserError(
                    f"the weights in {name} must be numbers, none negative and not all zero"
                )
            found[name] = values
    if not found:
        return None
    (first, result), *others = found.items()
    for name, values in others:
        if not np.allclose(np.exp(values - values.max()), np.exp(result - result.max()), 0, 1e-3):
            raise UserError(f"{first} and {name} are different weights; remove one")
    return result
