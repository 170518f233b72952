"""Puts together again the arithmetic on vectors that the frontend takes apart.

before                          after
%1: f32 = lane<0> %v            %1: f32x2 = vector %a, %a
%2: f32 = lane<1> %v            %2: f32x2 = mul %v, %1
%3: f32 = mul %1, %a            store<@x> 0, true, %2
%4: f32 = mul %2, %a
%5: f32x2 = vector %3, %4
store<@x> 0, true, %5
"""

from collections import Counter
from collections.abc import Sequence

from cubecl._compiler.ir import ops
from cubecl._compiler.ir.attributes import Lane
from cubecl._compiler.ir.nodes import Node, Program, walk
from cubecl._compiler.ir.rewriter import Rewriter
from cubecl._compiler.passes.dead_code import remove_dead_code
from cubecl._compiler.passes.simplify import identity
from cubecl.types import bf16, f16, f32

_ARITHMETIC = (ops.ADD, ops.SUB, ops.MUL, ops.DIV)
_FUNCTIONS = {ops.FUNCTIONS[name] for name in ("sqrt", "exp", "log", "sin", "cos", "tanh")}
_DEEPEST = 64


def rebuild_vectors(program: Program) -> None:
    program.body = _Vectors(program.target).rewritten(program.body)
    remove_dead_code(program)
    _number_lanes(program)


def _number_lanes(program: Program) -> None:
    """The lanes of `v` that are still apart all have its name. They become `v_0`, `v_1`, ..."""
    lanes = [node for node in walk(program.body) if node.op is ops.LANE and node.name]
    namesakes = Counter((lane.args[0], lane.name) for lane in lanes)
    for lane in lanes:
        if namesakes[lane.args[0], lane.name] > 1:
            lane.name = f"{lane.name}_{lane.attribute(Lane).number}"


def is_splat(lanes: Sequence[Node]) -> bool:
    """Whether all lanes are one value."""
    return len(set(map(identity, lanes))) == 1


def _works_on_vectors(node: Node) -> bool:
    if node.op is ops.CAST:
        return {node.type, node.args[0].type} <= {f16, bf16, f32}
    return node.op in _ARITHMETIC or node.op in _FUNCTIONS


class _Vectors(Rewriter):
    def rewrite(self, node: Node) -> Node | None:
        if node.op is not ops.VECTOR:
            return self.copy(node)
        with self.inside([]) as nodes:
            vector = self._joined(tuple(self.operands(node)), {}, _DEEPEST)
        if vector is None:
            return self.copy(node)
        self.block += nodes
        return vector

    def _joined(
        self, lanes: tuple[Node, ...], made: dict[tuple[Node, ...], Node], depth: int
    ) -> Node | None:
        """A vector of these lanes, if one can be computed from whole vectors and scalars."""
        first, width = lanes[0], len(lanes)
        if lanes in made:
            return made[lanes]
        if is_splat(lanes):
            return self.emit(ops.VECTOR, lanes, first.type, width=width)
        if not depth or any(lane.op is not first.op for lane in lanes):
            return None
        if first.op is ops.LANE:
            (source,) = first.args
            found = [(lane.args[0], lane.attribute(Lane).number) for lane in lanes]
            return source if found == [(source, n) for n in range(source.width)] else None
        if not all(map(_works_on_vectors, lanes)) or len({n.args[0].type for n in lanes}) > 1:
            return None
        operands = []
        for column in zip(*(lane.args for lane in lanes), strict=True):
            if (operand := self._joined(column, made, depth - 1)) is None:
                return None
            operands.append(operand)
        made[lanes] = self.emit(first.op, operands, first.type, width=width, name=first.name)
        return made[lanes]
