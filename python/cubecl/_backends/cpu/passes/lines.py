"""Writes the integers of a `units` block as linear functions of the unit's position, in 64 bits."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from cubecl._backends.cpu.passes.slopes import RUN_TIME, Slope, is_widening, slope_of, unit_pos
from cubecl._compiler.ir import numbers, ops
from cubecl._compiler.ir.attributes import Builtin
from cubecl._compiler.ir.builder import OPPOSITE, Builder, const
from cubecl._compiler.ir.nodes import Block, Node, Op, walk
from cubecl._compiler.ir.rewriter import Rewriter
from cubecl.types import i32, i64, u64

# With values and slopes within these, nothing that is computed here overflows.
_LARGEST = 1 << 60
_STEEPEST = 1 << 32
_TESTS = (*OPPOSITE, ops.IN_RANGE)


class Line(NamedTuple):
    """`base + offset + sum(slope * position)` over the axes, in `i64`."""

    base: Node
    slopes: tuple[Node, ...]
    offset: int = 0


class Lines:
    """The analysis of a block along some axes, with the others at `positions`.

    What it computes goes to the cursor of `b`. A line is a value's only if `is_exact()` holds.
    """

    def __init__(
        self, b: Builder, block: Block, axes: Sequence[int], positions: Mapping[Builtin, Node]
    ) -> None:
        self.b = b
        self.axes = axes
        self._slopes: list[dict[Node, Slope]] = [{} for _ in axes]
        # The block's values at the origin, and one step from it along each axis.
        self._clones: dict[int | None, Rewriter] = {
            a: Rewriter(b.target, b.block) for a in (None, *axes)
        }
        self._positions = positions
        self._known: dict[Node, Line] = {}
        self._offsets: dict[Node, tuple[int, int]] = {}
        self._gaps: dict[object, Line] = {}
        nodes = list(walk(block))
        for node in nodes:
            is_product = node.op is ops.MUL and all(map(self.varies, node.args))
            for axis, slopes in zip(axes, self._slopes, strict=True):
                slopes[node] = None if is_product else slope_of(node, axis, slopes)
        # The casts that turn indices into addresses.
        self.widened = {
            node: self.of(node.args[0])
            for node in nodes
            if is_widening(node) and self.varies(node) and self._has_line(node.args[0])
        }

    def _slopes_of(self, value: Node) -> list[Slope]:
        return [slopes.get(value, 0) for slopes in self._slopes]

    def varies(self, value: Node) -> bool:
        """Whether a value may change along the axes."""
        return any(slope != 0 for slope in self._slopes_of(value))

    def is_linear(self, test: Node) -> bool:
        """Whether a node compares values that have lines, and varies."""
        return test.op in _TESTS and self.varies(test) and all(map(self._has_line, test.args))

    def has_constant_slopes(self, test: Node) -> bool:
        return all(RUN_TIME not in self._slopes_of(arg) for arg in test.args)

    def _has_line(self, value: Node) -> bool:
        return value.result in numbers.INTEGERS and all(
            value.type.size == 4 if s is RUN_TIME else s is not None and abs(s) < _STEEPEST
            for s in self._slopes_of(value)
        )

    def at(self, value: Node, step: int | None = None) -> Node:
        """A value that has slopes, at the origin or one step from it along an axis."""
        clones, inside = self._clones[step], self._slopes[0]
        pending = [value]
        while pending:
            node = pending[-1]
            if node not in inside or node in clones.mapping:
                pending.pop()
            elif missing := [a for a in node.args if a in inside and a not in clones.mapping]:
                pending += missing
            elif node.op is ops.BUILTIN and node.attribute(Builtin).family == "unit_pos":
                moved = step is not None and node.attr == unit_pos(step)
                clones.mapping[node] = self._positions.get(node.attribute(Builtin)) or clones.index(
                    moved
                )
            else:
                clones.copy(node)
        return clones.new(value)

    def of(self, value: Node) -> Line:
        """The line of a value that has one. Values that differ by a constant share their base."""
        if not self.varies(value):
            return self._known.get(value) or self._known.setdefault(value, self._level(value))
        root, offset = value, 0
        while root.op in (ops.ADD, ops.SUB) and root.args[1].op is ops.CONST:
            term = numbers.wrap(i32 if root.type.size == 4 else i64, root.args[1].integer)
            if abs(term) >= _STEEPEST:
                break
            root, offset = root.args[0], offset + (term if root.op is ops.ADD else -term)
        if root not in self._known:
            self._known[root] = self._fit(root)
        low, high = self._offsets.get(root, (offset, offset))
        self._offsets[root] = min(low, offset), max(high, offset)
        return self._known[root]._replace(offset=offset)

    def is_exact(self) -> Node:
        """Whether the lines given so far are right, as none of their values wraps around."""
        b, checks = self.b, []
        for root, (least, greatest) in self._offsets.items():
            low, high = numbers.limits(root.type)
            low, high = max(low, -_LARGEST), min(high, _LARGEST)
            line = self._known[root]
            ends = (
                self.lowest(line._replace(offset=least)),
                self.highest(line._replace(offset=greatest)),
            )
            checks += [
                b.apply(op, e, limit) for e in ends for op, limit in ((ops.GE, low), (ops.LE, high))
            ]
        return b.all(*checks)

    def _level(self, value: Node) -> Line:
        b, bound = self.b, self.at(value)
        # Clamped, a bound still compares as it did with anything that is on a line.
        if bound.type.size == 8:
            bound = b.apply(ops.MIN, bound, 2 * _LARGEST)
            bound = bound if bound.type is u64 else b.apply(ops.MAX, bound, -2 * _LARGEST)
        return Line(b.cast(bound, i64), (const(i64, 0),) * len(self.axes))

    def _fit(self, value: Node) -> Line:
        b, origin = self.b, self.at(value)
        slopes = [
            const(i64, slope)
            if isinstance(slope, int)
            else b.cast(b.cast(b.sub(self.at(value, axis), origin), i32), i64)
            for axis, slope in zip(self.axes, self._slopes_of(value), strict=True)
        ]
        return Line(b.cast(origin, i64), tuple(slopes))

    def _extreme(self, line: Line, op: Op) -> Node:
        b, result = self.b, self.b.add(line.base, line.offset)
        for axis, slope in zip(self.axes, line.slopes, strict=True):
            result = b.add(result, b.apply(op, b.mul(slope, b.target.cube_dim[axis] - 1), 0))
        return result

    def lowest(self, line: Line) -> Node:
        return self._extreme(line, ops.MIN)

    def highest(self, line: Line) -> Node:
        return self._extreme(line, ops.MAX)

    def excess(self, left: Node, right: Node, margin: int = 0) -> Line:
        """The line of `left - right - margin`."""
        b, high, low = self.b, self.of(left), self.of(right)
        pair = (high.base, high.slopes, low.base, low.slopes)
        if pair not in self._gaps:
            slopes = tuple(map(b.sub, high.slopes, low.slopes))
            self._gaps[pair] = Line(b.sub(high.base, low.base), slopes)
        return self._gaps[pair]._replace(offset=high.offset - low.offset - margin)

    def inequalities(self, test: Node, outcome: bool) -> Sequence[Line]:
        """Lines that are all non-negative just where a linear test has an outcome, if any are."""
        op, (left, right) = test.op if outcome else OPPOSITE.get(test.op), test.args
        match op:
            case ops.IN_RANGE:
                return self.of(left), self.excess(right, left, 1)
            case ops.LT | ops.LE:
                return (self.excess(right, left, int(op is ops.LT)),)
            case ops.GT | ops.GE:
                return (self.excess(left, right, int(op is ops.GT)),)
            case ops.EQ:
                return self.excess(left, right), self.excess(right, left)
        return ()
