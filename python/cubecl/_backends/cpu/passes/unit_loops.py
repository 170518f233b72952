"""Expands each `units` block into loops over the cube's axes.

A row of units gets two versions. The fast one has no checks and linear 64-bit addresses, so that it
vectorizes, and runs the units for which `Assumptions` shows that to be right. The other is the
block as written, and runs those that are left. If the block steps through tensors, the fast version
comes twice, once for strides of 1.

A short row or a small block would spend much of its time on finding its bounds. Those
get another version with constant bounds, for when the whole cube can be fast.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager

from cubecl._backends.cpu import ops as cpu_ops
from cubecl._backends.cpu.passes.assumptions import Assumptions
from cubecl._backends.cpu.passes.lines import Lines
from cubecl._backends.cpu.passes.slopes import inner_axis, is_last_stride, unit_pos
from cubecl._compiler.ir import ops
from cubecl._compiler.ir.attributes import Builtin
from cubecl._compiler.ir.builder import Builder, const
from cubecl._compiler.ir.nodes import Block, Node, Program, walk
from cubecl._compiler.ir.rewriter import Rewriter
from cubecl.types import i64

_SHORT_ROW = 32
_TINY_ROW = 4  # Checking this many units takes less than solving for their interval.
_SMALL_BLOCK = 32  # Nodes.
# These must happen in the order of the units.
_ORDERED = (ops.PRINT, cpu_ops.FAULT, cpu_ops.CALL)


def expand_units(program: Program) -> None:
    program.body = _Expander(program).rewritten(program.body)


class _Expander(Rewriter):
    def __init__(self, program: Program) -> None:
        super().__init__(program.target)
        self.program = program
        self.inner = inner_axis(self.target)
        self.length = self.target.cube_dim[self.inner]
        self.outer = [a for a in range(2, self.inner, -1) if self.target.cube_dim[a] > 1]

    def rewrite(self, node: Node) -> Node | None:
        if node.op is not cpu_ops.UNITS:
            return self.copy(node)
        block = self.rewritten(node.blocks[0])
        nodes = list(walk(block))
        is_ordered = any(n.op in _ORDERED for n in nodes)
        if is_ordered or self.length == 1 or not self.target.optimize:
            self._as_written(block)
        elif self.length > _SHORT_ROW and len(nodes) > _SMALL_BLOCK:
            self._by_rows(block)
        else:
            with self.inside(self._whole_cube(block)):
                (self._by_rows if self.length > _TINY_ROW else self._as_written)(block)
        return None

    def _as_written(self, block: Block) -> None:
        with self._loops(*self.outer, self.inner) as counters:
            _Version(self, counters).splice(block)

    @contextmanager
    def _loops(self, *axes: int) -> Iterator[dict[int, Node]]:
        with ExitStack() as loops:
            yield {
                axis: loops.enter_context(
                    self.count(const(i64, 0), self.target.cube_dim[axis], name="xyz"[axis])
                )
                for axis in axes
            }

    def _whole_cube(self, block: Block) -> Block:
        """Emit the version with constant bounds. Gives the block for when it does not apply."""
        lines = Lines(self, block, [self.inner, *self.outer], {})
        known = Assumptions(lines, block, is_all_or_nothing=True)
        strides, is_dense = self._dense(lines, block)
        with (
            self.when(self.all(known.is_exact, known.fast.holds, is_dense)) as otherwise,
            self._loops(*self.outer, self.inner) as counters,
        ):
            _Version(self, counters, known, strides).splice(block)
        return otherwise

    def _dense(self, lines: Lines, block: Block) -> tuple[dict[Node, Node], Node]:
        """The last strides that a block steps along, each with 1, and whether they all are 1."""
        strides = {
            node.args[1]: const(node.type, 1)
            for node in walk(block)
            if node.op is ops.MUL
            and lines.varies(node.args[0])
            and not lines.varies(node.args[1])
            and is_last_stride(self.program, node.args[1])
        }
        return strides, self.all(*(self.apply(ops.EQ, lines.at(s), 1) for s in strides))

    def _by_rows(self, block: Block) -> None:
        with self._loops(*self.outer) as row:
            positions = {unit_pos(a): self.cast(c, self.target.index_type) for a, c in row.items()}
            lines = Lines(self, block, [self.inner], positions)
            known = Assumptions(lines, block, is_all_or_nothing=False)
            first, last, start, stop = self._bounds(known)
            strides, is_dense = self._dense(lines, block)
            if strides and self.length > _SHORT_ROW:
                with self.when(is_dense) as gaps, self.count(start, stop, name="x") as x:
                    _Version(self, row | {self.inner: x}, known, strides).splice(block)
            else:
                gaps = self.block
            with self.inside(gaps), self.count(start, stop, name="x") as x:
                _Version(self, row | {self.inner: x}, known).splice(block)
            is_done = self.all(self.apply(ops.EQ, start, first), self.apply(ops.EQ, stop, last))
            with self.when(self.negate(is_done)), self.count(first, last, name="x") as x:
                is_left = self.apply(ops.LT, x, start), self.apply(ops.GE, x, stop)
                with self.when(self.apply(ops.OR, *is_left)):
                    _Version(self, row | {self.inner: x}).splice(block)

    def _bounds(self, known: Assumptions) -> Sequence[Node]:
        """The units of a row that have work to do, and within those the fast ones."""
        domain, fast, is_exact = known.domain, known.fast, known.is_exact
        zero, length = const(i64, 0), const(i64, self.length)
        first = self.apply(ops.MIN, domain.start, length)
        last = self.select(domain.holds, self.apply(ops.MAX, domain.stop, first), first)
        start, stop = first, last = (
            self.select(is_exact, first, zero),
            self.select(is_exact, last, length),
        )
        if fast.start is not domain.start:
            start = self.apply(ops.MIN, self.apply(ops.MAX, fast.start, first), last)
        if fast.stop is not domain.stop:
            stop = self.apply(ops.MAX, self.apply(ops.MIN, fast.stop, last), start)
        return first, last, start, self.select(self.all(is_exact, fast.holds), stop, start)


class _Version(Rewriter):
    """Copies a block to the cursor of `b`, for the unit at `counters`."""

    def __init__(
        self,
        b: Builder,
        counters: Mapping[int, Node],
        known: Assumptions | None = None,
        replacements: Mapping[Node, Node] | None = None,
    ) -> None:
        super().__init__(b.target, b.block)
        self.positions = {unit_pos(axis): counter for axis, counter in counters.items()}
        self.fixed = dict(replacements or {})
        if known:
            self.fixed |= {test: const(test.type, v) for test, v in known.outcomes.items()}
            for node, (address, slopes, offset) in known.lines.widened.items():
                for axis, slope in zip(known.lines.axes, slopes, strict=True):
                    address = self.add(address, self.mul(counters[axis], slope))
                self.fixed[node] = self.cast(self.add(address, offset), node.type)
        self.mapping |= self.fixed

    def rewrite(self, node: Node) -> Node | None:
        if node.op is ops.BUILTIN and node.attr in self.positions:
            return self.cast(self.positions[node.attribute(Builtin)], node.type)
        return self.fixed.get(node) or self.copy(node)
