"""Runs a kernel unit by unit: each goes on alone until it has to wait, and is resumed later.

The program becomes numbered segments, in its own order, and a unit remembers at which it resumes:

    a()                      loop:
    sync_cube()                  turn = the least `resumes_at` of all units
    b()                          if turn == 2: break
                                 for each unit whose `resumes_at` is `turn`:
                                     if turn == 0: a(); resumes_at = 1
                                     if turn == 1: b(); resumes_at = 2

The units that are furthest behind go first. So those that parted at a branch meet again after it,
and a barrier that only some units reach cannot hang.
"""

from cubecl._backends.cpu import ops as cpu
from cubecl._backends.cpu.passes.scratch import Scratch
from cubecl._backends.cpu.passes.spills import carry
from cubecl._backends.cpu.passes.while_loops import with_while_loops
from cubecl._compiler.ir import ops
from cubecl._compiler.ir.attributes import Constant
from cubecl._compiler.ir.builder import Builder, const
from cubecl._compiler.ir.nodes import Block, Effect, Node, Program, containing, walk
from cubecl._compiler.passes.jumps import own_jumps
from cubecl.types import i32

_WAITING = const(i32, -1)


def run_unit_by_unit(program: Program) -> None:
    if not program.runs_in_order:
        return
    b = Builder(program.target)
    if waiting := containing(program.body, _waits):
        body = with_while_loops(program.target, program.body, waiting)
        segments = _Segments(program, body)
        segments.schedule(b)
        carry(b.target, segments.branches, Builder.unit_pos, program.target.units, 1)
    else:
        b.emit(cpu.UNITS, blocks=(program.body,))
    program.body = b.block


def _waits(node: Node) -> bool:
    return node.op.effect is Effect.SYNC


class _Segments(Builder):
    """A label is a constant, which gets its number when its segment starts."""

    def __init__(self, program: Program, body: Block) -> None:
        super().__init__(program.target)
        self.waiting = containing(body, _waits)
        self.resumes_at = Scratch("resumes_at", i32, self.target.units)
        self.next = Node(ops.VAR, (), i32, name="segment")
        self.segments: list[tuple[Node, Block]] = []
        self.branches: list[Node] = []
        # What runs once for the cube, ahead of the units that resume at a label.
        self.once: list[tuple[Node, Block]] = []
        self.end = self.label()
        self.start(self.label())
        self.split(body, self.end)
        self.suspend(self.end)
        self.end.attr = Constant(len(self.segments))

    def label(self) -> Node:
        return const(i32, 0)

    def start(self, label: Node) -> None:
        label.attr = Constant(len(self.segments))
        self.block = []
        self.segments.append((label, self.block))

    def suspend(self, label: Node) -> None:
        self.store(self.resumes_at, self.unit_pos(), label)
        self.set(self.next, _WAITING)

    def split(self, block: Block, loop_exit: Node) -> None:
        for node in block:
            self.location = node.location
            if node not in self.waiting and not any(own_jumps([node], ops.BREAK)):
                self.block.append(node)
                continue
            after = self.label()
            if node.op is ops.BREAK:
                self.set(self.next, loop_exit)
            elif node.op is ops.IF:
                sides = self.label(), self.label()
                self.set(self.next, self.select(node.args[0], *sides))
                for side, inner in zip(sides, node.blocks, strict=True):
                    self.start(side)
                    self.split(inner, loop_exit)
                    self.set(self.next, after)
            elif node.op is ops.LOOP:
                self._loop(node.blocks[0], after)
            else:
                self.suspend(after)
                self.once += [(after, inner) for inner in node.blocks]
            self.start(after)

    def _loop(self, body: Block, after: Node) -> None:
        top = self.label()
        self.set(self.next, top)
        self.start(top)
        self.split(body, after)
        # A unit that skips a plane's meeting must not get to that of the next trip first.
        is_optional = any(
            node.blocks and node in self.waiting and not _waits(node) for node in body
        )
        if is_optional and any(_waits(n) and n.op is not ops.SYNC_CUBE for n in walk(body)):
            self.suspend(latch := self.label())
            self.start(latch)
        self.set(self.next, top)

    def schedule(self, b: Builder) -> None:
        """Emit the loop that resumes the units."""
        with b.count(0, self.target.units) as unit:
            b.store(self.resumes_at, unit, const(i32, 0))
        with b.nested(ops.LOOP):
            least = b.var(self.end, "turn")
            with b.count(0, self.target.units) as unit:
                b.set(least, b.apply(ops.MIN, b.get(least), b.load(self.resumes_at, unit)))
            turn = b.get(least)
            with b.when(b.apply(ops.EQ, turn, self.end)):
                b.emit(ops.BREAK)
            for label, block in self.once:
                b.emit(ops.IF, (b.apply(ops.EQ, turn, label),), blocks=(block, []))
            with (
                b.nested(cpu.UNITS),
                b.when(b.apply(ops.EQ, b.load(self.resumes_at, b.unit_pos()), turn)),
            ):
                self.next.args = (turn,)
                b.block.append(self.next)
                with b.nested(ops.LOOP):
                    for label, block in self.segments:
                        is_next = b.apply(ops.EQ, b.get(self.next), label)
                        self.branches.append(b.emit(ops.IF, (is_next,), blocks=(block, [])))
                    with b.when(b.apply(ops.EQ, b.get(self.next), _WAITING)):
                        b.emit(ops.BREAK)
