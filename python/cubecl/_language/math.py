"""The functions of `cubecl.math` that take floats."""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np

from cubecl._compiler import frontend
from cubecl._language.declaring import emit, stands_for

_F = TypeVar("_F", bound=Callable[..., Any])
_N = TypeVar("_N")


class MathFunction:
    """A function that kernels apply lane by lane. On Python numbers it computes in `f64`."""

    def __init__(self, declaration: Callable[..., Any], on_host: Callable[..., Any]) -> None:
        self.__name__ = declaration.__name__
        self.__doc__ = declaration.__doc__
        self.__module__ = "cubecl.math"
        self._declaration = declaration
        self._on_host = on_host

    @property
    def __signature__(self) -> inspect.Signature:
        return inspect.signature(self._declaration)

    def __call__(self, *values: Any) -> Any:
        arity = self._declaration.__code__.co_argcount
        if len(values) != arity:
            raise TypeError(f"{self.__name__}() takes {arity} arguments, not {len(values)}")
        with np.errstate(all="ignore"):
            return np.asarray(self._on_host(*map(np.float64, values))).item()

    def __repr__(self) -> str:
        return f"cubecl.math.{self.__name__}"

    def __reduce__(self) -> str:
        return self.__name__


def _real(on_host: Callable[..., Any]) -> Callable[[_F], _F]:
    """Declare a function, and its namesake in Python's `math` if it has one."""

    def declare(declaration: _F) -> _F:
        function = MathFunction(declaration, on_host)
        stands_for(function, getattr(math, function.__name__, function))(declaration)
        return cast(_F, function)

    return declare


def _apply(name: str, *values: object) -> Any:
    return emit(frontend.arithmetic.math_function, name, values)


def _fma(a: float, b: float, c: float) -> float:
    from fractions import Fraction

    if not all(map(math.isfinite, (a * b, c, a * b + c))):
        return a * b + c
    return float(Fraction(a) * Fraction(b) + Fraction(c)) or (a * b + c) * 0


@_real(np.sqrt)
def sqrt(x: _N, /) -> _N:
    """The square root."""
    return _apply("sqrt", x)


@_real(lambda x: 1 / np.sqrt(x))
def rsqrt(x: _N, /) -> _N:
    """`1 / sqrt(x)`."""
    return _apply("rsqrt", x)


@_real(np.cbrt)
def cbrt(x: _N, /) -> _N:
    """The cube root."""
    return _apply("cbrt", x)


@_real(np.exp)
def exp(x: _N, /) -> _N:
    """`e ** x`."""
    return _apply("exp", x)


@_real(np.exp2)
def exp2(x: _N, /) -> _N:
    """`2 ** x`."""
    return _apply("exp2", x)


@_real(np.expm1)
def expm1(x: _N, /) -> _N:
    """`exp(x) - 1`, which stays accurate near 0."""
    return _apply("expm1", x)


@_real(np.log)
def log(x: _N, /) -> _N:
    """The natural logarithm."""
    return _apply("log", x)


@_real(np.log2)
def log2(x: _N, /) -> _N:
    """The logarithm to base 2."""
    return _apply("log2", x)


@_real(np.log10)
def log10(x: _N, /) -> _N:
    """The logarithm to base 10."""
    return _apply("log10", x)


@_real(np.log1p)
def log1p(x: _N, /) -> _N:
    """`log(1 + x)`, which stays accurate near 0."""
    return _apply("log1p", x)


@_real(np.sin)
def sin(x: _N, /) -> _N:
    """The sine of an angle in radians."""
    return _apply("sin", x)


@_real(np.cos)
def cos(x: _N, /) -> _N:
    """The cosine of an angle in radians."""
    return _apply("cos", x)


@_real(np.tan)
def tan(x: _N, /) -> _N:
    """The tangent of an angle in radians."""
    return _apply("tan", x)


@_real(np.arcsin)
def asin(x: _N, /) -> _N:
    """The inverse sine, in radians."""
    return _apply("asin", x)


@_real(np.arccos)
def acos(x: _N, /) -> _N:
    """The inverse cosine, in radians."""
    return _apply("acos", x)


@_real(np.arctan)
def atan(x: _N, /) -> _N:
    """The inverse tangent, in radians."""
    return _apply("atan", x)


@_real(np.arctan2)
def atan2(y: _N, x: _N, /) -> _N:
    """The angle of the point (x, y), from -pi to pi."""
    return _apply("atan2", y, x)


@_real(np.sinh)
def sinh(x: _N, /) -> _N:
    """The hyperbolic sine."""
    return _apply("sinh", x)


@_real(np.cosh)
def cosh(x: _N, /) -> _N:
    """The hyperbolic cosine."""
    return _apply("cosh", x)


@_real(np.tanh)
def tanh(x: _N, /) -> _N:
    """The hyperbolic tangent."""
    return _apply("tanh", x)


@_real(np.arcsinh)
def asinh(x: _N, /) -> _N:
    """The inverse hyperbolic sine."""
    return _apply("asinh", x)


@_real(np.arccosh)
def acosh(x: _N, /) -> _N:
    """The inverse hyperbolic cosine."""
    return _apply("acosh", x)


@_real(np.arctanh)
def atanh(x: _N, /) -> _N:
    """The inverse hyperbolic tangent."""
    return _apply("atanh", x)


@_real(math.erf)
def erf(x: _N, /) -> _N:
    """The error function."""
    return _apply("erf", x)


@_real(math.erfc)
def erfc(x: _N, /) -> _N:
    """`1 - erf(x)`, which stays accurate for a large `x`."""
    return _apply("erfc", x)


@_real(np.floor)
def floor(x: _N, /) -> _N:
    """`x` rounded down. A float stays a float."""
    return _apply("floor", x)


@_real(np.ceil)
def ceil(x: _N, /) -> _N:
    """`x` rounded up. A float stays a float."""
    return _apply("ceil", x)


@_real(np.trunc)
def trunc(x: _N, /) -> _N:
    """`x` rounded towards zero. A float stays a float."""
    return _apply("trunc", x)


@_real(np.rint)
def rint(x: _N, /) -> _N:
    """`x` rounded to the nearest whole number, with ties to even. A float stays a float."""
    return _apply("rint", x)


@_real(np.fabs)
def fabs(x: _N, /) -> _N:
    """The absolute value, as a float."""
    return _apply("fabs", x)


@_real(np.copysign)
def copysign(x: _N, y: _N, /) -> _N:
    """The magnitude of `x` with the sign of `y`."""
    return _apply("copysign", x, y)


@_real(np.fmod)
def fmod(x: _N, y: _N, /) -> _N:
    """The remainder of `x / y`, with the sign of `x`."""
    return _apply("fmod", x, y)


@_real(np.hypot)
def hypot(x: _N, y: _N, /) -> _N:
    """`sqrt(x * x + y * y)`, with no overflow on the way."""
    return _apply("hypot", x, y)


@_real(np.power)
def pow(x: _N, y: _N, /) -> _N:
    """`x ** y`, as a float."""
    return _apply("pow", x, y)


@_real(_fma)
def fma(x: _N, y: _N, z: _N, /) -> _N:
    """`x * y + z`, rounded once."""
    return _apply("fma", x, y, z)


@_real(np.isnan)
def isnan(x: _N, /) -> bool:
    """Whether `x` is NaN."""
    return _apply("isnan", x)


@_real(np.isinf)
def isinf(x: _N, /) -> bool:
    """Whether `x` is infinite."""
    return _apply("isinf", x)


@_real(np.isfinite)
def isfinite(x: _N, /) -> bool:
    """Whether `x` is neither infinite nor NaN."""
    return _apply("isfinite", x)
