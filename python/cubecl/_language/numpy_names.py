"""What NumPy's functions do with run-time values: what their namesakes here do."""

from __future__ import annotations

import cmath
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from cubecl._compiler import frontend
from cubecl._language import floats, math
from cubecl._language.choosing import select
from cubecl._language.declaring import emit, library, stands_for
from cubecl._language.integers import rem_trunc
from cubecl._language.scalars import bool_

_SAME_NAME = """
    sqrt cbrt exp exp2 expm1 log2 log10 log1p sin cos tan sinh cosh tanh floor ceil trunc rint fabs
    isnan isinf isfinite log
"""
# NumPy's name, and that of the special method.
_OPERATORS = """
    add:add subtract:sub multiply:mul floor_divide:floordiv remainder:mod power:pow
    negative:neg positive:pos absolute:abs left_shift:lshift right_shift:rshift
    bitwise_and:and bitwise_or:or bitwise_xor:xor invert:invert
    equal:eq not_equal:ne less:lt less_equal:le greater:gt greater_equal:ge
"""
_COMPLEX = ("sqrt", "exp", "log", "isnan", "isinf", "isfinite")


def _declare(name: str, real: Any, on_complex: Any = None, arity: int | None = None) -> None:
    """Give NumPy's function the meaning of others, if this version of NumPy has it."""
    if (function := getattr(np, name, None)) is None:
        return

    @stands_for(function)
    def call(*values: object, **options: object) -> Any:
        count = arity or function.nin
        return emit(frontend.numeric.call_ufunc, name, count, real, on_complex, values, options)


def _as(name: str, arity: int | None = None, *, takes_complex: bool = False) -> Callable[..., Any]:
    """Declare NumPy's function by one in the kernel language."""

    def declare(definition: Callable[..., Any]) -> None:
        _declare(name, library()(definition), definition if takes_complex else None, arity)

    return declare


for _name in _SAME_NAME.split():
    _declare(_name, getattr(math, _name), getattr(cmath, _name) if _name in _COMPLEX else None)
for _name in ("sin", "cos", "tan", "tan2", "sinh", "cosh", "tanh"):
    _declare(f"arc{_name}", getattr(math, f"a{_name}"))
for _name in ("degrees", "radians", "frexp", "ldexp", "modf", "nextafter"):
    _declare(_name, getattr(floats, _name))
for _name, _method in (pair.split(":") for pair in _OPERATORS.split()):
    _declare(_name, *[getattr(operator, f"__{_method}__")] * 2)
_declare("copysign", math.copysign)
_declare("hypot", math.hypot)
_declare("float_power", math.pow)
_declare("rad2deg", floats.degrees)
_declare("deg2rad", floats.radians)
_declare("minimum", min)
_declare("maximum", max)
_declare("divmod", divmod)
_declare("round", math.rint, arity=1)
_declare("where", select, select, arity=3)
_declare("angle", cmath.phase, cmath.phase, arity=1)


@library()
def _is_float(value: Any) -> bool:
    return isinstance(value, float | complex) or (
        not isinstance(value, int) and _is_float(value[0])
    )


@_as("divide", takes_complex=True)
def _divide(x: Any, y: Any) -> Any:
    return x / y if _is_float(x) or _is_float(y) else float(x) / float(y)


@_as("fmod")
def _fmod(x: Any, y: Any) -> Any:
    return math.fmod(x, y) if _is_float(x) or _is_float(y) else rem_trunc(x, y)


@_as("square", takes_complex=True)
def _square(x: Any) -> Any:
    return x * x


@_as("sign")
def _sign(x: Any) -> Any:
    if _is_float(x):
        return select(abs(x) > 0, math.copysign(1, x), abs(x))
    return select(x < 0, x | ~x, min(x, 1))  # An unsigned type would refuse the literal -1.


@_as("fmin")
def _fmin(x: Any, y: Any) -> Any:
    return select((y < x) | (x != x), y, x)


@_as("fmax")
def _fmax(x: Any, y: Any) -> Any:
    return select((y > x) | (x != x), y, x)


@_as("logical_not")
def _logical_not(x: Any) -> Any:
    return ~bool_(x)


@_as("logical_and")
def _logical_and(x: Any, y: Any) -> Any:
    return bool_(x) & bool_(y)


@_as("logical_or")
def _logical_or(x: Any, y: Any) -> Any:
    return bool_(x) | bool_(y)


@_as("logical_xor")
def _logical_xor(x: Any, y: Any) -> Any:
    return bool_(x) ^ bool_(y)


@_as("conjugate", takes_complex=True)
def _conjugate(x: Any) -> Any:
    return x.conjugate() if isinstance(x, complex) else x


@_as("real", 1, takes_complex=True)
def _real(x: Any) -> Any:
    return x.real if isinstance(x, complex) else x


@_as("imag", 1, takes_complex=True)
def _imag(x: Any) -> Any:
    return x.imag if isinstance(x, complex) else 0


@stands_for(np.clip)
def _clip(a: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Any:
    low, high = min if a_min is None else a_min, max if a_max is None else a_max
    return emit(frontend.numeric.clamp, a, low, high)


@library(np.isclose)
def _isclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8) -> Any:
    a, b = float(a), float(b)
    return (a == b) | ((abs(a - b) <= atol + rtol * abs(b)) & math.isfinite(b))


if hasattr(np, "bitwise_count"):

    @stands_for(np.bitwise_count)
    def _bitwise_count(x: Any, /) -> Any:
        return emit(frontend.numeric.measure, "bit_count", x)
