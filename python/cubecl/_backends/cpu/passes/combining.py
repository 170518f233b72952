"""The operations by which values are combined, in any order: by atomics and across a plane."""

import math

from cubecl._compiler.ir import numbers, ops
from cubecl._compiler.ir.builder import const
from cubecl._compiler.ir.nodes import Node, Op
from cubecl.types import ScalarType

# For each such kind of atomic, what makes one operand out of two.
COMBINED_BY = {
    "add": ops.ADD,
    "sub": ops.ADD,
    "min": ops.MIN,
    "max": ops.MAX,
    "and": ops.AND,
    "or": ops.OR,
    "xor": ops.XOR,
}


def identity(op: Op, ty: ScalarType) -> Node:
    """The operand that changes no value. For a sum of floats that is -0.0."""
    if ty.is_float:
        return const(ty, {ops.ADD: -0.0, ops.MUL: 1, ops.MIN: math.inf, ops.MAX: -math.inf}[op])
    low, high = numbers.limits(ty)
    special = {ops.MUL: 1, ops.AND: numbers.wrap(ty, -1), ops.MIN: high, ops.MAX: low}
    return const(ty, special.get(op, 0))
