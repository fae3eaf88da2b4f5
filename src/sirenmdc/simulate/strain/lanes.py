"""A numba type that holds many particles' single-precision numbers in the CPU's vector registers.

It has the arithmetic of an array. So a formula that is written with operators and the functions
below runs as it stands on NumPy and JAX arrays, and on `WIDTH` particles at a time in numba.
"""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

from sirenmdc.arrays import Array, namespace

WIDTH = 32
_VECTOR = ir.VectorType(ir.FloatType(), WIDTH)
_overload = partial(extending.overload, jit_options={"forceinline": True}, strict=False)
_intrinsic: Any = extending.intrinsic
formula = extending.register_jitable(forceinline=True)
"""Marks a plain function that numba may inline."""


class _LanesType(types.Type):
    pass


_LANES = _LanesType("lanes")


@extending.register_model(_LanesType)
class _Model(extending.models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: _LanesType) -> None:
        super().__init__(manager, lanes, _VECTOR)


class _Complex(NamedTuple):
    real: Any
    imag: Any


_COMPLEX = types.NamedUniTuple(_LANES, 2, _Complex)


def sqrt(x: Array) -> Array:
    return namespace(x).sqrt(x)


def maximum(x: Array, y: Array) -> Array:
    return namespace(x, y).maximum(x, y)


def complex_of(real: Array, imag: Array) -> Array:
    return real + 1j * imag


def cis(angle: Array) -> Array:
    """Return exp(i angle)."""
    xp = namespace(angle)
    return xp.cos(angle) + 1j * xp.sin(angle)


@formula
def conj(z: Array) -> Array:
    return complex_of(z.real, -z.imag)


@formula
def modulus(z: Array) -> Array:
    """Return |z|, kept above 0 so that it can divide."""
    return sqrt(z.real * z.real + z.imag * z.imag + 1e-30)


@_intrinsic
def load(_: Any, array: Any, start: Any) -> Any:
    """Return `WIDTH` numbers of a contiguous float32 array, from a place in its flat order."""

    def build(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, array, *values), align=4, typ=_VECTOR)

    return _LANES(array, types.intp), build


@_intrinsic
def store(_: Any, array: Any, start: Any, lanes: Any) -> Any:
    """Write lanes where `load` would read them."""

    def build(context: Any, builder: Any, _: Any, values: Any) -> Any:
        builder.store(values[2], _address(context, builder, array, *values[:2]), align=4)
        return context.get_dummy_value()

    return types.void(array, types.intp, _LANES), build


def _address(context: Any, builder: Any, kind: Any, array: Any, start: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [start]), _VECTOR.as_pointer())


def _broadcast(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    if kind == _LANES:
        return value
    index = ir.IntType(32)
    number = context.cast(builder, value, kind, types.float32)
    first = builder.insert_element(_VECTOR(ir.Undefined), number, index(0))
    return builder.shuffle_vector(first, first, ir.VectorType(index, WIDTH)(None))


def _define(function: Callable, instruction: str) -> None:
    """Have a function of lanes and numbers compile to one of LLVM's instructions or intrinsics."""

    @_intrinsic
    def apply(_: Any, operands: Any) -> Any:
        def build(context: Any, builder: Any, _: Any, values: Any) -> Any:
            pairs = zip(cgutils.unpack_tuple(builder, values[0]), operands, strict=True)
            vectors = [_broadcast(context, builder, *pair) for pair in pairs]
            if not instruction.startswith("llvm."):
                return getattr(builder, instruction)(*vectors, flags=("contract",))
            kind = ir.FunctionType(_VECTOR, [_VECTOR] * len(vectors))
            name = f"{instruction}.v{WIDTH}f32"
            return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), vectors)

        return _LANES(operands), build

    @_overload(function)
    def _(x: Any, y: Any = None) -> Any:
        kinds = [x] if y is None else [x, y]
        if _LANES in kinds and all(one == _LANES or isinstance(one, types.Number) for one in kinds):
            return (lambda x: apply((x,))) if y is None else (lambda x, y: apply((x, y)))
        return None


for _function, _instruction in {
    operator.add: "fadd",
    operator.sub: "fsub",
    operator.mul: "fmul",
    operator.truediv: "fdiv",
    operator.neg: "fneg",
    abs: "llvm.fabs",
    round: "llvm.rint",
    sqrt: "llvm.sqrt",
    maximum: "llvm.maxnum",
}.items():
    _define(_function, _instruction)  # type: ignore[arg-type]


@_overload(complex_of)
def _complex_of(real: Any, imag: Any) -> Any:
    return lambda real, imag: _Complex(real, imag)


@_overload(operator.mul)
def _complex_product(a: Any, b: Any) -> Any:
    if a == b == _COMPLEX:
        return lambda a, b: _Complex(
            a.real * b.real - a.imag * b.imag, a.real * b.imag + a.imag * b.real
        )
    if b == _COMPLEX:
        return lambda a, b: _Complex(a * b.real, a * b.imag)
    return None


@_overload(operator.add)
def _complex_sum(a: Any, b: Any) -> Any:
    if a == b == _COMPLEX:
        return lambda a, b: _Complex(a.real + b.real, a.imag + b.imag)
    return None


@_overload(operator.pow)
def _square(x: Any, power: Any) -> Any:
    if x == _LANES and getattr(power, "literal_value", None) == 2:
        return lambda x, power: x * x
    return None


@_overload(cis)
def _cis(angle: Any) -> Any:
    """Polynomials in the angle's fraction of a turn, which are good to 3e-6."""
    turn = np.cos(np.linspace(0, np.pi, 64)) / 2
    c0, c1, c2, c3, c4, c5 = np.polyfit(turn**2, np.cos(2 * np.pi * turn), 5)
    s0, s1, s2, s3, s4, s5 = np.polyfit(turn**2, np.sin(2 * np.pi * turn) / turn, 5)

    def polynomials(angle: Any) -> Any:
        turns = angle * (0.5 / np.pi)
        t = turns - round(turns)
        u = t * t
        cos = ((((c0 * u + c1) * u + c2) * u + c3) * u + c4) * u + c5
        return _Complex(cos, t * (((((s0 * u + s1) * u + s2) * u + s3) * u + s4) * u + s5))

    return polynomials
