"""Gets values from one `units` block to a later one."""

from collections import defaultdict

from cubecl._backends.cpu import ops as cpu_ops
from cubecl._backends.cpu.passes.scratch import Scratch
from cubecl._compiler.ir import numbers, ops
from cubecl._compiler.ir.attributes import Access
from cubecl._compiler.ir.builder import Builder
from cubecl._compiler.ir.nodes import Block, Effect, Memory, Node, Program, containing, walk
from cubecl._compiler.ir.rewriter import Rewriter
from cubecl.types import ScalarType, bool_, i32

_CHEAP = 48  # Operations that are repeated, sooner than their result is stored.
_COSTLY = (ops.FLOOR_DIV, ops.FLOOR_MOD, ops.POWER)


def carry_across_blocks(program: Program) -> None:
    """Recompute what is cheap, and keep the rest in arrays with a slot for each unit.

    Recomputing is also what lets a later block see that an index follows from the unit's position.
    """
    carried = _Carried(program)
    for units in carried.blocks:
        units.blocks = (_Block(program, carried, units).build(),)


class _Carried:
    def __init__(self, program: Program) -> None:
        self.blocks = [node for node in walk(program.body) if node.op is cpu_ops.UNITS]
        self.home: dict[Node, Node] = {}
        self.costs: dict[Node, int] = {}  # Of the values that can be recomputed.
        self.arrays: dict[Node | Memory, Scratch] = {}
        users: defaultdict[Memory, set[Node]] = defaultdict(set)
        count = program.target.units
        for units in self.blocks:
            for node in walk(units.blocks[0]):
                self.home[node] = units
                self._price(node)
                for arg in node.args:
                    is_foreign = self.home.get(arg, units) is not units
                    if is_foreign and arg not in self.costs and arg not in self.arrays:
                        self.arrays[arg] = Scratch(arg.name or "kept", _slot_type(arg.type), count)
                if (
                    isinstance(node.attr, Access)
                    and type(node.memory) is Memory
                    and node.memory.space == "local"
                ):
                    users[node.memory].add(units)
        # A local array that one block uses in one go can serve all units in turn.
        in_loops = {
            node
            for loop in containing(program.body, lambda node: node.op is cpu_ops.UNITS)
            if loop.op in ops.LOOPS
            for node in walk([loop])
        }
        for memory, blocks in users.items():
            if len(blocks) > 1 or not in_loops.isdisjoint(blocks):
                self.arrays[memory] = Scratch(memory.name, memory.scalar, memory.length * count)

    def _price(self, node: Node) -> None:
        if node.op.effect is not Effect.PURE or node.result not in numbers.LOGICAL:
            return
        cost = _CHEAP if node.op in _COSTLY and node.args[1].op is not ops.CONST else 1
        cost += sum(self.costs.get(arg, _CHEAP) for arg in node.args if arg in self.home)
        if cost <= _CHEAP:
            self.costs[node] = cost


def _slot_type(ty: ScalarType) -> ScalarType:
    # Vectorizers do badly on bytes that stand for conditions.
    return i32 if ty is bool_ else ty


class _Block(Rewriter):
    def __init__(self, program: Program, carried: _Carried, units: Node) -> None:
        super().__init__(program.target)
        self.carried = carried
        self.units = units
        self.top = Builder(program.target)  # For what the block takes over from earlier ones.
        self.unit = self.top.offset(self.top.unit_pos())

    def build(self) -> Block:
        self.splice(self.units.blocks[0])
        return self.top.block + self.block

    def new(self, value: Node) -> Node:
        if value not in self.mapping and self.carried.home.get(value, self.units) is not self.units:
            with self.inside(self.top.block):
                if value in self.carried.costs:
                    self.copy(value)
                else:
                    self.mapping[value] = self._read(value)
        return super().new(value)

    def rewrite(self, node: Node) -> Node | None:
        arrays = self.carried.arrays
        if node.op is ops.VAR and node in arrays:
            for first in self.operands(node):
                self._write(node, first)
            return None
        if node.op is ops.SET and node.args[0] in arrays:
            self._write(node.args[0], self.new(node.args[1]))
            return None
        if node.op is ops.GET and node.args[0] in arrays:
            value = self._read(node.args[0])
        elif node.op in (ops.LOAD, ops.STORE) and node.memory in arrays:
            offset, *rest = self.operands(node)
            at = self.add(self.mul(offset, self.target.units), self.unit)
            value = self.emit(
                node.op, (at, *rest), node.result, Access(arrays[node.memory]), name=node.name
            )
        else:
            value = self.copy(node)
        if node in arrays:
            self._write(node, value)
        return value

    def _read(self, kept: Node) -> Node:
        return self.cast(self.load(self.carried.arrays[kept], self.unit), kept.type)

    def _write(self, kept: Node, value: Node) -> None:
        array = self.carried.arrays[kept]
        self.store(array, self.unit, self.cast(value, array.scalar))
