"""Cuts a program into `units` blocks at the points where units wait for each other.

What is uniform is computed once, between the blocks. A branch that only some units take, and that
has such a point in it, becomes a mask on the blocks inside it. So every unit passes every cut, and
a barrier that only some reach cannot hang.
"""

from cubecl._backends.cpu import ops as cpu_ops
from cubecl._backends.cpu.passes.loops import LOCKSTEP
from cubecl._backends.cpu.passes.slopes import Slope, conjuncts, inner_axis, is_equality, slope_of
from cubecl._backends.cpu.passes.spills import carry_across_blocks
from cubecl._backends.cpu.passes.uniformity import Uniformity
from cubecl._compiler.ir import numbers, ops
from cubecl._compiler.ir.builder import FALSE, TRUE, Builder, const
from cubecl._compiler.ir.nodes import Block, Effect, Node, Program, containing, walk
from cubecl._compiler.passes.jumps import own_jumps

# The conditions, with their outcomes, under which a unit takes part.
Mask = tuple[tuple[Node, bool], ...]
_BARRIERS = (ops.SYNC_CUBE, ops.SYNC_PLANE)


def run_in_lockstep(program: Program) -> None:
    cutter = _Cutter(program)
    cutter.cut(program.body, ())
    program.body = cutter.block
    carry_across_blocks(program)


class _Cutter(Builder):
    def __init__(self, program: Program) -> None:
        super().__init__(program.target)
        nodes = list(walk(program.body))
        serial = {node for node in nodes if node.op in ops.LOOPS and node.attr is not LOCKSTEP}
        self.varying = Uniformity(program, serial).varying
        self.may_cut_freely = self.target.optimize and not program.may_spin
        self.has_barrier = containing(program.body, lambda node: node.op in _BARRIERS)
        self.has_cut = containing(
            program.body, lambda node: node.op.effect is Effect.SYNC or node.attr is LOCKSTEP
        )
        self.shared_variables: set[Node] = set()
        self.slopes: dict[Node, Slope] = {}
        axis = inner_axis(self.target)
        for node in nodes:
            if node in self.varying:
                self.slopes[node] = slope_of(node, axis, self.slopes)

    def cut(self, block: Block, mask: Mask) -> None:
        """Move a block's nodes to the cursor."""
        pending: Block = []
        for node in block:
            op = node.op
            if self._is_collective(node):
                self._for_units(pending, mask)
                self._collective(node, mask)
            elif op is ops.IF and self._selects_units(node):
                self._for_units(pending, mask)
                self._for_units([node], mask)
            elif node.blocks or node in self.varying or op is ops.SET:
                pending.append(node)
            else:
                # Nothing pending can change a uniform value, so this may go first.
                self.block.append(node)
                if op is ops.VAR:
                    self.shared_variables.add(node)
        self._for_units(pending, mask)

    def _is_collective(self, node: Node) -> bool:
        return (
            node in self.has_cut
            or any(own_jumps([node], ops.BREAK))
            or any(n.op is ops.SET and n.args[0] in self.shared_variables for n in walk([node]))
        )

    def _selects_units(self, node: Node) -> bool:
        """Whether a branch is for a run of units, and better off as a shorter loop of its own."""
        then, otherwise = node.blocks
        parts = [
            (part, outcome)
            for part, outcome in conjuncts(node.args[0])
            if any(isinstance(s := self.slopes.get(arg), int) and s != 0 for arg in part.args)
        ]
        if not self.may_cut_freely or otherwise or not parts:
            return False
        nodes = set(walk(then))
        has_results = any(n.op is ops.SET and n.args[0] not in nodes for n in nodes)
        return not has_results or any(is_equality(*part) for part in parts)

    def _for_units(self, nodes: Block, mask: Mask) -> None:
        """Emit a `units` block, and empty `nodes`."""
        if not nodes:
            return
        with self.nested(cpu_ops.UNITS):
            if mask:
                parts = [c if outcome else self.apply(ops.NOT, c) for c, outcome in mask]
                self.emit(ops.IF, (self.all(*parts),), blocks=(list(nodes), []))
            else:
                self.block += nodes
        nodes.clear()

    def _collective(self, node: Node, mask: Mask) -> None:
        if node.op is cpu_ops.ONCE:
            self.block += node.blocks[0]
        elif node.op is cpu_ops.CUBE_MIN:
            self._least(node, mask)
        elif node.op is ops.IF and node.args[0] in self.varying:
            self._masked_branch(node, mask)
        elif node.op not in _BARRIERS:
            sources, node.blocks = node.blocks, tuple([] for _ in node.blocks)
            self.block.append(node)
            for source, block in zip(sources, node.blocks, strict=True):
                with self.inside(block):
                    self.cut(source, mask)

    def _least(self, node: Node, mask: Mask) -> None:
        least = self.var(const(node.type, numbers.limits(node.type)[1]), "least")
        with self.inside([]) as update:
            self.set(least, self.apply(ops.MIN, self.get(least), node.args[0]))
        self._for_units(update, mask)
        node.op, node.args = ops.GET, (least,)
        self.block.append(node)

    def _masked_branch(self, node: Node, mask: Mask) -> None:
        then, otherwise = node.blocks
        ends_loop = bool(otherwise) and otherwise[0].op is ops.BREAK
        sides = [(then, True), ([] if ends_loop else otherwise, False)]
        # Units that skip a barrier have finished what they do by the time that others pass it.
        sides.sort(key=lambda side: not self.has_barrier.isdisjoint(side[0]))
        for source, outcome in sides:
            inner = (*mask, (node.args[0], outcome))
            if not any(map(self._is_collective, source)) and not (ends_loop and outcome):
                self._for_units(list(source), inner)
                continue
            # Uniform code in the branch must not run if no unit takes it.
            is_taken = self.var(FALSE, "is_taken")
            self._for_units([Node(ops.SET, (is_taken, TRUE))], inner)
            with self.when(self.get(is_taken)) as untaken:
                self.cut(source, inner)
            if ends_loop and outcome:
                untaken += otherwise
