"""Plane operations for a kernel that runs unit by unit, through an array with a slot for each.

    s = plane_reduce add v              once: fill slots with 0
                                        store slots[unit] = v
                                        once: give each slot the sum of its plane
                                        s = load slots[unit]

Each `once` waits for all units, like a barrier.
"""

from collections.abc import Callable

from cubecl._backends.cpu import ops as cpu_ops
from cubecl._backends.cpu.passes.combining import identity
from cubecl._backends.cpu.passes.scratch import Scratch, own_lane, plane_count
from cubecl._compiler.ir import ops
from cubecl._compiler.ir.attributes import Reduction, Scan
from cubecl._compiler.ir.builder import const
from cubecl._compiler.ir.nodes import Node, Op, Program
from cubecl._compiler.ir.rewriter import Rewriter
from cubecl._compiler.ir.target import PLANE_DIM
from cubecl.types import bool_, i32, u64


def lower_planes(program: Program) -> None:
    if program.runs_in_order:
        program.body = _Planes(program.target).rewritten(program.body)


class _Planes(Rewriter):
    def rewrite(self, node: Node) -> Node | None:
        args = self.operands(node)
        match node.op:
            case ops.PLANE_REDUCE:
                return self._reduce(node.attribute(Reduction).op, args[0])
            case ops.PLANE_SCAN:
                scan = node.attribute(Scan)
                return self._scan(args[0], scan.op, scan.is_inclusive)
            case ops.PLANE_VOTE:
                return self.cast(
                    self._reduce(node.attribute(Reduction).op, self.cast(args[0], i32)), bool_
                )
            case ops.PLANE_BALLOT:
                bit, lane = self.cast(args[0], u64), self.cast(own_lane(self), u64)
                return self._reduce(ops.OR, self.apply(ops.SHIFT_LEFT, bit, lane))
            case ops.PLANE_ELECT:
                return self.apply(ops.EQ, self._reduce(ops.MIN, own_lane(self)), own_lane(self))
            case ops.PLANE_SHUFFLE:
                slots = self._exchange(args[0], const(node.type, 0), None)
                first = self.sub(self.unit_pos(), own_lane(self))
                return self.load(slots, self.add(first, self.cast(args[1], first.type)))
        return self.copy(node)

    def _exchange(
        self, value: Node, absent: Node, combine: Callable[[Scratch, Node], None] | None
    ) -> Scratch:
        """Collect the units' values, and have `combine` work on each plane from its first slot."""
        slots = Scratch("plane", value.type, plane_count(self.target) * PLANE_DIM)
        with self.nested(cpu_ops.ONCE), self.count(self.offset(0), slots.length) as slot:
            self.store(slots, slot, absent)
        self.store(slots, self.unit_pos(), value)
        with self.nested(cpu_ops.ONCE):
            if combine:
                with self.count(self.offset(0), slots.length, PLANE_DIM, "first") as first:
                    combine(slots, first)
        return slots

    def _reduce(self, op: Op, value: Node) -> Node:
        def combine(slots: Scratch, first: Node) -> None:
            for half in (PLANE_DIM >> shift for shift in range(1, PLANE_DIM.bit_length())):
                with self.count(self.offset(0), half, name="lane") as lane:
                    at = self.add(first, lane)
                    pair = self.load(slots, at), self.load(slots, self.add(at, half))
                    self.store(slots, at, self.apply(op, *pair))
            result = self.load(slots, first)
            with self.count(self.offset(0), PLANE_DIM, name="lane") as lane:
                self.store(slots, self.add(first, lane), result)

        return self.load(self._exchange(value, identity(op, value.type), combine), self.unit_pos())

    def _scan(self, value: Node, op: Op, is_inclusive: bool) -> Node:
        absent = identity(op, value.type)

        def combine(slots: Scratch, first: Node) -> None:
            total = self.var(const(value.type, 0) if op is ops.ADD else absent, "total")
            with self.count(self.offset(0), PLANE_DIM, name="lane") as lane:
                at, before = self.add(first, lane), self.get(total)
                after = self.apply(op, before, self.load(slots, at))
                self.store(slots, at, after if is_inclusive else before)
                self.set(total, after)

        return self.load(self._exchange(value, absent, combine), self.unit_pos())
