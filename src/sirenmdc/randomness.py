"""Random numbers that depend on a seed, a purpose and a row, and not on how work is split."""

import hashlib

import numpy as np

from sirenmdc.arrays import Array

Seed = int | bytes
"""The public `seed`, or the secret one."""
GOLDEN = (5**0.5 - 1) / 2
"""Its multiples, modulo 1, fill the unit interval evenly."""


def _key(seed: Seed, *purpose: str | int) -> int:
    # Hashed, so that the state of one stream says nothing of the seed or of another stream.
    return int.from_bytes(hashlib.sha256(repr((seed, purpose)).encode()).digest()[:16])


def generator(seed: Seed, *purpose: str | int) -> np.random.Generator:
    return np.random.default_rng(_key(seed, *purpose))


def uniforms(seed: Seed, purpose: str, rows: range, width: int) -> Array:
    """(rows, width) numbers strictly between 0 and 1, the same for a row in any range of rows."""
    blocks = -(-width // 4)  # Philox gives four words for each step of its counter.
    stream = np.random.Philox(key=_key(seed, purpose), counter=rows.start * blocks)
    words = stream.random_raw((len(rows), 4 * blocks))[:, :width]
    return ((words >> np.uint64(12)) + 0.5) / 2**52


def sobol(rng: np.random.Generator, count: int, width: int) -> Array:
    """A scrambled Sobol sequence, strictly between 0 and 1."""
    from scipy.stats import qmc  # Slow to load, and every start of a workflow loads this module.

    points = qmc.Sobol(width, bits=30, rng=rng).random_base2((count - 1).bit_length())
    return points[:count] + 2.0**-31
