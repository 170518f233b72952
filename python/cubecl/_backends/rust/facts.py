"""What is known about integers at each place in a kernel, given the conditions that lead there.

Under `if i < len(x) - 1`, with `i = ABSOLUTE_POS`, it is known that `i + 1` neither wraps nor
reaches `len(x)`. Each such proof saves the text an index check, a cast or a helper.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from cubecl._backends.rust.ops import POSITION, Named
from cubecl._compiler.ir import numbers, ops
from cubecl._compiler.ir.attributes import OfBuffer
from cubecl._compiler.ir.builder import OPPOSITE
from cubecl._compiler.ir.nodes import Block, Effect, Node, Program
from cubecl._compiler.passes.jumps import own_jumps
from cubecl._compiler.passes.ranges import WIDEST_PLANE, Bounds, Ranges
from cubecl.types import i64, u32

# For `a OP b` to hold: whether its operands swap, and the least that `b - a` then is.
_ORDERS = {ops.LT: (False, 1), ops.LE: (False, 0), ops.GT: (True, 1), ops.GE: (True, 0)}
# Conditions are taken apart this deeply.
_DEPTH = 8


def never_ends(block: Block) -> bool:
    """Whether control cannot reach the end of a block."""
    if not block:
        return False
    last = block[-1]
    if last.op is ops.LOOP:
        return not any(own_jumps(last.blocks[0], ops.BREAK))
    return all(map(never_ends, last.blocks)) if last.op is ops.IF else last.op.effect is Effect.JUMP


class Facts(Ranges):
    """Bounds that conditions narrow, and the order of pairs of values."""

    def __init__(self, program: Program) -> None:
        super().__init__(program.target)
        self._buffers = program.buffers
        self.truths: dict[Node, bool] = {}
        self._sums: dict[Node, tuple[Node, int]] = {}  # Values that are another plus a constant.
        self._gaps: dict[tuple[Node, Node], int] = {}  # For (a, b), the least that b - a is.
        self._undo: list[tuple[dict[Any, Any], object, object]] = []

    @contextmanager
    def scope(self) -> Iterator[None]:
        """Forget afterwards what is assumed meanwhile."""
        mark = len(self._undo)
        yield
        while len(self._undo) > mark:
            table, key, before = self._undo.pop()
            if before is None:
                del table[key]
            else:
                table[key] = before

    def enter(self, construct: Node, position: int) -> None:
        """Assume what holds in a block of a branch or a loop."""
        if construct.op is ops.IF:
            self._assume(construct.args[0], position == 0, _DEPTH)
        elif construct.op is ops.FOR:
            start, stop, step = construct.args
            if self[step][0] >= 0:
                self._order(start, construct, 0)
                self._order(construct, stop, 1)
            elif self[step][1] <= 0:
                self._order(construct, start, 0)
                self._order(stop, construct, 1)

    def leave(self, construct: Node) -> None:
        """Assume what holds after a branch that only one way leads out of."""
        if construct.op is ops.IF:
            for position, block in enumerate(construct.blocks):
                if never_ends(block):
                    self.enter(construct, 1 - position)

    def learn(self, node: Node) -> bool:
        is_exact = super().learn(node)
        if is_exact and node.op in (ops.ADD, ops.SUB):
            left, right = node.args
            if node.op is ops.ADD and left.op is ops.CONST:
                left, right = right, left
            if right.op is ops.CONST:
                base, constant = self._sum(left)
                self._sums[node] = base, constant + right.integer * (1 - 2 * (node.op is ops.SUB))
        if node.op in (ops.MIN, ops.MAX) and node.result in numbers.INTEGERS:
            for arg in node.args:
                self._order(*((node, arg) if node.op is ops.MIN else (arg, node)), 0, depth=0)
        elif is_exact and node.op is ops.FLOOR_MOD:
            self._order(node, node.args[1], 1)
        return is_exact

    def decide(self, node: Node) -> bool | None:
        if (outcome := super().decide(node)) is not None:
            return outcome
        if node.op is ops.IN_RANGE:
            return True if self[node.args[0]][0] >= 0 and self._gap(*node.args) >= 1 else None
        if node.op in _ORDERS and node.args[0].result in numbers.INTEGERS:
            is_swapped, gap = _ORDERS[node.op]
            low, high = node.args[::-1] if is_swapped else node.args
            if self._gap(low, high) >= gap:
                return True
            if self._gap(high, low) > -gap:
                return False
        return None

    def choose(self, node: Node) -> Node | None:
        if node.op in (ops.MIN, ops.MAX) and node.result in numbers.INTEGERS:
            for low, high in (node.args, node.args[::-1]):
                if self._gap(low, high) >= 0:
                    return low if node.op is ops.MIN else high
        return None

    def _unwrapped(self, node: Node) -> Bounds | None:
        if node.op is POSITION:
            return self._position(node.attribute(Named).name)
        if node.op is ops.RANK:
            buffer = self._buffers[node.attribute(OfBuffer).position]
            return buffer.min_rank, numbers.limits(node.type)[1]
        if node.op is ops.FOR and all(arg.op is ops.CONST for arg in node.args[::2]):
            start, step = node.args[0].integer, node.args[2].integer
            last = self[node.args[1]][1] - 1
            if step > 0:
                return start, last - (last - start) % step
        if node.op is ops.SUB:
            left, right = node.args
            return self._gap(right, left), -self._gap(left, right)
        if node.op in (ops.FLOOR_DIV, ops.SHIFT_RIGHT) and min(self[a][0] for a in node.args) >= 0:
            return super()._unwrapped(node) or (0, self[node.args[0]][1])
        return super()._unwrapped(node)

    def _position(self, name: str) -> Bounds:
        """A launch's units are no more than the address type can count."""
        target, (family, _, axis) = self._target, name.rpartition("_")
        most = numbers.limits(target.index_type)[1]
        cubes = most // target.units
        if axis in ("X", "Y", "Z"):
            name, cubes = family, min(cubes, numbers.limits(u32)[1])
        units = target.cube_dim["XYZ".index(axis)] if name == family else target.units
        return {
            "UNIT_POS": (0, units - 1),
            "CUBE_POS": (0, cubes - 1),
            "CUBE_COUNT": (1, cubes),
            "ABSOLUTE_POS": (0, cubes * units - 1),
            "PLANE_DIM": (1, WIDEST_PLANE),
            "PLANE_POS": (0, units - 1),
            "UNIT_POS_PLANE": (0, WIDEST_PLANE - 1),
        }[name]

    def _sum(self, node: Node) -> tuple[Node, int]:
        return self._sums.get(node, (node, 0))

    def _gap(self, low: Node, high: Node) -> int:
        """The least that `high - low` is, with no wrapping."""
        (a, after_a), (b, after_b) = self._sum(low), self._sum(high)
        by_bounds = self[high][0] - self[low][1]
        known = 0 if a is b else self._gaps.get((a, b))
        return by_bounds if known is None else max(by_bounds, known + after_b - after_a)

    def _set(self, table: dict[Any, Any], key: object, value: object) -> None:
        self._undo.append((table, key, table.get(key)))
        table[key] = value

    def _assume(self, condition: Node, holds: bool, depth: int) -> None:
        if condition.op is ops.CONST or not depth:
            return
        self._set(self.truths, condition, holds)
        op, args = condition.op, condition.args
        if op is ops.NOT:
            self._assume(args[0], not holds, depth - 1)
        elif op is (ops.AND if holds else ops.OR):
            for arg in args:
                self._assume(arg, holds, depth - 1)
        elif op in OPPOSITE and args[0].result in numbers.INTEGERS:
            self._compare(op if holds else OPPOSITE[op], *args)

    def _compare(self, op: object, left: Node, right: Node) -> None:
        for low, high in ((left, right), (right, left)):
            if op is ops.EQ or (op is ops.NE and self._gap(low, high) == 0):
                self._order(low, high, int(op is ops.NE))
        for order, (is_swapped, gap) in _ORDERS.items():
            if op is order:
                self._order(*((right, left) if is_swapped else (left, right)), gap)

    def _order(self, low: Node, high: Node, gap: int, depth: int = _DEPTH) -> None:
        """Assume that `high - low` is at least `gap`."""
        (a, after_a), (b, after_b) = self._sum(low), self._sum(high)
        between = gap + after_a - after_b
        self._set(self._gaps, (a, b), max(between, self._gaps.get((a, b), between)))
        for lesser, greater, least in ((low, high, gap), (a, b, between)):
            (w, x), (y, z) = self[lesser], self[greater]
            self._narrow(lesser, (w, min(x, z - least)))
            self._narrow(greater, (max(y, w + least), z))
        for arg in high.args if depth and high.op is ops.MIN else ():
            self._order(low, arg, gap, depth - 1)
        for arg in low.args if depth and low.op is ops.MAX else ():
            self._order(arg, high, gap, depth - 1)

    def _narrow(self, node: Node, bounds: Bounds) -> None:
        if node.op is not ops.CONST and bounds[0] <= bounds[1]:  # Else the code never runs.
            self._set(self._bounds, node, bounds)


class Proofs:
    """The bounds of each integer where it is made, and of each node's operands where it stands."""

    def __init__(self, program: Program) -> None:
        self._facts = Facts(program)
        self.results: dict[Node, Bounds] = {}
        self.operands: dict[Node, list[Bounds]] = {}
        self._visit(program.body)

    def _bounds(self, node: Node) -> Bounds:
        is_integer = node.result in numbers.INTEGERS
        return self._facts[node] if is_integer else numbers.limits(i64)

    def _visit(self, block: Block) -> None:
        facts = self._facts
        for node in block:
            facts.learn(node)
            self.results[node] = self._bounds(node)
            self.operands[node] = list(map(self._bounds, node.args))
            for position, inner in enumerate(node.blocks):
                with facts.scope():
                    facts.enter(node, position)
                    self._visit(inner)
            facts.leave(node)
