"""Nested values, with their leaves taken out.

`(p, [2.5, p])`, for a struct `p` of one field, is the leaves `p.mass` and 2.5, and

    Branch(tuple, (0, 1), (Branch(P, ("mass",), (0,)), Branch(list, (0, 1), (1, Again(1)))))
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple


class Branch(NamedTuple):
    """A tuple, a list, a dict or a struct; in a result also a vector or a complex number."""

    type: Any
    keys: tuple[Any, ...]
    parts: tuple[Tree, ...]


class Again(NamedTuple):
    """A branch that has come before, by the order in which branches begin."""

    number: int


Tree = Branch | Again | int  # An int is the number of a leaf.


def build(
    tree: Tree,
    leaves: Sequence[Any],
    made: list[Any],
    make: Callable[[Any, dict[Any, Any]], Any],
) -> Any:
    """The value of a tree. `make` puts one branch together, and `made` collects those."""
    if isinstance(tree, int):
        return leaves[tree]
    if isinstance(tree, Again):
        return made[tree.number]
    number = len(made)
    made.append(None)
    parts = [build(part, leaves, made, make) for part in tree.parts]
    made[number] = make(tree.type, dict(zip(tree.keys, parts, strict=True)))
    return made[number]


class Seen:
    """The containers and structs that have been met, in order."""

    def __init__(self, values: Sequence[Any] = ()) -> None:
        self.values = list(values)
        self._numbers = {id(value): number for number, value in enumerate(values)}
        self._open: set[int] = set()

    def again(self, value: object) -> Again | None:
        """Raises `ValueError` if the value is within itself."""
        if id(value) in self._open:
            raise ValueError(f"a {type(value).__name__} that contains itself")
        return Again(self._numbers[id(value)]) if id(value) in self._numbers else None

    def branch(
        self, value: object, ty: Any, parts: dict[Any, Any], split: Callable[[Any, Any], Tree]
    ) -> Branch:
        """Take a new value apart. `split` takes a key and a part."""
        self._numbers[id(value)] = len(self.values)
        self.values.append(value)
        self._open.add(id(value))
        trees = tuple([split(key, part) for key, part in parts.items()])
        self._open.remove(id(value))
        return Branch(ty, tuple(parts), trees)
