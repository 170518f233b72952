"""Run-time choices between literals, which go on adapting to the type that they meet.

`(0.1 if c else 0.2) * 3` is kept as a choice between the exact products. A tree of choices can
double at each step, as `low = low + step if c else low` does, so a large one is computed on the
spot, and only its bounds are kept.
"""

from collections.abc import Callable, Sequence
from typing import Any

from cubecl._compiler.frontend.arithmetic import lanewise
from cubecl._compiler.frontend.context import Context
from cubecl._compiler.frontend.conversion import convert_all, has_int64
from cubecl._compiler.frontend.values import (
    UNTYPED_FLOAT,
    Bounded,
    Choice,
    Kind,
    RuntimeLiteral,
    literals_in,
)
from cubecl._compiler.ir import numbers
from cubecl._compiler.ir.nodes import Node, Op
from cubecl._compiler.ir.numbers import Number
from cubecl.types import i32, i64, u64

_MOST_OPTIONS = 8


def choose(b: Context, condition: Node, if_true: Any, if_false: Any) -> RuntimeLiteral:
    """`if_true if condition else if_false`."""
    options = (if_true, if_false)
    outcomes = [number for option in options for number in literals_in(option)]
    if len(outcomes) <= _MOST_OPTIONS and not any(isinstance(o, Bounded) for o in options):
        return Choice(condition, if_true, if_false)
    operands = convert_all(b, options, _kind_for(outcomes))
    value = lanewise(b, operands, lambda x, y: b.select(condition, x, y))
    return Bounded(value, outcomes, has_int64(options))


def apply(b: Context, op: Op, python: Callable[..., Any], *operands: Any) -> RuntimeLiteral:
    """An operator on one choice and perhaps a literal. `python` is the same on literals alone."""
    (choice,) = (operand for operand in operands if isinstance(operand, RuntimeLiteral))

    def result(option: Number) -> Any:
        return python(*(option if operand is choice else operand for operand in operands))

    if isinstance(choice, Choice):
        return choice.map(result)
    outcomes = [number for bound in literals_in(choice) for number in literals_in(result(bound))]
    kind = _kind_for([*outcomes, *(n for operand in operands for n in literals_in(operand))])
    value = lanewise(b, convert_all(b, operands, kind), lambda *nodes: b.apply(op, *nodes))
    return Bounded(value, outcomes, has_int64(operands))


def _kind_for(values: Sequence[Number]) -> Kind:
    if any(isinstance(value, float) for value in values):
        return UNTYPED_FLOAT
    for ty in (i32, u64):
        low, high = numbers.limits(ty)
        if low <= min(values) and max(values) <= high:
            return Kind(ty)
    return Kind(i64)
