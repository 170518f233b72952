"""Matrix fragments, as row-major tiles that the first unit of each plane works on.

    matrix_fill acc, 0                  sync_plane
                                        if lane == 0: tile_fill acc, plane, 0
                                        sync_plane

The tile operations are in `matrices.hpp`, where a row of a tile is a register.
"""

from cubecl._backends.cpu import ops as cpu
from cubecl._backends.cpu.passes.scratch import Scratch, own_lane, own_plane, plane_count
from cubecl._compiler.ir import ops
from cubecl._compiler.ir.nodes import Fragment, Node, Program
from cubecl._compiler.ir.rewriter import Rewriter
from cubecl._compiler.ir.target import Target
from cubecl.types import f32, i32

_TILE_OPS = {
    ops.MATRIX_FILL: cpu.TILE_FILL,
    ops.MATRIX_LOAD: cpu.TILE_LOAD,
    ops.MATRIX_STORE: cpu.TILE_STORE,
    ops.MATRIX_EXECUTE: cpu.TILE_MULTIPLY,
}


def lower_matrices(program: Program) -> None:
    if any(isinstance(resource, Fragment) for resource in program.resources()):
        program.body = _Matrices(program.target).rewritten(program.body)


def tiles(target: Target, fragment: Fragment) -> Scratch:
    """An array for a fragment's tile in each plane. Items are widened to 32 bits."""
    rows, columns = fragment.shape
    scalar = f32 if fragment.scalar.is_float else i32
    return Scratch(fragment.name, scalar, plane_count(target) * rows * columns)


class _Matrices(Rewriter):
    def rewrite(self, node: Node) -> Node | None:
        if node.op not in _TILE_OPS:
            return self.copy(node)
        operands = self.operands(node)
        if node.op is ops.MATRIX_FILL:
            operands = [self.cast(value, f32 if value.type.is_float else i32) for value in operands]
        self.emit(ops.SYNC_PLANE)
        with self.when(self.apply(ops.EQ, own_lane(self), 0)):
            self.emit(_TILE_OPS[node.op], (own_plane(self), *operands), None, node.attr)
        self.emit(ops.SYNC_PLANE)
        return None
