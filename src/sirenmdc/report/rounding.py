"""How many digits a result is shown to."""

from math import floor, log10


def rounded(value: float, error: float) -> str:
    """Write a value to the second significant digit of its error."""
    return f"{value:.{max(0, 1 - floor(log10(error)))}f}" if error > 0 else f"{value:.4g}"
