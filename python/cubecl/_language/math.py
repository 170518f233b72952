"""The functions of `cubecl.math` that each dialect computes in its own way."""

from __future__ import annotations

import math
from functools import reduce
from typing import Any, overload

import numpy as np

from cubecl._compiler import frontend
from cubecl._language.declaring import emit
from cubecl._language.numeric import Floats, Real, Result, Tested, Width, real
from cubecl._language.vectors import Vector


def _apply(name: str, *values: object) -> Any:
    return emit(frontend.arithmetic.math_function, name, values)


def _by_lane(name: str, function: object, *values: object) -> Any:
    return emit(frontend.numeric.on_floats, name, function, values)


def _log_to_base(_: object, x: float, base: float) -> float:
    return log(x) / log(base)


def _length(_: object, first: float, *rest: float) -> float:
    length = abs(first)
    for coordinate in rest:
        length = hypot(length, coordinate)
    return length


def _fma(a: float, b: float, c: float) -> float:
    from fractions import Fraction

    if not all(map(math.isfinite, (a * b, c, a * b + c))):
        return a * b + c
    return float(Fraction(a) * Fraction(b) + Fraction(c)) or (a * b + c) * 0


@real(np.sqrt)
def sqrt(x: Real[Result], /) -> Result:
    """The square root."""
    return _apply("sqrt", x)


@real(lambda x: 1 / np.sqrt(x))
def rsqrt(x: Real[Result], /) -> Result:
    """`1 / sqrt(x)`."""
    return _apply("rsqrt", x)


@real(np.cbrt)
def cbrt(x: Real[Result], /) -> Result:
    """The cube root."""
    return _apply("cbrt", x)


@real(np.exp)
def exp(x: Real[Result], /) -> Result:
    """`e ** x`."""
    return _apply("exp", x)


@real(np.exp2)
def exp2(x: Real[Result], /) -> Result:
    """`2 ** x`."""
    return _apply("exp2", x)


@real(np.expm1)
def expm1(x: Real[Result], /) -> Result:
    """`exp(x) - 1`, which stays accurate near 0."""
    return _apply("expm1", x)


@real(lambda x, base=None: np.log(x) if base is None else np.log(x) / np.log(base))
def log(x: Real[Result], base: Floats[Any] | None = None, /) -> Result:
    """The logarithm to a base, by default the natural one."""
    return _apply("log", x) if base is None else _by_lane("log", _log_to_base, x, base)


@real(np.log2)
def log2(x: Real[Result], /) -> Result:
    """The logarithm to base 2."""
    return _apply("log2", x)


@real(np.log10)
def log10(x: Real[Result], /) -> Result:
    """The logarithm to base 10."""
    return _apply("log10", x)


@real(np.log1p)
def log1p(x: Real[Result], /) -> Result:
    """`log(1 + x)`, which stays accurate near 0."""
    return _apply("log1p", x)


@real(np.sin)
def sin(x: Real[Result], /) -> Result:
    """The sine of an angle in radians."""
    return _apply("sin", x)


@real(np.cos)
def cos(x: Real[Result], /) -> Result:
    """The cosine of an angle in radians."""
    return _apply("cos", x)


@real(np.tan)
def tan(x: Real[Result], /) -> Result:
    """The tangent of an angle in radians."""
    return _apply("tan", x)


@real(np.arcsin)
def asin(x: Real[Result], /) -> Result:
    """The inverse sine, in radians."""
    return _apply("asin", x)


@real(np.arccos)
def acos(x: Real[Result], /) -> Result:
    """The inverse cosine, in radians."""
    return _apply("acos", x)


@real(np.arctan)
def atan(x: Real[Result], /) -> Result:
    """The inverse tangent, in radians."""
    return _apply("atan", x)


@overload
def atan2(y: float, x: float, /) -> float: ...  # type: ignore[overload-overlap]
@overload
def atan2(y: Floats[Width], x: Floats[Width], /) -> Vector[float, Width]: ...
@real(np.arctan2)
def atan2(y: Any, x: Any, /) -> Any:
    """The angle of the point (x, y), from -pi to pi."""
    return _apply("atan2", y, x)


@real(np.sinh)
def sinh(x: Real[Result], /) -> Result:
    """The hyperbolic sine."""
    return _apply("sinh", x)


@real(np.cosh)
def cosh(x: Real[Result], /) -> Result:
    """The hyperbolic cosine."""
    return _apply("cosh", x)


@real(np.tanh)
def tanh(x: Real[Result], /) -> Result:
    """The hyperbolic tangent."""
    return _apply("tanh", x)


@real(np.arcsinh)
def asinh(x: Real[Result], /) -> Result:
    """The inverse hyperbolic sine."""
    return _apply("asinh", x)


@real(np.arccosh)
def acosh(x: Real[Result], /) -> Result:
    """The inverse hyperbolic cosine."""
    return _apply("acosh", x)


@real(np.arctanh)
def atanh(x: Real[Result], /) -> Result:
    """The inverse hyperbolic tangent."""
    return _apply("atanh", x)


@real(math.erf)
def erf(x: Real[Result], /) -> Result:
    """The error function."""
    return _apply("erf", x)


@real(math.erfc)
def erfc(x: Real[Result], /) -> Result:
    """`1 - erf(x)`, which stays accurate for a large `x`."""
    return _apply("erfc", x)


@real(np.floor)
def floor(x: Real[Result], /) -> Result:
    """`x` rounded down. A float stays a float."""
    return _apply("floor", x)


@real(np.ceil)
def ceil(x: Real[Result], /) -> Result:
    """`x` rounded up. A float stays a float."""
    return _apply("ceil", x)


@real(np.trunc)
def trunc(x: Real[Result], /) -> Result:
    """`x` rounded towards zero. A float stays a float."""
    return _apply("trunc", x)


@real(np.rint)
def rint(x: Real[Result], /) -> Result:
    """`x` rounded to the nearest whole number, with ties to even. A float stays a float."""
    return _apply("rint", x)


@real(np.fabs)
def fabs(x: Real[Result], /) -> Result:
    """The absolute value, as a float."""
    return _apply("fabs", x)


@overload
def copysign(x: float, y: float, /) -> float: ...  # type: ignore[overload-overlap]
@overload
def copysign(x: Floats[Width], y: Floats[Width], /) -> Vector[float, Width]: ...
@real(np.copysign)
def copysign(x: Any, y: Any, /) -> Any:
    """The magnitude of `x` with the sign of `y`."""
    return _apply("copysign", x, y)


@overload
def fmod(x: float, y: float, /) -> float: ...  # type: ignore[overload-overlap]
@overload
def fmod(x: Floats[Width], y: Floats[Width], /) -> Vector[float, Width]: ...
@real(np.fmod)
def fmod(x: Any, y: Any, /) -> Any:
    """The remainder of `x / y`, with the sign of `x`."""
    return _apply("fmod", x, y)


@overload
def hypot(*coordinates: float) -> float: ...  # type: ignore[overload-overlap]
@overload
def hypot(*coordinates: Floats[Width]) -> Vector[float, Width]: ...
@real(lambda *coordinates: reduce(np.hypot, coordinates, 0.0))
def hypot(*coordinates: Any) -> Any:
    """`sqrt(x * x + y * y + ...)`, with no overflow on the way."""
    if len(coordinates) == 2:
        return _apply("hypot", *coordinates)
    return _by_lane("hypot", _length, *coordinates)


@overload
def pow(x: float, y: float, /) -> float: ...  # type: ignore[overload-overlap]
@overload
def pow(x: Floats[Width], y: Floats[Width], /) -> Vector[float, Width]: ...
@real(np.power)
def pow(x: Any, y: Any, /) -> Any:
    """`x ** y`, as a float."""
    return _apply("pow", x, y)


@overload
def fma(x: float, y: float, z: float, /) -> float: ...  # type: ignore[overload-overlap]
@overload
def fma(x: Floats[Width], y: Floats[Width], z: Floats[Width], /) -> Vector[float, Width]: ...
@real(_fma)
def fma(x: Any, y: Any, z: Any, /) -> Any:
    """`x * y + z`, rounded once."""
    return _apply("fma", x, y, z)


@real(np.isnan)
def isnan(x: Tested[Result], /) -> Result:
    """Whether `x` is NaN."""
    return _apply("isnan", x)


@real(np.isinf)
def isinf(x: Tested[Result], /) -> Result:
    """Whether `x` is infinite."""
    return _apply("isinf", x)


@real(np.isfinite)
def isfinite(x: Tested[Result], /) -> Result:
    """Whether `x` is neither infinite nor NaN."""
    return _apply("isfinite", x)
