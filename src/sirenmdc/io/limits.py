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

    def measure(path: bytes, info: h5py.h5o.ObjInfo) -> None:
        if info.type != h5py.h5o.TYPE_DATASET:
            return
        dataset = h5py.h5d.open(file.id, path)
        shape = dataset.shape or ()
        if (count := max([prod(shape), *shape])) > MAX_VALUES:
            raise UserError(
                f"{name}: {path.decode(errors='replace')} declares {count:.2g} values, past the "
                f"limit of {MAX_VALUES:.0g}; restore the file, or split it"
            )
        layout = dataset.get_create_plist()
        is_in_other_files = layout.get_layout() == h5py.h5d.VIRTUAL or layout.get_external_count()
        sizes.append(0 if is_in_other_files else count * dataset.get_type().get_size())

    # The low-level interface is several times as quick, and a file may have a group for each event.
    h5py.h5o.visit(file.id, measure, info=True)
    check_unpacked(sum(sizes), size, name)


def check_posterior_size(count: int, name: Path | str) -> None:
    if count > MAX_POSTERIOR_SAMPLES:
        raise UserError(
            f"{name} has {count:,} samples, past the limit of {MAX_POSTERIOR_SAMPLES:,}; thin them"
        )
