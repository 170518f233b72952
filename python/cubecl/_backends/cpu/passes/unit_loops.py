"""Runs a block for one unit after another, with no SIMD."""

from collections.abc import Sequence
from contextlib import ExitStack

from cubecl._backends.cpu.ops import FIRST_LANE, Box
from cubecl._compiler.ir import ops
from cubecl._compiler.ir.attributes import Builtin
from cubecl._compiler.ir.nodes import Block, Node
from cubecl._compiler.ir.rewriter import Rewriter


def loop_over_units(outer: Rewriter, block: Block, origins: Sequence[Node], box: Box) -> None:
    """Emit loops over the units of the cube that are in a box, x fastest."""
    b = _Unit(outer)
    with ExitStack() as loops:
        for axis in (2, 1, 0):
            origin, dim = origins[axis], b.target.cube_dim[axis]
            stop = b.add(origin, box[axis])
            stop = b.apply(ops.MIN, stop, dim) if dim % box[axis] else stop
            if min(box[axis], dim) > 1:
                origin = loops.enter_context(b.count(origin, stop, name="xyz"[axis]))
            b.positions[axis] = origin
        b.splice(block)


class _Unit(Rewriter):
    def __init__(self, outer: Rewriter) -> None:
        super().__init__(outer.target, outer.block)
        self.outer = outer
        self.positions: dict[int, Node] = {}

    def new(self, value: Node) -> Node:
        return self.mapping.get(value) or self.outer.new(value)

    def rewrite(self, node: Node) -> Node | None:
        match node.attr:
            case Builtin("unit_pos", int(axis)):
                return self.positions[axis]
        return self.new(node.args[0]) if node.op is FIRST_LANE else self.copy(node)
