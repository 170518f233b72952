"""The functions of `cubecl.math` that take integers, and the members of a run-time number.

On Python's numbers they take the type from a NumPy scalar, if there is one. Otherwise it is the
first of `i32`, `u32`, `i64` and `u64` that holds the operands.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any, TypeVar, overload

import numpy as np

from cubecl._compiler import frontend
from cubecl._language.choosing import clamp, select
from cubecl._language.declaring import builtin, emit, library, value_class
from cubecl._language.numeric import Integers, Integral, Width, function
from cubecl._language.vectors import Vector
from cubecl.types import ScalarType, i32, i64, u32, u64
from cubecl.types._dtypes import as_type

_F = TypeVar("_F", bound=Callable[..., Any])


@library()
def _limits(ty: ScalarType) -> tuple[int, int]:
    low = -(2 ** (ty.size_bits - 1)) if ty.is_signed else 0
    return low, low + 2**ty.size_bits - 1


def _sized(on_host: Callable[..., int]) -> Callable[[_F], _F]:
    """Declare a function for which Python computes `on_host(ty, *values)`."""

    def call(*values: Any) -> int:
        numbers = list(map(operator.index, values))
        dtypes = [value.dtype for value in values if isinstance(value, np.integer)]
        types = [as_type(np.result_type(*dtypes))] if dtypes else [i32, u32, i64, u64]
        for ty in types:
            low, high = _limits(ty)
            if ty.is_integer and low <= min(numbers) and max(numbers) <= high:
                return (on_host(ty, *numbers) - low) % 2**ty.size_bits + low
        raise OverflowError(f"no one integer type holds {' and '.join(map(repr, values))}")

    return function(call)


def _digits(ty: ScalarType, x: int) -> str:
    return f"{x % 2**ty.size_bits:0{ty.size_bits}b}"


@_sized(lambda ty, x: _digits(ty, x).count("1"))
def count_ones(x: Integral, /) -> Integral:
    """How many bits of `x` are set, in two's complement."""
    return emit(frontend.numeric.count_bits, "count_ones", x)


@_sized(lambda ty, x: len(_digits(ty, x).partition("1")[0]))
def leading_zeros(x: Integral, /) -> Integral:
    """How many bits are above the highest one that is set. For 0 that is all of its type's."""
    return emit(frontend.numeric.count_bits, "leading_zeros", x)


@_sized(lambda ty, x: len(_digits(ty, x).rpartition("1")[2]))
def trailing_zeros(x: Integral, /) -> Integral:
    """How many bits are below the lowest one that is set. For 0 that is all of its type's."""
    return emit(frontend.numeric.count_bits, "trailing_zeros", x)


@_sized(lambda ty, x: int(_digits(ty, x)[::-1], 2))
def reverse_bits(x: Integral, /) -> Integral:
    """`x` with all the bits of its type in the opposite order."""
    return emit(frontend.numeric.reverse_bits, x)


@overload
def mul_hi(x: int, y: int, /) -> int: ...  # type: ignore[overload-overlap]
@overload
def mul_hi(x: Integers[Width], y: Integers[Width], /) -> Vector[int, Width]: ...
@_sized(lambda ty, x, y: x * y >> ty.size_bits)
def mul_hi(x: Any, y: Any, /) -> Any:
    """The high half of the whole product, of which `x * y` is the low half."""
    return emit(frontend.numeric.mul_hi, x, y)


def _saturating_add(ty: ScalarType, x: int, y: int) -> int:
    low, high = _limits(ty)
    return clamp(x, low - min(y, 0), high - max(y, 0)) + y


def _saturating_sub(ty: ScalarType, x: int, y: int) -> int:
    low, high = _limits(ty)
    return clamp(x, low + max(y, 0), high + min(y, 0)) - y


@overload
def saturating_add(x: int, y: int, /) -> int: ...  # type: ignore[overload-overlap]
@overload
def saturating_add(x: Integers[Width], y: Integers[Width], /) -> Vector[int, Width]: ...
@_sized(_saturating_add)
def saturating_add(x: Any, y: Any, /) -> Any:
    """`x + y`, which stops at the least and the greatest value of its type."""
    return emit(frontend.numeric.on_integers, "saturating_add", _saturating_add, (x, y))


@overload
def saturating_sub(x: int, y: int, /) -> int: ...  # type: ignore[overload-overlap]
@overload
def saturating_sub(x: Integers[Width], y: Integers[Width], /) -> Vector[int, Width]: ...
@_sized(_saturating_sub)
def saturating_sub(x: Any, y: Any, /) -> Any:
    """`x - y`, which stops at the least and the greatest value of its type."""
    return emit(frontend.numeric.on_integers, "saturating_sub", _saturating_sub, (x, y))


def _div_trunc(x: Any, y: Any) -> Any:
    quotient, rest = divmod(x, y)
    return select((rest != 0) & ((x < 0) ^ (y < 0)), quotient + 1, quotient)


def _rem_trunc(x: Any, y: Any) -> Any:
    rest = x % y
    return select((rest != 0) & ((x < 0) ^ (y < 0)), rest - y, rest)


def _total(on_host: Callable[..., int]) -> Callable[[_F], _F]:
    return function(lambda x, y: on_host(operator.index(x), operator.index(y)) if y else 0)


@overload
def div_trunc(x: int, y: int, /) -> int: ...  # type: ignore[overload-overlap]
@overload
def div_trunc(x: Integers[Width], y: Integers[Width], /) -> Vector[int, Width]: ...
@_total(_div_trunc)
def div_trunc(x: Any, y: Any, /) -> Any:
    """`x / y` rounded towards zero, as in C and Rust. Dividing by zero gives 0."""
    return emit(frontend.numeric.dividing, "div_trunc", _div_trunc, x, y)


@overload
def rem_trunc(x: int, y: int, /) -> int: ...  # type: ignore[overload-overlap]
@overload
def rem_trunc(x: Integers[Width], y: Integers[Width], /) -> Vector[int, Width]: ...
@_total(_rem_trunc)
def rem_trunc(x: Any, y: Any, /) -> Any:
    """What `div_trunc` leaves, which has the sign of `x`. Dividing by zero gives 0."""
    return emit(frontend.numeric.dividing, "rem_trunc", _rem_trunc, x, y)


@value_class
class Number:
    """A run-time integer or float."""

    @builtin
    def bit_count(self) -> int:
        """How many bits of the absolute value are set."""
        return emit(frontend.numeric.measure, "bit_count", self)

    @builtin
    def bit_length(self) -> int:
        """How many bits the absolute value needs."""
        return emit(frontend.numeric.measure, "bit_length", self)

    @builtin
    def conjugate(self) -> Number:
        """The number itself."""
        return self

    @property
    @builtin
    def real(self) -> Number:
        """The number itself."""
        return self

    @property
    @builtin
    def imag(self) -> int:
        """Zero."""
        return 0
