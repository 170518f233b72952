"""C++ expressions, which know when they need parentheses, and string literals."""

from typing import NamedTuple

_UNARY = "unary"
_PRECEDENCE = {
    "": 7,
    _UNARY: 6,
    **dict.fromkeys(("*", "/"), 5),
    **dict.fromkeys(("+", "-"), 4),
    **dict.fromkeys(("==", "!=", "<", "<=", ">", ">="), 3),
    **dict.fromkeys(("&", "|", "^"), 2),
    **dict.fromkeys(("&&", "||"), 1),
    "?": 0,
}
_ESCAPES = {
    **{byte: f"\\{byte:03o}" for byte in (*range(32), *range(127, 256))},
    **{ord(plain): f"\\{letter}" for plain, letter in zip('\n\t"\\', 'nt"\\', strict=True)},
}


class Expr(NamedTuple):
    """Text, and its outermost operator: none for a name, a literal, a call or a subscript."""

    text: str
    operator: str = ""

    def __str__(self) -> str:
        return self.text

    def above(self, operator: str) -> str:
        """The text, in parentheses unless it binds more tightly than `operator`."""
        return self.text if _PRECEDENCE[self.operator] > _PRECEDENCE[operator] else f"({self.text})"


def literal(text: str) -> Expr:
    """A constant, which may have a sign."""
    return Expr(text, _UNARY if text.startswith("-") else "")


def call(function: str, *arguments: Expr | str) -> Expr:
    """A call, or a cast if `function` is a type."""
    return Expr(f"{function}({', '.join(map(str, arguments))})")


def member(value: Expr, name: str) -> Expr:
    return Expr(f"{value.above(_UNARY)}.{name}")


def prefix(operator: str, operand: Expr) -> Expr:
    return Expr(operator + operand.above(_UNARY), _UNARY)


def infix(left: Expr, operator: str, right: Expr) -> Expr:
    """A binary operation. Few readers know how bitwise operators rank, so those get parentheses."""
    bound = "*" if operator in ("&", "|", "^") else operator
    if operator in ("*", "/", "+", "-"):
        chains = _PRECEDENCE[left.operator] == _PRECEDENCE[operator]
    else:
        chains = left.operator == operator and _PRECEDENCE[operator] < _PRECEDENCE["=="]
    first = left.text if chains else left.above(bound)
    return Expr(f"{first} {operator} {right.above(bound)}", operator)


def conditional(condition: Expr, if_true: Expr, if_false: Expr) -> Expr:
    return Expr(f"{condition.above('?')} ? {if_true.above('?')} : {if_false}", "?")


def string_literal(text: str) -> str:
    """The UTF-8 bytes of any text, in ASCII and with no trigraph."""
    escaped = text.encode(errors="backslashreplace").decode("latin-1").translate(_ESCAPES)
    return '"' + (escaped.replace("?", "\\?") if "??" in escaped else escaped) + '"'
