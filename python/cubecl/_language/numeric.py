"""How a function of `cubecl.math` is declared. Unlike other built-ins, Python can call it too."""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ParamSpec, Protocol, TypeVar, cast, overload

import numpy as np

from cubecl._language.declaring import stands_for

_F = TypeVar("_F", bound=Callable[..., Any])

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


def lanewise(on_host: Callable[..., Any]) -> Callable[[Callable[_P, _R]], Lanewise[_P, _R]]:
    """The same for one whose signature is for numbers, though it takes vectors too."""
    return cast("Callable[[Callable[_P, _R]], Lanewise[_P, _R]]", function(on_host))


def real(on_host: Callable[..., Any]) -> Callable[[Callable[_P, _R]], Lanewise[_P, _R]]:
    """The same for a function of floats, which Python computes in `f64` by IEEE 754's rules."""
    return lanewise(lambda *values: on_host(*map(np.float64, values)))
