"""Renames the axes of the cube, so that lanes do best by running along x.

    cube_dim (16, 8, 1)                     cube_dim (8, 16, 1)
    c[unit_pos_x, unit_pos_y] = 0           c[unit_pos_y, unit_pos_x] = 0

A plane is 32 units in the user's order, so a kernel that uses planes keeps that order. If its
planes are not boxes, as in a cube of 10 x 10, the cube becomes one row.
"""

from collections.abc import Callable

from cubecl._backends.cpu.ops import FIRST_LANE, Box
from cubecl._backends.cpu.passes.cost import trips
from cubecl._backends.cpu.passes.slopes import Slopes
from cubecl._compiler.ir import ops
from cubecl._compiler.ir.attributes import Builtin
from cubecl._compiler.ir.builder import Builder
from cubecl._compiler.ir.nodes import Block, Effect, Node, Program, walk
from cubecl._compiler.ir.rewriter import Rewriter
from cubecl._compiler.ir.target import PLANE_DIM

_SHORTEST_AXIS = 4


def choose_lane_axis(program: Program) -> None:
    dims = program.target.cube_dim
    if program.runs_in_order:
        return
    if uses_planes(program.body):
        if not _has_box_planes(dims):
            _reshape(program, (program.target.units, 1, 1), lambda b, a: _unflattened(b, dims, a))
        return
    candidates = [axis for axis in range(3) if dims[axis] >= min(_SHORTEST_AXIS, max(dims))]
    if len(candidates) > 1:
        candidates.sort(key=lambda axis: _scattered(program.body, Slopes(program, axis)))
    order = [candidates[0], *(axis for axis in range(3) if axis != candidates[0])]
    if order[0] != 0:
        x, y, z = (dims[axis] for axis in order)
        _reshape(program, (x, y, z), lambda b, axis: b.builtin("unit_pos", order.index(axis)))


def uses_planes(block: Block) -> bool:
    """Whether the units of a plane work together in a block."""
    others = (ops.SYNC_CUBE, FIRST_LANE)
    return any(node.op.effect is Effect.SYNC and node.op not in others for node in walk(block))


def _has_box_planes(dims: Box) -> bool:
    units = 1
    for axis, dim in enumerate(dims):
        units *= dim
        is_last = all(other == 1 for other in dims[axis + 1 :])
        if is_last or units % PLANE_DIM == 0:
            return True
        if PLANE_DIM % units:
            return False
    return True


def _unflattened(b: Builder, dims: Box, axis: int) -> Node:
    before = (1, dims[0], dims[0] * dims[1])[axis]
    return b.apply(ops.FLOOR_MOD, b.apply(ops.FLOOR_DIV, b.unit_pos(), before), dims[axis])


def _scattered(block: Block, slopes: Slopes) -> int:
    """Roughly how many of a unit's accesses are not next to those of its neighbour."""
    total = 0
    for node in block:
        if node.op in ops.ACCESSES and slopes[node.args[0]] not in (0, 1, -1):
            total += 1
        total += trips(node) * sum(_scattered(inner, slopes) for inner in node.blocks)
    return total


def _reshape(program: Program, dims: Box, position: Callable[[Builder, int], Node]) -> None:
    """Give the cube other dimensions. `position` computes a unit's old one along an axis."""

    class Reshaper(Rewriter):
        def rewrite(self, node: Node) -> Node | None:
            match node.attr:
                case Builtin("unit_pos", int(axis)):
                    return position(self, axis)
            return self.copy(node)

    program.target = program.target._replace(cube_dim=dims)
    program.body = Reshaper(program.target).rewritten(program.body)
