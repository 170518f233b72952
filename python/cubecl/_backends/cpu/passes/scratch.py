"""Arrays that the passes add, and a unit's place among the planes, by which they are indexed."""

from cubecl._compiler.ir import ops
from cubecl._compiler.ir.builder import Builder
from cubecl._compiler.ir.nodes import Memory, Node
from cubecl._compiler.ir.target import PLANE_DIM, Target
from cubecl.types import ScalarType


class Scratch(Memory):
    """An array that exists once for a cube, and is not the user's shared memory."""

    def __init__(self, name: str, scalar: ScalarType, length: int) -> None:
        super().__init__(name, "local", scalar, 1, length)


def own_lane(b: Builder) -> Node:
    """The unit's number in its plane."""
    return b.apply(ops.AND, b.unit_pos(), PLANE_DIM - 1)


def own_plane(b: Builder) -> Node:
    """The number of the unit's plane, as an offset."""
    return b.offset(b.apply(ops.FLOOR_DIV, b.unit_pos(), PLANE_DIM))


def plane_count(target: Target) -> int:
    """The planes in a cube, of which the last may be partial."""
    return -(-target.units // PLANE_DIM)
