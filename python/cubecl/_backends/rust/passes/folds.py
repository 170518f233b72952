"""Keeps from upstream the arithmetic that it would simplify wrongly.

It takes `0.0 * x`, `0.0 / x` and `x - x` for 0.0 whatever `x` is, and `x + 0.0` for `x`.

    before                      after
    %0: f32 = mul %x, 0.0       %0: f32 = opaque_zero
    %1: f32 = sub %x, %x        %1: f32 = mul %x, %0
                                %2: f32 = neg %x
                                %3: f32 = add %x, %2
"""

from cubecl._backends.rust.ops import OPAQUE_ZERO
from cubecl._compiler.ir import ops
from cubecl._compiler.ir.nodes import Node, Program
from cubecl._compiler.ir.numbers import FLOATS
from cubecl._compiler.ir.rewriter import Rewriter
from cubecl.types import ScalarType

_FOLDING_ZEROS = (ops.ADD, ops.MUL, ops.DIV, ops.FLOOR_DIV, ops.FLOOR_MOD, ops.FUNCTIONS["fmod"])


def avoid_wrong_folds(program: Program) -> None:
    folds = _Folds(program)
    body = folds.rewritten(program.body)
    program.body = [*folds.zeros.values(), *body]


class _Folds(Rewriter):
    def __init__(self, program: Program) -> None:
        super().__init__(program.target)
        self.zeros: dict[ScalarType, Node] = {}

    def append(self, node: Node) -> Node:
        op, args = node.op, node.args
        if node.result not in FLOATS:
            return super().append(node)
        if op in _FOLDING_ZEROS:
            node.args = tuple(map(self._hidden, args))
        elif op is ops.SUB and args[0] is args[1]:
            node.op, node.args = ops.ADD, (args[0], self.apply(ops.NEG, args[0]))
        return super().append(node)

    def _hidden(self, value: Node) -> Node:
        """A negative zero is always written by its bits."""
        if value.op is not ops.CONST or str(value.value) != "0.0":
            return value
        return self.zeros.setdefault(value.type, Node(OPAQUE_ZERO, (), value.type))
