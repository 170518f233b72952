"""Decides which loops the units of a cube run in lockstep, and gives those one trip count.

A loop with a barrier in it has to. Another gains by it if neighbouring units touch neighbouring
memory: the loop over units then goes inside it, where it vectorizes. The rest are serial: each unit
runs them by itself.
"""

from cubecl._backends.cpu import ops as cpu_ops
from cubecl._backends.cpu.passes.slopes import (
    Slope,
    conjuncts,
    inner_axis,
    is_equality,
    is_last_stride,
    slope_of,
)
from cubecl._backends.cpu.passes.uniformity import Uniformity
from cubecl._compiler.ir import ops
from cubecl._compiler.ir.attributes import Schedule
from cubecl._compiler.ir.builder import FALSE, const
from cubecl._compiler.ir.nodes import Block, Effect, Node, Program, containing, walk
from cubecl._compiler.ir.rewriter import Rewriter
from cubecl._compiler.passes.jumps import JumpRemover, own_jumps
from cubecl._compiler.passes.ranges import Ranges


class Lockstep(Schedule):
    """Marks such a loop."""


LOCKSTEP = Lockstep()
_FEWEST_UNITS = 4  # In a row, for lockstep to pay.
_STEEPEST = 16  # Items between the accesses of neighbouring units that still count as near.


def plan_loops(program: Program) -> None:
    """Afterwards a marked loop is uniform, or has the form that `_Aligner.masked` gives it."""
    program.may_spin = _may_spin(program)
    plan = _Plan(program)
    program.body = _Aligner(program, plan).rewritten(program.body)


def _may_spin(program: Program) -> bool:
    """Whether a `while` loop uses what an atomic gives, as that of a lock does."""
    loops = [node for node in walk(program.body) if node.op is ops.LOOP]
    return any(arg.op is ops.ATOMIC for node in walk(loops) for arg in node.args)


class _Plan:
    def __init__(self, program: Program) -> None:
        self.program = program
        self.waiting = containing(program.body, lambda node: node.op.effect is Effect.SYNC)
        self.serial: set[Node] = set()
        # What a serial loop computes varies, which can make further loops serial.
        decided = -1
        while decided != len(self.serial):
            decided = len(self.serial)
            self.uniformity = Uniformity(program, self.serial)
            self.slopes: dict[Node, Slope] = {}
            for node in walk(program.body):
                self.slopes[node] = self._slope(node)
            target = program.target
            is_wide = target.cube_dim[inner_axis(target)] >= _FEWEST_UNITS
            self._decide(program.body, target.optimize and is_wide and not program.may_spin)

    def _slope(self, node: Node) -> Slope:
        slopes = [self.slopes.get(arg, 0) for arg in node.args]
        if node not in self.uniformity.varying or (node.op is ops.LOAD and slopes == [0, 0]):
            return 0
        if node.op is ops.FOR:
            return slopes[0] if slopes[2] == 0 else None
        if node.op is ops.MUL and is_last_stride(self.program, node.args[1]):
            return slopes[0]  # A guess, for the sake of the common layout.
        return slope_of(node, inner_axis(self.program.target), self.slopes)

    def _is_near(self, node: Node) -> bool:
        slope = self.slopes.get(node, 0)
        return isinstance(slope, int) and 0 < abs(slope) <= _STEEPEST

    def _decide(self, block: Block, is_optional_allowed: bool) -> None:
        varying = self.uniformity.varying
        for node in block:
            if node.op is ops.IF:
                for inner, outcome in zip(node.blocks, (True, False), strict=True):
                    parts = conjuncts(node.args[0], outcome)
                    is_one_unit = any(p in varying and is_equality(p, o) for p, o in parts)
                    self._decide(inner, is_optional_allowed and not is_one_unit)
            elif node.op in ops.LOOPS:
                if node not in self.waiting and not (is_optional_allowed and self._pays(node)):
                    self.serial.add(node)
                self._decide(node.blocks[0], is_optional_allowed and node not in self.serial)

    def _pays(self, loop: Node) -> bool:
        if loop in self.uniformity.divergent and not self.is_strided(loop):
            return False
        nodes = list(walk(loop.blocks[0]))
        offsets = [
            node.args[0]
            for node in nodes
            if node.op in (ops.LOAD, ops.STORE, ops.ATOMIC)
            and self.slopes.get(node.args[0], 0) != 0
        ]
        is_printing = any(node.op is ops.PRINT for node in nodes)
        return not is_printing and (not offsets or any(map(self._is_near, offsets)))

    def is_strided(self, loop: Node) -> bool:
        """Whether a loop is like `for j in range(UNIT_POS, n, CUBE_DIM)`."""
        if loop.op is not ops.FOR or not loop.type.is_signed:
            return False
        start, stop, step = loop.args
        return (
            self._is_near(start)
            and self.uniformity.varying.isdisjoint((stop, step))
            and (step.integer > 0 if step.op is ops.CONST else loop not in self.waiting)
            and not any(own_jumps(loop.blocks[0], ops.BREAK))
        )


class _Aligner(Rewriter):
    def __init__(self, program: Program, plan: _Plan) -> None:
        super().__init__(program.target)
        self.plan = plan
        self.ranges = Ranges(program.target)
        for node in walk(program.body):
            self.ranges.learn(node)

    def rewrite(self, node: Node) -> Node | None:
        if node.op is cpu_ops.ONCE:
            return self.append(node)
        if node.op not in ops.LOOPS or node in self.plan.serial:
            return self.copy(node)
        if node not in self.plan.uniformity.divergent:
            self.copy(node).attr = LOCKSTEP
        elif not self.plan.is_strided(node):
            self.masked(node)
        elif self.ranges[node.args[2]][0] > 0:
            self.strided(node)
        else:
            with self.when(self.apply(ops.GT, self.new(node.args[2]), 0)) as otherwise:
                self.strided(node)
            backwards = Rewriter(self.target, otherwise)
            backwards.mapping = self.mapping
            backwards.copy(node)
        return None

    def strided(self, loop: Node) -> None:
        """Count down a common limit, in place of counting up each unit's position.

        `start + k * step < stop` becomes `start < stop - k * step`, which cannot overflow.
        """
        start, stop, step = self.operands(loop)
        low, high = self.ranges[loop.args[0]]
        if high - low <= _STEEPEST * self.target.units:
            first = const(loop.type, low)
        else:
            first = self.emit(cpu_ops.CUBE_MIN, (start,), loop.type)
        with self.count(stop, first, self.apply(ops.NEG, step), "limit") as limit:
            limit.attr = LOCKSTEP
            distance = self.sub(stop, limit)
            with self.when(self.apply(ops.LT, start, limit)):
                self.mapping[loop] = self.emit(
                    ops.ADD, (start, distance), loop.type, name=loop.name
                )
                self.splice(loop.blocks[0])

    def masked(self, loop: Node) -> None:
        """Give a loop the form `loop: if done: break; else: body`, with no other `break`."""
        bounds = self.operands(loop)
        done = self.var(self.negate(self._is_before(*bounds)) if bounds else FALSE, "done")
        counter = self.var(bounds[0], loop.name) if bounds else None
        (trip,) = self.emit(ops.LOOP, attr=LOCKSTEP, blocks=([],)).blocks
        with self.inside(trip), self.when(self.negate(self.get(done))) as otherwise:
            otherwise.append(Node(ops.BREAK))
            if counter:
                _, stop, step = bounds
                current = self.mapping[loop] = self.get(counter)
                following = self.add(current, self.cast(step, current.type))
                has_not_wrapped = self._is_before(current, following, step)
                goes_on = self.all(has_not_wrapped, self._is_before(following, stop, step))
                self.set(counter, following)
            body = self.rewritten(loop.blocks[0])
            JumpRemover(self, body, set(own_jumps(body, ops.BREAK)), done).by_branching(body)
            if counter:
                self.set(done, self.apply(ops.OR, self.get(done), self.negate(goes_on)))

    def _is_before(self, value: Node, other: Node, step: Node) -> Node:
        upwards = self.all(self.apply(ops.GT, step, 0), self.apply(ops.LT, value, other))
        downwards = self.all(self.apply(ops.LT, step, 0), self.apply(ops.GT, value, other))
        return self.apply(ops.OR, upwards, downwards)
