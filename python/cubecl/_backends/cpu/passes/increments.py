"""Keeps what is added to an index apart from its first value, so that it stays affine.

    at = var UNIT_POS                   added = var 0
    loop:                               loop:
        load x[get at]                      load x[UNIT_POS + get added]
        set at, get at + step               set added, get added + step

`at` differs between units, and a variable that does has no known pattern. `added` is uniform
wherever the units add the same step together.
"""

from cubecl._compiler.ir import ops
from cubecl._compiler.ir.builder import const
from cubecl._compiler.ir.nodes import Node, Program, walk
from cubecl._compiler.ir.rewriter import Rewriter
from cubecl.types import i32, i64, u32, u64


def separate_increments(program: Program) -> None:
    nodes = list(walk(program.body))
    indices = {
        node
        for node in nodes
        if node.op is ops.VAR and node.type in (i32, i64, u32, u64)
        if node.args and node.args[0].op is not ops.CONST
    }
    indices -= {node.args[0] for node in nodes if node.op is ops.SET and not _increment(node)}
    if indices:
        program.body = _Separator(program, indices).rewritten(program.body)


def _increment(assignment: Node) -> tuple[Node, Node] | None:
    """If a `set` adds to its variable or subtracts from it: the `get`, and the other operand."""
    variable, value = assignment.args
    orders = {ops.ADD: (value.args, value.args[::-1]), ops.SUB: (value.args,)}.get(value.op, ())
    return next(((x, y) for x, y in orders if x.op is ops.GET and x.args[0] is variable), None)


class _Separator(Rewriter):
    def __init__(self, program: Program, indices: set[Node]) -> None:
        super().__init__(program.target)
        self.indices = indices
        self.added: dict[Node, Node] = {}  # For each `get` of an index, what had been added.

    def rewrite(self, node: Node) -> Node | None:
        if node in self.indices:
            return self.var(const(node.type, 0), "added")
        if node.op not in (ops.GET, ops.SET) or (index := node.args[0]) not in self.indices:
            return self.copy(node)
        if node.op is ops.GET:
            self.added[node] = self.get(self.new(index))
            first = self.new(index.args[0])
            return self.emit(ops.ADD, (first, self.added[node]), node.type, name=node.name)
        found = _increment(node)
        assert found
        self.set(
            self.new(index), self.apply(node.args[1].op, self.added[found[0]], self.new(found[1]))
        )
        return None
