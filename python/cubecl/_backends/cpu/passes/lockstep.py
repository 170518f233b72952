"""Cuts a program into `units` blocks at the points where units wait for each other.

    n = len(x)                          n = len(x)
    s[UNIT_POS] = x[n - 1]              last = x[n - 1]
    sync_cube()                         units: s[UNIT_POS] = last
    y[UNIT_POS] = s[0]                  units: y[UNIT_POS] = s[0]

What is uniform is computed once, between the blocks. A branch that only some units take, and that
has a cut in it, becomes a condition on the blocks inside it. So every unit passes every cut, and a
barrier that only some reach cannot hang.
"""

from cubecl._backends.cpu import ops as cpu
from cubecl._backends.cpu.passes.combining import identity
from cubecl._backends.cpu.passes.gangs import slot_pitch
from cubecl._backends.cpu.passes.scratch import Scratch
from cubecl._backends.cpu.passes.spills import carry
from cubecl._backends.cpu.passes.uniformity import cube_divergence, is_cut
from cubecl._compiler.ir import ops
from cubecl._compiler.ir.attributes import Atomic
from cubecl._compiler.ir.builder import FALSE, TRUE, Builder
from cubecl._compiler.ir.nodes import Block, Node, Program, containing, walk
from cubecl._compiler.passes.jumps import own_jumps
from cubecl.types import bool_


def cut_at_barriers(program: Program) -> None:
    if program.runs_in_order:
        return
    cutter = _Cutter(program)
    cutter.cut(program.body, TRUE)
    program.body = cutter.block

    target = program.target
    (_, height, depth), pitch, lanes = target.cube_dim, slot_pitch(target), target.lanes

    def slot(b: Builder) -> Node:
        x, y, z = (b.builtin("unit_pos", axis) for axis in range(3))
        return b.add(b.mul(b.add(b.mul(z, height), y), pitch), x)

    homes = [node for node in walk(program.body) if node.op is cpu.UNITS]
    carry(target, homes, slot, -(-pitch * height * depth // lanes) * lanes, lanes)


class _Cutter(Builder):
    def __init__(self, program: Program) -> None:
        super().__init__(program.target)
        self.varying = cube_divergence(program).varying
        self.has_cut = containing(program.body, is_cut)
        self.shared_variables: set[Node] = set()

    def cut(self, block: Block, takes_part: Node) -> None:
        """Move a block's nodes to the cursor, for the units in which `takes_part` holds."""
        pending: Block = []
        for node in block:
            self.location = node.location
            if self._is_collective(node):
                self._for_units(pending, takes_part)
                self._collective(node, takes_part)
            elif node.blocks or node in self.varying or node.op is ops.SET:
                pending.append(node)
            else:
                # Nothing pending can change a uniform value, so this may go first.
                self.block.append(node)
                if node.op is ops.VAR:
                    self.shared_variables.add(node)
        self._for_units(pending, takes_part)

    def _is_collective(self, node: Node) -> bool:
        return (
            node in self.has_cut
            or any(own_jumps([node], ops.BREAK))
            or any(n.op is ops.SET and n.args[0] in self.shared_variables for n in walk([node]))
        )

    def _for_units(self, nodes: Block, takes_part: Node) -> None:
        """Emit a `units` block, and empty `nodes`."""
        if not nodes:
            return
        with self.nested(cpu.UNITS):
            if takes_part is not TRUE:
                self.emit(ops.IF, (takes_part,), blocks=(list(nodes), []))
            else:
                self.block += nodes
        nodes.clear()

    def _collective(self, node: Node, takes_part: Node) -> None:
        if node.op is cpu.CUBE_MIN:
            self._least(node, takes_part)
        elif node.op is ops.IF and node.args[0] in self.varying:
            self._divergent_branch(node, takes_part)
        elif node.op is not ops.SYNC_CUBE:
            sources, node.blocks = node.blocks, tuple([] for _ in node.blocks)
            self.block.append(node)
            for source, block in zip(sources, node.blocks, strict=True):
                with self.inside(block):
                    self.cut(source, takes_part)

    def _least(self, node: Node, takes_part: Node) -> None:
        least = Scratch("least", node.type, 1)
        self.store(least, 0, identity(ops.MIN, node.type))
        with self.inside([]) as update:
            self.emit(
                ops.ATOMIC, (self.offset(0), TRUE, *node.args), node.type, Atomic(least, "min")
            )
        self._for_units(update, takes_part)
        # Its users refer to this very node, so it becomes the load.
        load = self.load(least, 0)
        node.op, node.args, node.attr = load.op, load.args, load.attr
        self.block[-1] = node

    def _divergent_branch(self, node: Node, takes_part: Node) -> None:
        then, otherwise = node.blocks
        ends_loop = bool(otherwise) and otherwise[0].op is ops.BREAK
        sides = [(then, True), ([] if ends_loop else otherwise, False)]
        # Units that skip a barrier have finished what they do by the time that others pass it.
        sides.sort(key=lambda side: not self.has_cut.isdisjoint(side[0]))
        for source, outcome in sides:
            with self.nested(cpu.UNITS):
                is_chosen = node.args[0] if outcome else self.apply(ops.NOT, node.args[0])
                inner = self.all(takes_part, is_chosen)
            if not any(map(self._is_collective, source)) and not (ends_loop and outcome):
                self._for_units(list(source), inner)
                continue
            # Uniform code in the branch must not run if no unit takes it.
            is_taken = Scratch("is_taken", bool_, 1)
            self.store(is_taken, 0, FALSE)
            with self.inside([]) as update:
                self.store(is_taken, 0, TRUE)
            self._for_units(update, inner)
            with self.when(self.load(is_taken, 0)) as untaken:
                self.cut(source, inner)
            if ends_loop and outcome:
                untaken += otherwise
