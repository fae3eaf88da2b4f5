"""Keep JAX's traces of our costly functions between jobs, as it keeps their compiled code.

JAX finds a compiled program in its cache only after it has traced the function again, which for
the waveform or the population's tables takes longer than most jobs of a small challenge.
"""

from collections.abc import Callable, Hashable
from contextlib import suppress
from functools import cache, partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jax

import sirenmdc
from sirenmdc import caches
from sirenmdc.arrays import KEEP_BARRIERS
from sirenmdc.io.files import sha256, write_bytes

_LIBRARIES = ("jax", "jaxlib", "numpy", "ripplegw", "scipy")
_DIGITS = 64
_compiled = partial(jax.jit, compiler_options=KEEP_BARRIERS)


def traced_once(
    function: Callable, static: tuple[Hashable, ...], *arguments: Any, is_kept: bool = True
) -> Any:
    """Return `function(*static, *arguments)`, compiled. It must give an array or a plain tuple.

    If its trace `is_kept`, it may depend on nothing but the package's code and `repr(static)`.
    """
    arrays, structure = jax.tree.flatten(arguments)
    shapes = tuple((array.shape, array.dtype) for array in arrays)
    return _program(function, static, structure, shapes, jax.enable_x64.value, is_kept)(*arrays)


@cache
def _program(
    function: Callable, static: tuple, structure: Any, shapes: tuple, is_double: bool, is_kept: bool
) -> Callable:
    def flat(*arrays: Any) -> Any:
        return function(*static, *jax.tree.unflatten(structure, arrays))

    flat.__name__ = function.__name__
    # A kept trace ties its results to one device, so it serves only where the CPU is the only one.
    is_one_cpu = jax.default_backend() == "cpu" and jax.device_count() == 1
    if not (is_kept and is_one_cpu and caches.keeps_programs()):
        return _compiled(flat)
    described = repr((function.__module__, static, structure, shapes, is_double))
    key = sha256((described + _code()).encode())[:32]
    path = caches.folder(caches.PROGRAMS) / f"{function.__name__}-{key}-trace"
    with suppress(OSError):
        saved = path.read_bytes()
        if saved[:_DIGITS].decode("latin-1") == sha256(saved[_DIGITS:]):  # It is not damaged.
            return _compiled(jax.export.deserialize(bytearray(saved[_DIGITS:])).call)

    abstract = (jax.ShapeDtypeStruct(*one) for one in shapes)
    exported = jax.export.export(jax.jit(flat))(*abstract)
    if caches.saves_programs():
        with suppress(OSError):  # A full or read-only cache costs only time.
            trace = bytes(exported.serialize())
            write_bytes(path, sha256(trace).encode() + trace)
    return _compiled(exported.call)


@cache
def _code() -> str:
    """The hashes of the package's own source, and the versions of the libraries that it traces."""
    sources = sorted(Path(sirenmdc.__file__).parent.rglob("*.py"))
    return repr([*map(sha256, sources), *map(version, _LIBRARIES)])
