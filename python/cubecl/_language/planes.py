"""What the units of a plane compute together."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal, TypeVar

from cubecl._compiler import frontend
from cubecl._language.declaring import builtin, emit

if TYPE_CHECKING:
    from cubecl._language.vectors import Vector

_N = TypeVar("_N", bound="complex | Vector[Any, Any]")
_T = TypeVar("_T")


@builtin
def plane_sum(value: _N) -> _N:
    """The sum over the plane."""
    return emit(frontend.planes.reduce, "add", value)


@builtin
def plane_prod(value: _N) -> _N:
    """The product over the plane."""
    return emit(frontend.planes.reduce, "mul", value)


@builtin
def plane_min(value: _N) -> _N:
    """The least value in the plane."""
    return emit(frontend.planes.reduce, "min", value)


@builtin
def plane_max(value: _N) -> _N:
    """The greatest value in the plane."""
    return emit(frontend.planes.reduce, "max", value)


@builtin
def plane_inclusive_sum(value: _N) -> _N:
    """The sum over this lane and those below it."""
    return emit(frontend.planes.scan, "add", True, value)


@builtin
def plane_exclusive_sum(value: _N) -> _N:
    """The sum over the lanes below this one."""
    return emit(frontend.planes.scan, "add", False, value)


@builtin
def plane_inclusive_prod(value: _N) -> _N:
    """The product over this lane and those below it."""
    return emit(frontend.planes.scan, "mul", True, value)


@builtin
def plane_exclusive_prod(value: _N) -> _N:
    """The product over the lanes below this one."""
    return emit(frontend.planes.scan, "mul", False, value)


@builtin
def plane_all(condition: object) -> bool:
    """Whether the condition holds in every lane."""
    return emit(frontend.planes.vote, "and", condition)


@builtin
def plane_any(condition: object) -> bool:
    """Whether the condition holds in some lane."""
    return emit(frontend.planes.vote, "or", condition)


@builtin
def plane_ballot(condition: object) -> Vector[int, Literal[4]]:
    """A `Vector[u32, 4]` with a bit set for each lane in which the condition holds."""
    return emit(frontend.planes.ballot, condition)


@builtin
def plane_elect() -> bool:
    """True in the lowest lane that makes the call."""
    return emit(frontend.planes.elect)


@builtin
def plane_broadcast(value: _T, index: int) -> _T:
    """The value of lane `index`, which is the same lane for the whole plane."""
    return emit(frontend.planes.shuffle, None, value, index)


@builtin
def plane_shuffle(value: _T, src_lane: int) -> _T:
    """The value of lane `src_lane % PLANE_DIM`."""
    return emit(frontend.planes.shuffle, None, value, src_lane)


@builtin
def plane_shuffle_xor(value: _T, mask: int) -> _T:
    """The value of lane `UNIT_POS_PLANE ^ mask`, or the unit's own if there is no such lane."""
    return emit(frontend.planes.shuffle, "xor", value, mask)


@builtin
def plane_shuffle_up(value: _T, delta: int) -> _T:
    """The value of lane `UNIT_POS_PLANE - delta`, or the unit's own if there is no such lane."""
    return emit(frontend.planes.shuffle, "sub", value, delta)


@builtin
def plane_shuffle_down(value: _T, delta: int) -> _T:
    """The value of lane `UNIT_POS_PLANE + delta`, or the unit's own if there is no such lane."""
    return emit(frontend.planes.shuffle, "add", value, delta)
