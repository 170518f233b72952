"""The operators' syntax: the name of each that has a special method, and `is` and `in`."""

import ast
import operator
from collections.abc import Iterator
from functools import partial, reduce
from typing import Any

from cubecl._compiler.frontend import arithmetic, comptime, containers, members, operators
from cubecl._compiler.frontend.conditionals import Test, as_test, negation, quantify
from cubecl._compiler.frontend.context import Context
from cubecl._compiler.frontend.values import Value, is_adaptable, is_static
from cubecl._compiler.ir import ops
from cubecl._errors import CompileError
from cubecl.types import bool_

# By the names that `operators` takes.
OPERATORS: dict[type, str] = {
    ast.Add: "add",
    ast.Sub: "sub",
    ast.Mult: "mul",
    ast.Div: "truediv",
    ast.Pow: "pow",
    ast.FloorDiv: "floordiv",
    ast.Mod: "mod",
    ast.LShift: "lshift",
    ast.RShift: "rshift",
    ast.BitAnd: "and",
    ast.BitOr: "or",
    ast.BitXor: "xor",
    ast.MatMult: "matmul",
    ast.USub: "neg",
    ast.Invert: "invert",
    ast.UAdd: "pos",
    ast.Eq: "eq",
    ast.NotEq: "ne",
    ast.Lt: "lt",
    ast.LtE: "le",
    ast.Gt: "gt",
    ast.GtE: "ge",
}


def comparison(b: Context, symbol: ast.cmpop, left: Any, right: Any) -> Any:
    """`left < right`, `left is right`, `left in right` and their like."""
    if isinstance(symbol, ast.Is | ast.IsNot):
        is_same = is_identical(b, left, right)
        return is_same if isinstance(symbol, ast.Is) else negation(b, is_same)
    if not isinstance(symbol, ast.In | ast.NotIn):
        return operators.compare(b, OPERATORS[type(symbol)], left, right)
    if method := members.special(b, right, "__contains__"):
        found = as_test(b, method(left))
    # An iterator may hide run-time values.
    elif is_static((left, right)) and not isinstance(right, Iterator):
        found = comptime.run(operator.contains, right, left)
    else:
        found = _is_among(b, left, right)
    return found if isinstance(symbol, ast.In) else negation(b, found)


def _is_among(b: Context, item: Any, group: Any) -> Any:
    """`item in group`. An iterator is read only up to the first match."""
    equals = partial(comparison, b, ast.Eq(), item)
    if isinstance(group, Iterator):
        tests = map(equals, containers.lazily(b, group))
        b.mutations.note_made(tests)
        return quantify(b, True, tests)
    matches = list(map(equals, containers.items(b, group)))
    return reduce(partial(operators.binary, b, "or"), matches, False)


def is_identical(b: Context, left: Any, right: Any) -> Test:
    """`left is right`. A run-time number has no identity, but there is just one True."""
    if left is right or not all(map(_is_scalar, (left, right))) or is_static((left, right)):
        return left is right
    truths = [s.type is bool_ if isinstance(s, Value) else type(s) is bool for s in (left, right)]
    if any(truths):
        return all(truths) and arithmetic.compare(b, ops.EQ, left, right)
    raise CompileError("`is` compares objects, and a run-time number is none: write == or !=")


def _is_scalar(value: object) -> bool:
    return not value.kind.lanes if isinstance(value, Value) else is_adaptable(value)
