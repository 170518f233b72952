"""What the frontend knows of the built-ins, which `cubecl._language` declares.

`import cubecl` imports this, so it uses no IR.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import Any, NamedTuple


class Emit(NamedTuple):
    """A built-in's result while a kernel is traced: that of `function(context, *args)`."""

    function: Callable[..., Any]
    args: tuple[Any, ...]


class Meaning(NamedTuple):
    """What calling a function does in a kernel."""

    name: str
    # Takes the call's arguments, and gives an `Emit` or the result itself.
    body: Callable[..., Any]
    # Whether the function is ordinary Python as long as its arguments are compile-time values.
    folds: bool = False
    # Whether `body` is written in the kernel language instead, and is inlined.
    is_inlined: bool = False
    # Whether it takes an iterator's items one by one. Any other gets a list of them.
    is_lazy: bool = False
    # Whether it copies a struct. It is then called as a struct's method is.
    copies: bool = False


# Declarations fill these two: by function, and by the name of the class.
MEANINGS: dict[Hashable, Meaning] = {}
CLASSES: dict[str, type] = {}


def meaning_of(callee: object) -> Meaning | None:
    """The meaning of a built-in. No code of a user's object is run to find it."""
    is_plain = type(callee).__hash__ is object.__hash__ or isinstance(callee, type(len))
    return MEANINGS.get(callee) if is_plain else None


class Position:
    """A built-in `isize` that tells a unit where it is."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __repr__(self) -> str:
        return self.name

    def __reduce__(self) -> tuple[Any, ...]:
        return Position, (self.name,)

    # Arithmetic on one is a TypeError by itself. These two would give an answer.
    def __bool__(self) -> bool:
        raise TypeError(f"the 'Position' {self.name} has a value only in a function marked @cube")

    def __eq__(self, other: object) -> bool:
        return other is self or bool(self)

    __hash__ = object.__hash__
