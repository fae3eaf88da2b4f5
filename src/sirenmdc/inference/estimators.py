"""The estimators of the likelihood, by the name that `methods` and `--method` give them."""

from sirenmdc.inference.mc import MonteCarlo

ESTIMATORS = {"mc": MonteCarlo}
