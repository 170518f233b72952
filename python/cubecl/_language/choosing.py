"""The functions of `cubecl.math` that give one of their operands."""

from __future__ import annotations

from typing import Any, TypeVar, overload

from cubecl._compiler import frontend
from cubecl._language.declaring import emit
from cubecl._language.numeric import Width, function
from cubecl._language.vectors import Vector

_T = TypeVar("_T")
_N = TypeVar("_N", bound=float)
_V = TypeVar("_V", bound="Vector[Any, Any]")


@overload
def select(
    condition: Vector[bool, Width],
    if_true: Vector[_N, Width] | _N,
    if_false: Vector[_N, Width] | _N,
    /,
) -> Vector[_N, Width]: ...
@overload
def select(condition: object, if_true: _V, if_false: float, /) -> _V: ...
@overload
def select(condition: object, if_true: float, if_false: _V, /) -> _V: ...
@overload
def select(condition: object, if_true: _T, if_false: _T, /) -> _T: ...
@function(lambda condition, if_true, if_false: if_true if condition else if_false)
def select(condition: object, if_true: Any, if_false: Any, /) -> Any:
    """`if_true` where the condition holds, and else `if_false`, lane by lane. Both are computed."""
    return emit(frontend.numeric.select, condition, if_true, if_false)


def _clamp(x: Any, low: Any, high: Any) -> Any:
    return next((v for v in (x, low, high) if v != v), min(max(x, low), high))


@overload
def clamp(x: _N, low: _N, high: _N, /) -> _N: ...
@overload
def clamp(x: _V, low: _V | float, high: _V | float, /) -> _V: ...
@function(_clamp)
def clamp(x: Any, low: Any, high: Any, /) -> Any:
    """`min(max(x, low), high)`. A NaN anywhere gives NaN."""
    return emit(frontend.numeric.clamp, x, low, high)
