"""Search a folder for a truth, in every form in which a program might write it by accident."""

import re
from base64 import b64encode
from io import BytesIO
from zipfile import ZipFile, is_zipfile

import h5py
import numpy as np

_FULL_OF_NUMBERS = (".h5", ".csv", ".pdf", ".png", ".html", ".tex", ".enc", ".bin", "summary.json")
_COLUMNS = ("redshift", "snr", "mass_1_det", "luminosity_distance")


def leaks(truth, folder, log=""):
    """The names of the files, and of archives' members, that hold a secret.

    Short forms are sought only where chance will not supply them: outside the tables of measured
    and fitted numbers, and in HDF5 files' attributes and small datasets. False alarms: 1 in 300.
    """
    files = {"log": log.encode()}
    for path in filter(lambda path: path.is_file(), folder.rglob("*")):
        if path.suffix == ".zip" and is_zipfile(path):
            with ZipFile(path) as archive:
                files |= {f"{path}/{name}": archive.read(name) for name in archive.namelist()}
        else:
            files[str(path)] = path.read_bytes()
    long, short = _needles(truth)
    count = re.compile(rb"(?<![\w.:/+-])%d(?![\w.:/+-])" % truth.source_count)

    def holds(name, data):
        sparse = (
            _small_parts(data)
            if name.endswith(".h5")
            else b""
            if name.endswith(_FULL_OF_NUMBERS)
            else data
        )
        return (
            any(n in data for n in long) or any(n in sparse for n in short) or count.search(sparse)
        )

    return [name for name, data in files.items() if holds(name, data)]


def _needles(truth):
    long = [
        form for s in (truth.seed, truth.salt) for form in (s, s.hex().encode(), b64encode(s)[:40])
    ]
    short = []
    for value in truth.values.values():
        long += [np.array(value, kind).tobytes() for kind in ("<f8", ">f8")]
        long += [repr(value)[:12].encode(), value.hex().encode()]
        short += [np.array(value, kind).tobytes() for kind in ("<f4", ">f4")]
        short += [text.encode() for text in (f"{value:#.6g}", f"{value:.6f}", f"{value:.6e}"[:7])]
        short.append(repr(value)[:8].encode())
    for column in (truth.sources[name] for name in _COLUMNS):
        long += [column[:3].astype(kind).tobytes() for kind in ("<f4", "<f8")]
    return long, short


def _small_parts(data):
    parts = []

    def visit(_, item):
        values = list(item.attrs.values())
        values += [item[()]] if isinstance(item, h5py.Dataset) and item.size <= 20 else []
        parts.extend(b"%s %s" % (np.asarray(v).tobytes(), str(v).encode()) for v in values)

    with h5py.File(BytesIO(data)) as file:
        visit("", file)
        file.visititems(visit)
    return b" ".join(parts)
