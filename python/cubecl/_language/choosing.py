"""The functions of `cubecl.math` that give one of their operands."""

from __future__ import annotations

from typing import Any, TypeVar

from cubecl._compiler import frontend
from cubecl._language.declaring import emit
from cubecl._language.numeric import function

_T = TypeVar("_T")
_N = TypeVar("_N", bound=float)


@function(lambda condition, if_true, if_false: if_true if condition else if_false)
def select(condition: object, if_true: _T, if_false: _T, /) -> _T:
    """`if_true` where the condition holds, and else `if_false`, lane by lane. Both are computed."""
    return emit(frontend.numeric.select, condition, if_true, if_false)


def _clamp(x: Any, low: Any, high: Any) -> Any:
    return next((v for v in (x, low, high) if v != v), min(max(x, low), high))


@function(_clamp)
def clamp(x: _N, low: _N, high: _N, /) -> _N:
    """`min(max(x, low), high)`. A NaN anywhere gives NaN."""
    return emit(frontend.numeric.clamp, x, low, high)
