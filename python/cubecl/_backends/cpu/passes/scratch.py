"""The kinds of memory that the passes tell apart, and a unit's place among the planes."""

from cubecl._compiler.ir import ops
from cubecl._compiler.ir.builder import Builder
from cubecl._compiler.ir.nodes import Memory, Node
from cubecl._compiler.ir.target import PLANE_DIM, Target
from cubecl.types import ScalarType


class Scratch(Memory):
    """An array that exists once for a thread, and is not the user's shared memory.

    It starts as zeros, unless it `is_filled` by the program before it is read.
    """

    def __init__(self, name: str, scalar: ScalarType, length: int, is_filled: bool = False) -> None:
        super().__init__(name, "local", scalar, 1, length)
        self.is_filled = is_filled


def is_units_own(memory: Memory) -> bool:
    """Whether a memory is a `local_array`, of which each unit has its own."""
    return memory.space == "local" and not isinstance(memory, Scratch)


def may_alias(target: Target, one: Memory, other: Memory) -> bool:
    """Whether a store to one memory may change another."""
    if one.base is other.base:
        return one is other or one.base.is_viewed
    return target.may_overlap and one.space == other.space == "global"


def own_lane(b: Builder) -> Node:
    """The unit's number in its plane."""
    return b.apply(ops.AND, b.unit_pos(), PLANE_DIM - 1)


def own_plane(b: Builder) -> Node:
    """The number of the unit's plane, as an offset."""
    return b.offset(b.apply(ops.FLOOR_DIV, b.unit_pos(), PLANE_DIM))


def plane_count(target: Target) -> int:
    """The planes in a cube, of which the last may be partial."""
    return -(-target.units // PLANE_DIM)
