"""Divergence analysis: which values may differ between the units of a group that run in step.

The group is a cube, a plane or a gang. Only units that reach a node together are compared, so a
value can be uniform inside a branch that few of them take:

    total = 0                   varying: some units skip the assignment below
    if UNIT_POS < 4:
        step = n * 2            uniform
        total = step            a partial assignment
"""

from collections.abc import Callable, Set

from cubecl._compiler.ir import ops
from cubecl._compiler.ir.nodes import Block, Node

# Whether a value differs within the group, or None if it does just when an operand does.
Rule = Callable[[Node], bool | None]


class Divergence:
    """The analysis of a block. Values from outside it are uniform.

    - `varying`: the values and variables that may differ.
    - `divergent`: the loops whose trips not all units take together.
    - `partial`: each `set` that may leave out a unit which later reads the variable.

    Units run the loops in `apart` one after the other, so each needs its own copy of what they set.
    """

    def __init__(self, block: Block, rule: Rule, apart: Set[Node] = frozenset()) -> None:
        self.varying: set[Node] = set()
        self.divergent: set[Node] = set()
        self.partial: set[Node] = set()
        self._rule = rule
        self._apart = apart
        self._confined = _confined_variables(block)
        # The loops in which units may skip part of a trip, and come back for the next.
        self._skipping: set[Node] = set()
        # For each variable and each loop's body, the number of divergent constructs around it.
        self._depths: dict[Node, int] = {}
        found = -1
        while found != (count := len(self.varying) + len(self.divergent) + len(self._skipping)):
            found = count
            self._visit(block, 0, None)

    def _visit(self, block: Block, depth: int, loop: Node | None) -> None:
        varying = self.varying
        for node in block:
            op = node.op
            if op in ops.LOOPS:
                self._loop(node, depth)
            elif op in (ops.BREAK, ops.CONTINUE):
                if loop and depth > self._depths[loop]:
                    self.divergent.add(loop)
                    if op is ops.CONTINUE:
                        self._skipping.add(loop)
            elif op is ops.SET:
                self._set(node, depth)
            elif node.blocks:
                splits = not varying.isdisjoint(node.args)
                for inner in node.blocks:
                    self._visit(inner, depth + splits, loop)
            else:
                if op is ops.VAR:
                    self._depths[node] = depth
                differs = self._rule(node)
                if not varying.isdisjoint(node.args) if differs is None else differs:
                    varying.add(node)

    def _loop(self, node: Node, depth: int) -> None:
        if not self.varying.isdisjoint(node.args):
            self.divergent.add(node)
        # Units with other stops still agree on the counter, for as long as they run.
        if not self.varying.isdisjoint(node.args[::2]):
            self.varying.add(node)
        self._depths[node] = depth + (node in self.divergent or node in self._apart)
        self._visit(node.blocks[0], self._depths[node], node)

    def _set(self, node: Node, depth: int) -> None:
        variable, value = node.args
        # Units that have left a loop never read a variable that is confined to it.
        loop = self._confined.get(variable)
        is_confined = loop and loop not in self._skipping and loop not in self._apart
        if depth > self._depths.get(loop if loop and is_confined else variable, 0):
            self.partial.add(node)
        if value in self.varying or node in self.partial:
            self.varying.add(variable)


def _confined_variables(body: Block) -> dict[Node, Node]:
    """The variables that only one loop uses, once for each time that they are declared."""
    users: dict[Node, set[Node]] = {}
    # For each block on the way to the present node, its node that is on that way.
    path: list[Node] = []
    levels: dict[Node, int] = {}

    def visit(block: Block) -> None:
        for node in block:
            path.append(node)
            if node.op is ops.VAR:
                levels[node] = len(path) - 1
            elif node.op in (ops.GET, ops.SET) and node.args[0] in levels:
                around = path[levels[node.args[0]] :]
                outermost = next((n for n in around if n.op in ops.LOOPS), node)
                users.setdefault(node.args[0], set()).add(outermost)
            for inner in node.blocks:
                visit(inner)
            path.pop()

    visit(body)
    return {
        variable: user
        for variable, (user, *others) in users.items()
        if user.op in ops.LOOPS and not others
    }
