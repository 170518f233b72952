"""Reads a signature such as `x: Tensor[f32], n: usize`. The text is parsed, and never evaluated."""

from __future__ import annotations

import re
from typing import Any, NoReturn

from cubecl._language.arrays import Array, Tensor
from cubecl._language.atomics import Atomic
from cubecl._language.vectors import Vector
from cubecl.abi._signature import Entry
from cubecl.types._parameters import Alias, TensorMap
from cubecl.types._scalars import SCALARS, bool_

SCALAR_NAMES = {**SCALARS, "bool_": bool_}
_BUFFERS: dict[str, Any] = {"Array": Array, "Tensor": Tensor, "TensorMap": TensorMap}


def parse_signature(text: str) -> dict[str, Entry]:
    """The entries by name. One without a name is called after its position, as in `arg0`."""
    tokens = _Tokens(text)
    entries: dict[str, Entry] = {}
    while tokens.peek():
        name = f"arg{len(entries)}"
        if tokens.peek(1) == ":":
            if not tokens.peek().isidentifier() or tokens.peek() in entries:
                tokens.refuse("a new name for the parameter")
            name = tokens.take()
            tokens.expect(":")
        elif name in entries:
            tokens.refuse("a name for the parameter", f"; {name} is taken")
        entries[name] = _entry(tokens)
        if tokens.peek():
            tokens.expect(",")
    return entries


def _entry(tokens: _Tokens) -> Any:
    if tokens.peek() in _BUFFERS:
        annotation = _BUFFERS[tokens.take()]
        tokens.expect("[")
        return annotation[tokens.close(_item(tokens), "]")]
    if tokens.accept("Alias"):
        tokens.expect("(")
        return Alias(tokens.close(tokens.integer(), ")"))
    if tokens.peek() == "Comptime":
        tokens.refuse("a run-time parameter", "; Comptime values are not packed, so leave them out")
    return _scalar(tokens, "Array[T], Tensor[T], TensorMap[T], Alias(position) or a scalar type")


def _item(tokens: _Tokens) -> Any:
    if tokens.accept("Atomic"):
        tokens.expect("[")
        return Atomic.__class_getitem__(tokens.close(_vector_or_scalar(tokens), "]"))
    return _vector_or_scalar(tokens)


def _vector_or_scalar(tokens: _Tokens) -> Any:
    if not tokens.accept("Vector"):
        return _scalar(tokens, "Vector[T, width] or a scalar type")
    tokens.expect("[")
    scalar = tokens.close(_scalar(tokens, "a scalar type"), ",")
    return Vector.__class_getitem__((scalar, tokens.close(tokens.integer(), "]")))


def _scalar(tokens: _Tokens, wanted: str) -> Any:
    if tokens.peek() not in SCALAR_NAMES:
        tokens.refuse(wanted, f"; the scalar types are {' '.join(SCALARS)}")
    return SCALAR_NAMES[tokens.take()]


class _Tokens:
    """Words and single marks. Past the end, each token is the empty string."""

    def __init__(self, text: str) -> None:
        self._matches = list(re.finditer(r"\w+|\S", text))
        self._next = 0

    def peek(self, ahead: int = 0) -> str:
        index = self._next + ahead
        return self._matches[index][0] if index < len(self._matches) else ""

    def take(self) -> str:
        self._next += 1
        return self.peek(-1)

    def accept(self, token: str) -> bool:
        return self.peek() == token and bool(self.take())

    def expect(self, token: str) -> None:
        if not self.accept(token):
            self.refuse(repr(token))

    def close(self, value: Any, token: str) -> Any:
        """`value`, once the token that must follow it has been read."""
        self.expect(token)
        return value

    def integer(self) -> int:
        if not re.fullmatch(r"[0-9]{1,18}", self.peek()):
            self.refuse("a number")
        return int(self.take())

    def refuse(self, wanted: str, hint: str = "") -> NoReturn:
        found = "the end"
        if self.peek():
            found = f"{self.peek()[:40]!r} at character {self._matches[self._next].start() + 1}"
        raise ValueError(f"in --signature, expected {wanted}, found {found}{hint}")
