"""Marks the integer arithmetic that cannot wrap, which is then emitted with plain operators.

    before                          after
    %0: i32 = add %n, 1             %0: i32 = add %n, 1
    %1: i32 = mul %unit_pos_x, 2    %1: i32 = mul<no_wrap> %unit_pos_x, 2

That reads better, and C++ compilers see through signed index arithmetic as they do not through
unsigned. The mark holds only where the node now stands, so no later pass may move or merge nodes.
"""

from cubecl._compiler.ir import numbers, ops
from cubecl._compiler.ir.attributes import NoWrap
from cubecl._compiler.ir.nodes import Program, walk
from cubecl._compiler.passes.ranges import Ranges

_WRAPPING = (ops.ADD, ops.SUB, ops.MUL, ops.NEG)


def mark_no_wrap(program: Program) -> None:
    ranges = Ranges(program.target)
    for node in walk(program.body):
        if ranges.learn(node) and node.op in _WRAPPING and node.type in numbers.WORDS:
            node.attr = NoWrap()
