"""Tabulate a network's response, or take the tables that an earlier challenge left in the cache."""

import json
import sys
from contextlib import suppress
from glob import glob
from importlib.metadata import version
from pathlib import Path

import sirenmdc
from sirenmdc import caches
from sirenmdc.config.schema import Config
from sirenmdc.io.files import sha256, write_bytes

_CODE = ("*.py", "detector/*.py", "detector/data/*", "simulate/*.py", "io/hdf5.py")
_LIBRARIES = ("jax", "jaxlib", "numpy", "ripplegw", "scipy")


def copy_cached(config: Config, output: Path) -> bool:
    """Write the `response` file from the cache if it is there, and say whether it was.

    A cached file is named for all that it was made from, and for its own hash, which shows damage.
    """
    for path in _candidates(config):
        with suppress(FileNotFoundError, PermissionError):
            if path.stem.endswith(sha256(tables := path.read_bytes())):
                print(f"detector: the tables are from {path.parent}", file=sys.stderr)
                write_bytes(output, tables)
                return True
    return False


def is_cached(config: Config) -> bool:
    return bool(_candidates(config))


def make_response(config: Config, output: Path) -> None:
    """Compute and write the `response` file, and leave a copy in the cache."""
    # Imported here, so that a cached file does not wait for JAX to load.
    from sirenmdc.detector.backends import Engine
    from sirenmdc.simulate.response import Response

    engine = Engine.of(config.snr.backend, config.detectors)
    response = Response.build(engine, config.pe.model, config.duty_cycles is not None)
    response.write(output, {"settings": config.response()})
    with suppress(OSError):  # A full or read-only cache costs only time.
        copy = caches.folder(caches.TABLES) / f"{_key(config)}-{sha256(output)}.h5"
        write_bytes(copy, output.read_bytes())


def _candidates(config: Config) -> list[Path]:
    folder = caches.folder(caches.TABLES)
    return [folder / name for name in glob(f"{_key(config)}-*.h5", root_dir=folder)]


def _key(config: Config) -> str:
    """Hash the settings, our own code and noise curves, and the libraries' versions."""
    package = Path(sirenmdc.__file__).parent
    code = [sha256(path) for pattern in _CODE for path in sorted(package.glob(pattern))]
    return sha256(json.dumps([config.response(), code, list(map(version, _LIBRARIES))]).encode())[
        :32
    ]
