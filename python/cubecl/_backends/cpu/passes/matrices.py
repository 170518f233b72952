"""Matrix fragments, as row-major arrays that the first unit of each plane works on."""

from collections.abc import Iterator
from contextlib import contextmanager

from cubecl._backends.cpu.passes.scratch import Scratch, own_lane, own_plane, plane_count
from cubecl._compiler.ir import ops
from cubecl._compiler.ir.attributes import Fill, Product, Transfer
from cubecl._compiler.ir.nodes import Fragment, Node, Program
from cubecl._compiler.ir.rewriter import Rewriter
from cubecl._compiler.ir.target import Target
from cubecl.types import f32, i32

_MATRIX_OPS = (ops.MATRIX_FILL, ops.MATRIX_LOAD, ops.MATRIX_STORE, ops.MATRIX_EXECUTE)


def lower_matrices(program: Program) -> None:
    if any(isinstance(resource, Fragment) for resource in program.resources()):
        program.body = _Matrices(program.target).rewritten(program.body)


class _Matrices(Rewriter):
    def __init__(self, target: Target) -> None:
        super().__init__(target)
        self.tiles: dict[Fragment, Scratch] = {}

    def rewrite(self, node: Node) -> Node | None:
        if node.op not in _MATRIX_OPS:
            return self.copy(node)
        self.emit(ops.SYNC_PLANE)
        with self.when(self.apply(ops.EQ, own_lane(self), 0)):
            if node.op is ops.MATRIX_EXECUTE:
                self._multiply(*node.attribute(Product).fragments)
            elif node.op is ops.MATRIX_FILL:
                fragment = node.attribute(Fill).fragment
                with self._each(fragment) as (row, column):
                    self._write(fragment, row, column, self.new(node.args[0]))
            else:
                self._transfer(node)
        self.emit(ops.SYNC_PLANE)
        return None

    @contextmanager
    def _each(self, fragment: Fragment) -> Iterator[tuple[Node, Node]]:
        rows, columns = fragment.shape
        with (
            self.count(self.offset(0), rows, name="row") as row,
            self.count(self.offset(0), columns, name="column") as column,
        ):
            yield row, column

    def _element(self, fragment: Fragment, row: Node, column: Node) -> tuple[Scratch, Node]:
        rows, columns = fragment.shape
        if fragment not in self.tiles:
            length = plane_count(self.target) * rows * columns
            scalar = f32 if fragment.scalar.is_float else i32
            self.tiles[fragment] = Scratch(fragment.name, scalar, length)
        line = self.add(self.mul(own_plane(self), rows), row)
        return self.tiles[fragment], self.add(self.mul(line, columns), column)

    def _read(self, fragment: Fragment, row: Node, column: Node) -> Node:
        return self.load(*self._element(fragment, row, column))

    def _write(self, fragment: Fragment, row: Node, column: Node, value: Node) -> None:
        tile, at = self._element(fragment, row, column)
        self.store(tile, at, self.cast(value, tile.scalar))

    def _transfer(self, node: Node) -> None:
        transfer, (offset, ok, stride) = node.attribute(Transfer), self.operands(node)
        fragment, memory, layout = transfer.fragment, transfer.memory, transfer.layout
        with self._each(fragment) as (row, column):
            line, item = (row, column) if layout == "row_major" else (column, row)
            at = self.add(self.add(offset, self.mul(line, stride)), item)
            if node.op is ops.MATRIX_LOAD:
                self._write(fragment, row, column, self.load(memory, at, ok))
            else:
                value = self.cast(self._read(fragment, row, column), memory.scalar)
                self.store(memory, at, value, ok)

    def _multiply(self, a: Fragment, b: Fragment, c: Fragment, d: Fragment) -> None:
        with self._each(d) as (row, column):
            total = self._read(c, row, column)
            for k in map(self.offset, range(a.shape[1])):
                total = self.add(total, self.mul(self._read(a, row, k), self._read(b, k, column)))
            self._write(d, row, column, self.cast(total, d.scalar))
