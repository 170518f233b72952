"""What an operator means, by its operands: Python's own, a struct's method, or arithmetic.

An operator goes by the name of its special method: "add" is `+` and `__add__`.
"""

import dataclasses
import operator
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np

from cubecl._compiler.frontend import (
    arithmetic,
    choices,
    complex_numbers,
    comptime,
    containers,
    members,
    structs,
    texts,
)
from cubecl._compiler.frontend.conditionals import as_test, negation
from cubecl._compiler.frontend.context import Context
from cubecl._compiler.frontend.conversion import require_number
from cubecl._compiler.frontend.values import (
    Runtime,
    RuntimeLiteral,
    Text,
    Value,
    describe,
    first_runtime,
    is_complex,
    is_static,
    literal,
)
from cubecl._compiler.ir import ops
from cubecl._compiler.ir.nodes import Op
from cubecl._errors import CompileError
from cubecl.types._structs import is_struct

_OPERATORS: dict[str, tuple[Op | None, str]] = {
    "add": (ops.ADD, "+"),
    "sub": (ops.SUB, "-"),
    "mul": (ops.MUL, "*"),
    "truediv": (ops.DIV, "/"),
    "floordiv": (ops.FLOOR_DIV, "//"),
    "mod": (ops.FLOOR_MOD, "%"),
    "pow": (ops.POWER, "**"),
    "lshift": (ops.SHIFT_LEFT, "<<"),
    "rshift": (ops.SHIFT_RIGHT, ">>"),
    "and": (ops.AND, "&"),
    "or": (ops.OR, "|"),
    "xor": (ops.XOR, "^"),
    "matmul": (None, "@"),
    "neg": (ops.NEG, "-"),
    "invert": (ops.NOT, "~"),
    "pos": (None, "+"),
    "abs": (ops.ABS, "abs()"),
}
# Each with its symbol, and the comparison that means the same of swapped operands.
_COMPARISONS = {
    "eq": (ops.EQ, "==", "eq"),
    "ne": (ops.NE, "!=", "ne"),
    "lt": (ops.LT, "<", "gt"),
    "le": (ops.LE, "<=", "ge"),
    "gt": (ops.GT, ">", "lt"),
    "ge": (ops.GE, ">=", "le"),
}
# On a choice between literals these give another, which keeps its precision until it meets a type.
_EXACT_ON_LITERALS = (ops.ADD, ops.SUB, ops.MUL, ops.DIV)


def python_operator(name: str) -> Callable[..., Any]:
    """The function of the module `operator`."""
    function: Callable[..., Any] = getattr(operator, f"__{name}__")
    return function


def _overloaded(b: Context, left: Any, name: str, right: Any, reflected: str) -> Any:
    """What the special method of either operand gives, or `NotImplemented`."""
    left, right = (complex(v) if isinstance(v, np.complexfloating) else v for v in (left, right))
    sides = [(left, name, right), (right, reflected, left)]
    if is_complex(left) and is_struct(type(right)) and not is_complex(right):
        del sides[0]
    for owner, method, other in sides:
        if is_complex(owner) and not is_static(other):
            owner = complex_numbers.as_struct(owner)
        if is_struct(type(owner)) and (bound := members.special(b, owner, f"__{method}__")):
            result = bound(other)
            if result is not NotImplemented:
                return result
    return NotImplemented


def _require_no_struct(symbol: str, name: str, *operands: Any) -> None:
    for operand in operands:
        if is_complex(operand):
            raise CompileError(f"{symbol} does not take a complex number")
        if is_struct(type(operand)):
            raise CompileError(
                f"{symbol} does not take {' and '.join(map(describe, operands))}: "
                f"give {type(operand).__name__} a method __{name}__"
            )


def binary(b: Context, name: str, left: Any, right: Any) -> Any:
    """`left + right` and its like."""
    (op, symbol), python = _OPERATORS[name], python_operator(name)
    if not isinstance(left, Value) or not isinstance(right, Value):
        if (result := _overloaded(b, left, name, right, f"r{name}")) is not NotImplemented:
            return result
        if name == "add" and all(isinstance(side, str | Text) for side in (left, right)):
            return texts.joined([left, right])
        if isinstance(left, str) and not is_static(right):
            if name == "mod":
                return texts.with_percent(b, left, right)
            raise CompileError("a run-time value is put in a text by an f-string, as in f'{value}'")
        is_python = not isinstance(left, Runtime) and not isinstance(right, Runtime)
        is_on_tuples = isinstance(left, tuple) and isinstance(right, tuple | int)
        if not (is_on_tuples and name in ("add", "mul")) and not is_static((left, right)):
            _require_no_struct(symbol, name if is_struct(type(left)) else f"r{name}", left, right)
        if is_python:
            return comptime.binary(python, left, right)
    if op in _EXACT_ON_LITERALS and any(
        isinstance(one, RuntimeLiteral) and literal(other) is not None
        for one, other in ((left, right), (right, left))
    ):
        return choices.apply(b, op, partial(_on_option, python), left, right)
    if op is None:
        raise CompileError("kernels do not support @: write a loop, or use a.dot(b) or cubecl.cmma")
    return arithmetic.operate(b, op, symbol, left, right)


def _on_option(python: Callable[..., Any], left: Any, right: Any) -> Any:
    """An option that divides by zero may never be chosen, so it gives infinity and no error."""
    is_division_by_zero = python is operator.truediv and right == 0
    return comptime.binary(python, left, float(right) if is_division_by_zero else right)


def quotient_and_remainder(b: Context, left: Any, right: Any) -> tuple[Any, ...]:
    """`divmod(left, right)`."""
    both = (ops.FLOOR_DIV, ops.FLOOR_MOD)
    return tuple(arithmetic.operate(b, op, "divmod()", left, right) for op in both)


def unary(b: Context, name: str, value: Any) -> Any:
    """`-value` and its like, and `abs(value)`."""
    (op, symbol), python = _OPERATORS[name], python_operator(name)
    if not isinstance(value, Runtime):
        if method := members.special(b, value, f"__{name}__"):
            return method()
        if not is_static(value):
            _require_no_struct(symbol, name, value)
        return comptime.run(python, value)
    require_number(value)
    if op and op is not ops.ABS and isinstance(value, RuntimeLiteral):
        return choices.apply(b, op, partial(comptime.run, python), value)
    return value if op is None else arithmetic.operate(b, op, symbol, value)


def compare(b: Context, name: str, left: Any, right: Any) -> Any:
    """`left < right` and its like."""
    op, symbol, swapped = _COMPARISONS[name]
    if not isinstance(left, Value) or not isinstance(right, Value):
        is_own = members.special(b, left, f"__{name}__") is not None
        pairs = None if is_own else _compared_fields(b, name, left, right)
        if pairs is not None and not is_static(pairs):
            return _compare_in_turn(b, name, pairs)
        if pairs is None:
            if (result := _overloaded(b, left, name, right, swapped)) is not NotImplemented:
                return result
            has_struct = is_struct(type(left)) or is_struct(type(right))
            if name == "ne" and (has_struct or is_complex(left) or is_complex(right)):
                return negation(b, as_test(b, compare(b, "eq", left, right)))
            if name == "eq" and has_struct and not is_static((left, right)):
                return left is right
        if is_static((left, right)):
            return comptime.run(python_operator(name), left, right)
        _require_no_struct(symbol, name, left, right)
        if isinstance(left, tuple | list) or isinstance(right, tuple | list):
            inner = describe(first_runtime((left, right)))
            raise CompileError(f"cannot compare sequences with {inner}: compare item by item")
    return arithmetic.compare(b, op, left, right)


def _compared_fields(b: Context, name: str, left: Any, right: Any) -> list[tuple[Any, Any]] | None:
    """What the comparisons compare that a named tuple inherits, or `@dataclass` generates."""
    if isinstance(left, tuple) and isinstance(right, tuple):
        if not (is_struct(type(left)) or is_struct(type(right))):
            return None
        one, other = list(tuple.__iter__(left)), list(tuple.__iter__(right))
        return [*zip(one, other, strict=False), (len(one), len(other))]
    if type(left) is not type(right) or not is_struct(type(left)):
        return None
    options = left.__dataclass_params__
    if members.special(b, left, "__eq__") if name in ("eq", "ne") else not options.order:
        return None
    mine, theirs = structs.fields(b, left), structs.fields(b, right)
    names = [field.name for field in dataclasses.fields(left) if field.compare]
    return [(mine[field], theirs[field]) for field in names] if options.eq else None


def _compare_in_turn(b: Context, name: str, pairs: list[tuple[Any, Any]]) -> Any:
    """Compare as tuples do, by the first pair that differs. Vectors go lane by lane."""
    both, either = partial(binary, b, "and"), partial(binary, b, "or")
    result: Any = name in ("eq", "le", "ge")
    for pair in reversed(pairs):
        tests = compare(b, "eq", *pair)
        is_vector = isinstance(tests, Value) and tests.kind.lanes
        is_equal = reduce(both, containers.items(b, tests)) if is_vector else tests
        differs = negation(b, as_test(b, is_equal))
        if name in ("eq", "ne"):
            result = both(is_equal, result) if name == "eq" else either(differs, result)
        else:
            result = either(both(differs, compare(b, name, *pair)), both(is_equal, result))
    return result
