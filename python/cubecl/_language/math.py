"""The functions of `cubecl.math` that take floats."""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ParamSpec, Protocol, TypeVar, cast, overload

import numpy as np

from cubecl._compiler import frontend
from cubecl._language.declaring import emit, stands_for

if TYPE_CHECKING:
    from cubecl._language.vectors import Vector

    _P = ParamSpec("_P")
    _R = TypeVar("_R", covariant=True)
    _Width = TypeVar("_Width", bound=int)

    class Lanewise(Protocol[_P, _R]):
        """A function of numbers, which gives a vector if an argument is one."""

        @overload
        def __call__(self, *args: _P.args, **kwargs: _P.kwargs) -> _R: ...  # type: ignore[overload-overlap]
        @overload
        def __call__(
            self, x: Vector[float, _Width], /, *rest: Vector[float, _Width] | float
        ) -> Vector[_R, _Width]: ...
        @overload
        def __call__(
            self, x: float, y: Vector[float, _Width], /, *rest: Vector[float, _Width] | float
        ) -> Vector[_R, _Width]: ...
        @overload
        def __call__(
            self, x: float, y: float, z: Vector[float, _Width], /
        ) -> Vector[_R, _Width]: ...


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


def _real(on_host: Callable[..., Any]) -> Callable[[Callable[_P, _R]], Lanewise[_P, _R]]:
    """Declare a function, and its namesake in Python's `math` if it has one."""

    def declare(declaration: Callable[_P, _R]) -> Lanewise[_P, _R]:
        function = MathFunction(declaration, on_host)
        stands_for(function, getattr(math, function.__name__, function))(declaration)
        return cast("Lanewise[_P, _R]", function)

    return declare


def _apply(name: str, *values: object) -> Any:
    return emit(frontend.arithmetic.math_function, name, values)


def _fma(a: float, b: float, c: float) -> float:
    from fractions import Fraction

    if not all(map(math.isfinite, (a * b, c, a * b + c))):
        return a * b + c
    return float(Fraction(a) * Fraction(b) + Fraction(c)) or (a * b + c) * 0


@_real(np.sqrt)
def sqrt(x: float, /) -> float:
    """The square root."""
    return _apply("sqrt", x)


@_real(lambda x: 1 / np.sqrt(x))
def rsqrt(x: float, /) -> float:
    """`1 / sqrt(x)`."""
    return _apply("rsqrt", x)


@_real(np.cbrt)
def cbrt(x: float, /) -> float:
    """The cube root."""
    return _apply("cbrt", x)


@_real(np.exp)
def exp(x: float, /) -> float:
    """`e ** x`."""
    return _apply("exp", x)


@_real(np.exp2)
def exp2(x: float, /) -> float:
    """`2 ** x`."""
    return _apply("exp2", x)


@_real(np.expm1)
def expm1(x: float, /) -> float:
    """`exp(x) - 1`, which stays accurate near 0."""
    return _apply("expm1", x)


@_real(np.log)
def log(x: float, /) -> float:
    """The natural logarithm."""
    return _apply("log", x)


@_real(np.log2)
def log2(x: float, /) -> float:
    """The logarithm to base 2."""
    return _apply("log2", x)


@_real(np.log10)
def log10(x: float, /) -> float:
    """The logarithm to base 10."""
    return _apply("log10", x)


@_real(np.log1p)
def log1p(x: float, /) -> float:
    """`log(1 + x)`, which stays accurate near 0."""
    return _apply("log1p", x)


@_real(np.sin)
def sin(x: float, /) -> float:
    """The sine of an angle in radians."""
    return _apply("sin", x)


@_real(np.cos)
def cos(x: float, /) -> float:
    """The cosine of an angle in radians."""
    return _apply("cos", x)


@_real(np.tan)
def tan(x: float, /) -> float:
    """The tangent of an angle in radians."""
    return _apply("tan", x)


@_real(np.arcsin)
def asin(x: float, /) -> float:
    """The inverse sine, in radians."""
    return _apply("asin", x)


@_real(np.arccos)
def acos(x: float, /) -> float:
    """The inverse cosine, in radians."""
    return _apply("acos", x)


@_real(np.arctan)
def atan(x: float, /) -> float:
    """The inverse tangent, in radians."""
    return _apply("atan", x)


@_real(np.arctan2)
def atan2(y: float, x: float, /) -> float:
    """The angle of the point (x, y), from -pi to pi."""
    return _apply("atan2", y, x)


@_real(np.sinh)
def sinh(x: float, /) -> float:
    """The hyperbolic sine."""
    return _apply("sinh", x)


@_real(np.cosh)
def cosh(x: float, /) -> float:
    """The hyperbolic cosine."""
    return _apply("cosh", x)


@_real(np.tanh)
def tanh(x: float, /) -> float:
    """The hyperbolic tangent."""
    return _apply("tanh", x)


@_real(np.arcsinh)
def asinh(x: float, /) -> float:
    """The inverse hyperbolic sine."""
    return _apply("asinh", x)


@_real(np.arccosh)
def acosh(x: float, /) -> float:
    """The inverse hyperbolic cosine."""
    return _apply("acosh", x)


@_real(np.arctanh)
def atanh(x: float, /) -> float:
    """The inverse hyperbolic tangent."""
    return _apply("atanh", x)


@_real(math.erf)
def erf(x: float, /) -> float:
    """The error function."""
    return _apply("erf", x)


@_real(math.erfc)
def erfc(x: float, /) -> float:
    """`1 - erf(x)`, which stays accurate for a large `x`."""
    return _apply("erfc", x)


@_real(np.floor)
def floor(x: float, /) -> float:
    """`x` rounded down. A float stays a float."""
    return _apply("floor", x)


@_real(np.ceil)
def ceil(x: float, /) -> float:
    """`x` rounded up. A float stays a float."""
    return _apply("ceil", x)


@_real(np.trunc)
def trunc(x: float, /) -> float:
    """`x` rounded towards zero. A float stays a float."""
    return _apply("trunc", x)


@_real(np.rint)
def rint(x: float, /) -> float:
    """`x` rounded to the nearest whole number, with ties to even. A float stays a float."""
    return _apply("rint", x)


@_real(np.fabs)
def fabs(x: float, /) -> float:
    """The absolute value, as a float."""
    return _apply("fabs", x)


@_real(np.copysign)
def copysign(x: float, y: float, /) -> float:
    """The magnitude of `x` with the sign of `y`."""
    return _apply("copysign", x, y)


@_real(np.fmod)
def fmod(x: float, y: float, /) -> float:
    """The remainder of `x / y`, with the sign of `x`."""
    return _apply("fmod", x, y)


@_real(np.hypot)
def hypot(x: float, y: float, /) -> float:
    """`sqrt(x * x + y * y)`, with no overflow on the way."""
    return _apply("hypot", x, y)


@_real(np.power)
def pow(x: float, y: float, /) -> float:
    """`x ** y`, as a float."""
    return _apply("pow", x, y)


@_real(_fma)
def fma(x: float, y: float, z: float, /) -> float:
    """`x * y + z`, rounded once."""
    return _apply("fma", x, y, z)


@_real(np.isnan)
def isnan(x: float, /) -> bool:
    """Whether `x` is NaN."""
    return _apply("isnan", x)


@_real(np.isinf)
def isinf(x: float, /) -> bool:
    """Whether `x` is infinite."""
    return _apply("isinf", x)


@_real(np.isfinite)
def isfinite(x: float, /) -> bool:
    """Whether `x` is neither infinite nor NaN."""
    return _apply("isfinite", x)
