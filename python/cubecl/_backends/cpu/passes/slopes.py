"""How integers change from one unit to the next, along the axis of the innermost unit loop.

A value with the slope `s` is `base + s * x` for the unit `x`, modulo the range of its type. Across
a widening cast that holds only if the operand does not wrap, which the user of a slope must check.
"""

from collections.abc import Mapping, Sequence
from enum import Enum
from typing import Literal

from cubecl._compiler.ir import numbers, ops
from cubecl._compiler.ir.attributes import Builtin, OfBuffer
from cubecl._compiler.ir.nodes import Effect, Node, Program
from cubecl._compiler.ir.target import Target
from cubecl.types import i32, i64


class _Marker(Enum):
    RUN_TIME = "the same between any two units, but known only at run time"


RUN_TIME: Literal[_Marker.RUN_TIME] = _Marker.RUN_TIME
# 0 is for a value of any type that is the same for all units, and None for one with no pattern.
Slope = int | Literal[_Marker.RUN_TIME] | None


def inner_axis(target: Target) -> int:
    """The first axis along which the cube has more than one unit."""
    return next((axis for axis, size in enumerate(target.cube_dim) if size > 1), 0)


def unit_pos(axis: int) -> Builtin:
    """The built-in for a unit's position along an axis."""
    return Builtin("unit_pos", axis)


def is_last_stride(program: Program, value: Node) -> bool:
    """Whether a value is the stride of a tensor's last axis, which is mostly 1."""
    stride = value.args[0] if is_widening(value) else value
    if stride.op is not ops.STRIDE or stride.args[0].op is not ops.CONST:
        return False
    return stride.args[0].integer + 1 == program.buffers[stride.attribute(OfBuffer).position].rank


def is_widening(node: Node) -> bool:
    """Whether a node is a cast to a wider integer."""
    if node.op is not ops.CAST:
        return False
    source = node.args[0].type
    return source.is_integer and node.type.is_integer and source.size < node.type.size


def slope_of(node: Node, axis: int, known: Mapping[Node, Slope]) -> Slope:
    """The slope of a pure node, given its operands'. Those that are not `known` have 0."""
    if node.op is ops.BUILTIN:
        return int(node.attr == unit_pos(axis))
    slopes = [known.get(arg, 0) for arg in node.args]
    if node.op.effect is not Effect.PURE or None in slopes:
        return None
    if all(slope == 0 for slope in slopes):
        return 0
    if any(n.result not in numbers.INTEGERS or n.type.size < 4 for n in (node, *node.args)):
        return None
    weights = _weights(node, slopes)
    if weights is None:
        return None
    total = 0
    for weight, slope in zip(weights, slopes, strict=True):
        if slope != 0:
            if not isinstance(weight, int) or not isinstance(slope, int):
                return RUN_TIME
            total += weight * slope
    # Terms that cancel are still made of values that vary, so the sum cannot be hoisted.
    return numbers.wrap(i32 if node.type.size == 4 else i64, total) or None


def _weights(node: Node, slopes: Sequence[Slope]) -> Sequence[Slope] | None:
    """What each operand is multiplied by, if the node is such a sum."""
    if node.op is ops.MUL and 0 in slopes:
        return [other.integer if other.op is ops.CONST else RUN_TIME for other in node.args[::-1]]
    if node.op is ops.SHIFT_LEFT and node.args[1].op is ops.CONST:
        count = node.args[1].integer
        return [1 << count, 0] if 0 <= count < node.type.size_bits else None
    return {ops.ADD: (1, 1), ops.SUB: (1, -1), ops.NEG: (-1,), ops.CAST: (1,)}.get(node.op)


def conjuncts(condition: Node, outcome: bool = True) -> list[tuple[Node, bool]]:
    """The simplest conditions, with their outcomes, that together give a condition's."""
    found, pending = [], [(condition, outcome)]
    while pending:
        node, wanted = pending.pop()
        if node.op is ops.NOT:
            pending.append((node.args[0], not wanted))
        elif node.op is (ops.AND if wanted else ops.OR):
            pending += [(arg, wanted) for arg in reversed(node.args)]
        else:
            found.append((node, wanted))
    return found


def is_equality(node: Node, outcome: bool) -> bool:
    """Whether a condition with this outcome says that two values are equal."""
    return node.op is (ops.EQ if outcome else ops.NE)
