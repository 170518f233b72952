"""Which values may differ between the units that compute them."""

from collections.abc import Set

from cubecl._backends.cpu import ops as cpu_ops
from cubecl._compiler.ir import ops
from cubecl._compiler.ir.attributes import Builtin
from cubecl._compiler.ir.nodes import Block, Effect, Node, Program


class Uniformity:
    """`varying` has such values and variables, and `divergent` the loops that units leave apart.

    Each unit runs a `serial` loop on its own, so what that writes is the unit's own as well.

    If units `may_spin`, each must get from a lock to its release before the next one runs. Nothing
    but a barrier may then cut the program, so no variable counts as uniform.
    """

    def __init__(self, program: Program, serial: Set[Node]) -> None:
        self.varying: set[Node] = set()
        self.divergent: set[Node] = set()
        self._may_spin = program.may_spin
        self._serial = serial
        self._may_overlap = program.target.may_overlap
        # For variables and loops, the number of divergent constructs around them.
        self._depths: dict[Node, int] = {}
        found = -1
        while found != len(self.varying) + len(self.divergent):
            found = len(self.varying) + len(self.divergent)
            self._visit(program.body, 0, None)

    def _visit(self, block: Block, depth: int, loop: Node | None) -> None:
        varying = self.varying
        for node in block:
            op = node.op
            if op in ops.LOOPS:
                self._loop(node, depth)
            elif op is ops.IF:
                for inner in node.blocks:
                    self._visit(inner, depth + (node.args[0] in varying), loop)
            elif op is ops.BREAK:
                if loop and depth > self._depths[loop]:
                    self.divergent.add(loop)
            elif op is ops.SET:
                variable, value = node.args
                if value in varying or depth > self._depths[variable]:
                    varying.add(variable)
            elif op is not cpu_ops.CUBE_MIN:
                if op is ops.VAR:
                    self._depths[node] = depth
                if not varying.isdisjoint(node.args) or self._is_units_own(node):
                    varying.add(node)

    def _loop(self, node: Node, depth: int) -> None:
        if not self.varying.isdisjoint(node.args):
            self.divergent.add(node)
        if node.op is ops.FOR and node in self.divergent:
            self.varying.add(node)
        self._depths[node] = depth + (node in self.divergent or node in self._serial)
        self._visit(node.blocks[0], self._depths[node], node)

    def _is_units_own(self, node: Node) -> bool:
        if node.op is ops.BUILTIN:
            return node.attribute(Builtin).family == "unit_pos"
        if node.op is ops.VAR:
            return self._may_spin
        if node.op is ops.LOAD:
            # A unit sees its own stores at once, and those of the others only after a barrier.
            memory = node.memory
            return bool(memory.written or (memory.space == "global" and self._may_overlap))
        return node.op.effect not in (Effect.PURE, Effect.READ)
