"""Rust expressions, which know their type and when they need parentheses."""

from __future__ import annotations

import re
from typing import NamedTuple

from cubecl.types import ScalarType, bool_

UNARY = "unary"
COMPARISONS = {"==": "!=", "<": ">=", ">": "<="}
COMPARISONS |= {opposite: operator for operator, opposite in COMPARISONS.items()}
_BITWISE = ("<<", ">>", "&", "^", "|")
_LEVELS = (("||",), ("&&",), tuple(COMPARISONS), _BITWISE, ("+", "-"), ("*", "/", "%"))
_LEVELS_UP = (*_LEVELS, ("as",), (UNARY,), ("",))
_PRECEDENCE = {operator: level for level, group in enumerate(_LEVELS_UP) for operator in group}
_ENDS_IN_CAST = re.compile(r" as \w+$")


class Expr(NamedTuple):
    """Text, and its outermost operator: none for a name, a call or a subscript.

    The `type` of a vector is that of its lanes, and an index may be a `usize`.
    """

    text: str
    type: ScalarType
    operator: str = ""
    operands: tuple[Expr, ...] = ()
    # Of a literal: its number, and its text where its type can be inferred.
    value: int | float | None = None
    bare: str | None = None

    def __str__(self) -> str:
        return self.text

    @property
    def inferred(self) -> str:
        """The text for a place that has a known type."""
        return self.bare or self.text

    def above(self, operator: str) -> str:
        """The text, in parentheses unless it binds more tightly than `operator`."""
        return self.text if _PRECEDENCE[self.operator] > _PRECEDENCE[operator] else f"({self.text})"


def at_run_time(value: Expr) -> Expr:
    """Upstream's macro leaves literals, and all that is made only of them, to the host."""
    return value if value.value is None else Expr(f"{value.above(UNARY)}.runtime()", value.type)


def call(function: str, ty: ScalarType, *arguments: Expr | str) -> Expr:
    return Expr(f"{function}({', '.join(map(str, arguments))})", ty)


def method(receiver: Expr, name: str, ty: ScalarType, *arguments: Expr | str) -> Expr:
    return call(f"{at_run_time(receiver).above(UNARY)}.{name}", ty, *arguments)


def cast(value: Expr, ty: ScalarType) -> Expr:
    """The parentheses in `(a as u8) as i32` matter: without them upstream drops the first cast."""
    return Expr(f"{at_run_time(value).above('as')} as {ty.name}", ty, "as", (value,))


def prefix(operator: str, operand: Expr) -> Expr:
    return Expr(operator + at_run_time(operand).above(UNARY), operand.type, UNARY, (operand,))


def negated(condition: Expr) -> Expr:
    if condition.operator == UNARY:
        return condition.operands[0]
    if condition.operator in COMPARISONS:
        left, right = condition.operands
        if not left.type.is_float or condition.operator in ("==", "!="):
            return infix(left, COMPARISONS[condition.operator], right)
    return prefix("!", condition)


def infix(left: Expr, operator: str, right: Expr) -> Expr:
    """A binary operation. Few readers know how bitwise operators rank, so those get parentheses."""
    if right.value is not None:
        left = at_run_time(left)
    bound = "*" if operator in _BITWISE else operator
    if operator in _BITWISE:
        chains = left.operator == operator
    else:
        chains = _PRECEDENCE[left.operator] == _PRECEDENCE[operator] and operator not in COMPARISONS
    first = left.text if chains else left.above(bound)
    if operator in ("<", "<<") and _ENDS_IN_CAST.search(first):  # `usize <` would open generics.
        first = f"({first})"
    ty = bool_ if operator in COMPARISONS else left.type
    return Expr(
        f"{first} {operator} {right.bare or right.above(bound)}", ty, operator, (left, right)
    )
