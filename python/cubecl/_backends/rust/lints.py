"""Foresees the errors that rustc would find by running the kernel's text as ordinary Rust.

There every built-in is a constant 2, so `UNIT_POS - 3` looks like an overflow.
"""

import operator
from collections.abc import Callable

from cubecl._backends.rust.ops import POSITION, Named
from cubecl._compiler.ir import numbers, ops
from cubecl._compiler.ir.nodes import Node, Op, Program, walk
from cubecl._compiler.ir.numbers import Number

_PLACEHOLDER = 2
# In a cube of several axes, these are printed as `UNIT_POS / PLANE_DIM` and `UNIT_POS % PLANE_DIM`.
_DERIVED = {"PLANE_POS": 1, "UNIT_POS_PLANE": 0}
_EXACT: dict[Op, Callable[..., Number]] = {
    ops.ADD: operator.add,
    ops.SUB: operator.sub,
    ops.MUL: operator.mul,
    ops.NEG: operator.neg,
}


def false_alarms(program: Program) -> list[str]:
    """The lints that the kernel must allow."""
    known: dict[Node, Number] = {}
    lints = set()
    derived = _DERIVED if program.target.cube_dim[1:] != (1, 1) else {}
    for node in walk(program.body):
        values = [arg.value if arg.op is ops.CONST else known.get(arg) for arg in node.args]
        if node.op is POSITION:
            known[node] = derived.get(node.attribute(Named).name, _PLACEHOLDER)
        if node.result not in numbers.INTEGERS or node.op.fold is None:
            continue
        if node.op in (ops.FLOOR_DIV, ops.FLOOR_MOD) and known.get(node.args[1]) == 0:
            lints.add("unconditional_panic")
        is_shift = node.op in (ops.SHIFT_LEFT, ops.SHIFT_RIGHT)
        if is_shift and not 0 <= known.get(node.args[1], 0) < node.type.size_bits:
            lints.add("arithmetic_overflow")
        if None not in values:
            result = node.op.fold(node.type, *values)
            if result is not None:
                known[node] = result
            # The result may be printed as a `usize`, for which a negative one is too small.
            if node.op in _EXACT and not result == _EXACT[node.op](*values) >= 0:
                lints.add("arithmetic_overflow")
    return sorted(lints)
