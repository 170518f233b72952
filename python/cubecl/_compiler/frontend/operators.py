"""What an operator means, by its operands: Python's own, a struct's method, or arithmetic.

An operator goes by the name of its special method: "add" is `+` and `__add__`.
"""

import operator
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

from cubecl._compiler.frontend import (
    arithmetic,
    choices,
    complex_numbers,
    comptime,
    containers,
    members,
    structs,
)
from cubecl._compiler.frontend.conditionals import as_test, negation
from cubecl._compiler.frontend.context import Context
from cubecl._compiler.frontend.conversion import require_number
from cubecl._compiler.frontend.values import (
    Runtime,
    RuntimeLiteral,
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
    if (is_complex(left) or is_complex(right)) and not is_static((left, right)):
        left, right = (complex_numbers.as_struct(v) if is_complex(v) else v for v in (left, right))
    sides = [(left, name, right), (right, reflected, left)]
    if is_complex(left) and is_struct(type(right)) and not is_complex(right):
        del sides[0]
    for owner, method, other in sides:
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
        if isinstance(left, str) and not is_static(right):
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
        if (result := _overloaded(b, left, name, right, swapped)) is not NotImplemented:
            return result
        has_struct = is_struct(type(left)) or is_struct(type(right))
        if is_static((left, right)) and not (has_struct and name == "ne"):
            return comptime.run(python_operator(name), left, right)
        if name == "ne" and (has_struct or is_complex(left) or is_complex(right)):
            return negation(b, as_test(b, compare(b, "eq", left, right)))
        if name == "eq" and has_struct:
            return _have_equal_fields(b, left, right)
        _require_no_struct(symbol, name, left, right)
        if isinstance(left, tuple | list) or isinstance(right, tuple | list):
            inner = describe(first_runtime((left, right)))
            raise CompileError(f"cannot compare sequences with {inner}: compare item by item")
    return arithmetic.compare(b, op, left, right)


def _have_equal_fields(b: Context, left: Any, right: Any) -> Any:
    """The `==` that a named tuple or a dataclass has unless it defines its own."""
    if isinstance(left, tuple) and isinstance(right, tuple):
        if len(left) != len(right):
            return False
        pairs = list(zip(left, right, strict=True))
    elif type(left) is type(right) and left.__dataclass_params__.eq:
        names = [name for name, field in left.__dataclass_fields__.items() if field.compare]
        one, other = structs.fields(b, left), structs.fields(b, right)
        pairs = [(one[name], other[name]) for name in names if name in one]
    else:
        return left is right
    tests = []
    for pair in pairs:
        test = compare(b, "eq", *pair)
        is_vector = isinstance(test, Value) and test.kind.lanes
        tests += containers.items(b, test) if is_vector else [test]
    return reduce(partial(binary, b, "and"), tests, True)
