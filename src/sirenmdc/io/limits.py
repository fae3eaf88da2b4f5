"""How much a file may declare, so that no small file exhausts the machine."""

from math import prod
from pathlib import Path

import h5py

from sirenmdc.errors import UserError

MAX_VALUES = 5_000_000_000
"""In one array. A year of ET has 5e8 posterior samples."""
MAX_POSTERIOR_SAMPLES = 10_000_000
"""Of the hyperparameters."""
_MAX_COMPRESSION = 50
_ALLOWANCE_BYTES = 100_000_000


def unpacked_limit(size: int) -> int:
    """Return the bytes that a file of this size may unpack to. Real samples compress under 10:1."""
    return _ALLOWANCE_BYTES + _MAX_COMPRESSION * size


def check_unpacked(declared: int, size: int, name: Path | str) -> None:
    if declared > unpacked_limit(size):
        raise UserError(
            f"{name} declares over {_MAX_COMPRESSION} times the data that it holds; "
            "restore it, or save it without compression"
        )


def check_hdf5(file: h5py.File, size: int, name: Path | str) -> None:
    """Refuse a file of `size` bytes whose datasets pass the limits, before any of them is read.

    HDF5 stores only the parts of a dataset that were written, so its shape can be anything.
    """
    sizes = []

    def measure(path: str, node: h5py.HLObject) -> None:
        if not isinstance(node, h5py.Dataset) or node.shape is None:
            return
        if (count := max([prod(node.shape), *node.shape])) > MAX_VALUES:
            raise UserError(
                f"{name}: {path} declares {count:.2g} values, past the limit of "
                f"{MAX_VALUES:.0g}; restore the file, or split it"
            )
        if not (node.is_virtual or node.external):  # The data of these lie in other files.
            sizes.append(max(count, prod(node.chunks or ())) * node.dtype.itemsize)

    file.visititems(measure)
    check_unpacked(sum(sizes), size, name)


def check_posterior_size(count: int, name: Path | str) -> None:
    if count > MAX_POSTERIOR_SAMPLES:
        raise UserError(
            f"{name} has {count:,} samples, past the limit of {MAX_POSTERIOR_SAMPLES:,}; thin them"
        )
