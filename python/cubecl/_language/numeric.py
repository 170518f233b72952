"""How a function of `cubecl.math` is declared. Unlike other built-ins, Python can call it too."""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias, TypeVar, cast

import numpy as np

from cubecl._language.declaring import stands_for

if TYPE_CHECKING:
    from cubecl._language.vectors import Vector

_F = TypeVar("_F", bound=Callable[..., Any])
_Result = TypeVar("_Result", covariant=True)

# For signatures. They cannot be hidden in a decorator, as an editor would lose the docstring.
Result = TypeVar("Result")
Width = TypeVar("Width")
Integral = TypeVar("Integral", bound="int | Vector[int, Any]")
Floats: TypeAlias = "float | Vector[float, Width]"
Integers: TypeAlias = "int | Vector[int, Width]"


class Real(Protocol[_Result]):
    """A number, for which `Result` is `float`, or a vector, for which it is one of floats."""

    def __truediv__(self, other: int, /) -> _Result: ...
    def __lt__(self, other: int, /) -> object: ...


class Tested(Protocol[_Result]):
    """A number, for which `Result` is `bool`, or a vector, for which it is one of those."""

    def __lt__(self, other: int, /) -> _Result: ...


class MathFunction:
    """A function that kernels apply lane by lane. On Python numbers it is `on_host`."""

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
        if len(values) != self._declaration.__code__.co_argcount:
            try:
                self.__signature__.bind(*values)
            except TypeError as error:
                raise TypeError(f"{self.__name__}(): {error}") from None
        with np.errstate(all="ignore"):
            result = self._on_host(*values)
        return result.item() if isinstance(result, np.generic | np.ndarray) else result

    def __repr__(self) -> str:
        return f"cubecl.math.{self.__name__}"

    def __reduce__(self) -> str:
        return self.__name__


def function(on_host: Callable[..., Any]) -> Callable[[_F], _F]:
    """Declare a function, and its namesake in Python's `math` if it has one."""

    def declare(declaration: _F) -> _F:
        declared = MathFunction(declaration, on_host)
        stands_for(declared, getattr(math, declared.__name__, declared))(declaration)
        return cast(_F, declared)

    return declare


def real(on_host: Callable[..., Any]) -> Callable[[_F], _F]:
    """The same for a function of floats, which Python computes in `f64` by IEEE 754's rules."""
    return function(lambda *values: on_host(*map(np.float64, values)))
