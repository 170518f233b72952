"""Carries a part of an array or a tensor through run-time control flow.

Only what differs between the paths goes in a variable, so that the passes still see that the stride
of `row = t[i, :]` is the tensor's last. A loop shows what it changes in one trace, for the next.
"""

from collections.abc import Callable, Hashable, Sequence, Set
from typing import Any

from cubecl._compiler import limits
from cubecl._compiler.frontend import tensors
from cubecl._compiler.frontend.array_values import Strided, View
from cubecl._compiler.frontend.context import Context
from cubecl._compiler.ir import ops
from cubecl._compiler.ir.nodes import Node
from cubecl._compiler.passes.simplify import identity
from cubecl._errors import CompileError

_OFFSET_OK_AND_LENGTH = 3  # The first nodes of an array, which a loop is taken to change.


class Part:
    """A slot for parts of one array, of one rank. `conflict` words the refusal of another value."""

    def __init__(
        self,
        b: Context,
        name: str,
        values: Sequence[Any],
        hidden: Set[Node] | None,
        conflict: Callable[[Any], CompileError],
    ) -> None:
        self.b = b
        self.conflict = conflict
        self.key = b.inference.occurrence((b.location, name, "part"))
        self.first: View | Strided = values[0]
        others = [value for value in values[1:] if isinstance(value, View | Strided)]
        ranks = [rank for value in others if (rank := self._rank_to_take(value)) is not None]
        ranks += [n for n in range(limits.ARRAY_RANK + 1) if self._varies(("rank", n))]
        if ranks:
            self.first = self._as_tensor(self.first, ranks[0])
        peers = [self._like_first(value).nodes() for value in values]
        self.variables: dict[int, Node] = {}
        for position, nodes in enumerate(zip(*peers, strict=True)):
            if hidden is None:
                is_usual = isinstance(self.first, View) and position < _OFFSET_OK_AND_LENGTH
                varies = is_usual or self._varies(position)
            else:
                varies = len(set(map(identity, nodes))) > 1 or nodes[0] in hidden
            if varies:
                self.variables[position] = b.emit(ops.VAR, (), nodes[0].type, name=name)

    def _varies(self, what: Hashable) -> bool:
        return self.b.inference.varies((self.key, what))

    def _rank_to_take(self, value: View | Strided) -> int | None:
        """A value's rank, if only a tensor with all of its axes named can be it and the first."""
        first = self.first
        if isinstance(value, View):
            if isinstance(first, Strided):
                return len(value.shape) if first.rest else None
            is_alike = [*map(identity, value.shape[1:])] == [*map(identity, first.shape[1:])]
            return None if is_alike else len(value.shape)
        is_ready = isinstance(first, Strided) and first.rest is None
        return None if is_ready or value.rest else len(value.front)

    def _as_tensor(self, value: View | Strided, rank: int) -> Strided:
        tensor = tensors.of_array(self.b, value)
        if tensor.rest:
            tensors.require_rank(self.b, tensor, rank)
        return tensors.settled(self.b, tensor)

    def _like_first(self, value: object) -> View | Strided:
        first = self.first
        if not isinstance(value, View | Strided):
            raise self.conflict(value)
        if isinstance(first, Strided) and first.rest is None:
            value = self._as_tensor(value, len(first.front))
        if _form(value) != _form(first):
            raise self.conflict(value)
        return value

    def write(self, value: Any) -> None:
        inference = self.b.inference
        is_part = isinstance(value, View | Strided) and value.memory is self.first.memory
        rank = self._rank_to_take(value) if is_part else None
        if rank is not None and not self._varies(("rank", rank)):
            inference.vary([(self.key, ("rank", rank))])
            return
        pairs = zip(self.first.nodes(), self._like_first(value).nodes(), strict=True)
        for position, (old, new) in enumerate(pairs):
            if position in self.variables:
                self.b.set(self.variables[position], new)
            elif identity(old) != identity(new):
                inference.vary([(self.key, position)])

    def read(self) -> View | Strided:
        first, nodes = self.first, list(self.first.nodes())
        for position, variable in self.variables.items():
            nodes[position] = self.b.get(variable)
        offset, ok, *sizes = nodes
        if isinstance(first, View):
            return View(first.memory, first.item, offset, sizes, ok)
        axes = [
            old._replace(length=length, stride=step, is_last=old.is_last and step is old.stride)
            for old, length, step in zip(
                (*first.front, *first.back), sizes[::2], sizes[1::2], strict=True
            )
        ]
        front, back = axes[: len(first.front)], axes[len(first.front) :]
        return Strided(first.memory, first.item, offset, ok, front, first.rest, back)


def _form(array: View | Strided) -> Hashable:
    """What no variable can hold."""
    if isinstance(array, View):
        return array.memory, array.item, len(array.shape)
    scales = [tuple(axis.scale for axis in axes) for axes in (array.front, array.back)]
    return array.memory, array.item, array.rest, *scales
