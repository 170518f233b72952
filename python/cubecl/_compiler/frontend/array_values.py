"""What arrays, tensors, their parts and their items evaluate to while a kernel is traced."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from cubecl._compiler.frontend.values import Item, Runtime, leaves
from cubecl._compiler.ir.builder import TRUE
from cubecl._compiler.ir.nodes import Buffer, Memory, Node


class View(Runtime):
    """A contiguous array or a part of one. Unless `ok` holds, all of it is out of range.

    Here and below, an offset counts the items of `memory`, of which an `item` may take several.
    """

    def __init__(
        self, memory: Memory, item: Item, offset: Node, shape: Sequence[Node], ok: Node = TRUE
    ) -> None:
        self.memory = memory
        self.item = item
        self.offset = offset
        self.shape = tuple(shape)  # Constants, but for the first.
        self.ok = ok

    def nodes(self) -> Sequence[Node]:
        return (self.offset, self.ok, *self.shape)

    @property
    def class_name(self) -> str:
        return "Array"

    def __str__(self) -> str:
        return f"the array {self.memory.name!r}"


class Axis(NamedTuple):
    """An axis of a tensor. Along it, the offset grows by `stride * scale`."""

    length: Node
    stride: Node
    scale: int
    is_last: bool = False  # Whether it has the stride of an argument's last axis.


class Rest(NamedTuple):
    """The axes of an argument, however many it has, less some at either end."""

    tensor: Buffer
    scale: int
    before: int = 0
    after: int = 0


class Strided(Runtime):
    """A `Tensor` argument, or a view with strides. Its axes are `front`, `rest` and `back`."""

    def __init__(
        self,
        memory: Memory,
        item: Item,
        offset: Node,
        ok: Node,
        front: Sequence[Axis],
        rest: Rest | None = None,
        back: Sequence[Axis] = (),
    ) -> None:
        self.memory = memory
        self.item = item
        self.offset = offset
        self.ok = ok
        self.front, self.rest, self.back = tuple(front), rest, tuple(back)

    def with_axes(
        self, front: Sequence[Axis], rest: Rest | None = None, back: Sequence[Axis] = ()
    ) -> Strided:
        return Strided(self.memory, self.item, self.offset, self.ok, front, rest, back)

    @property
    def is_argument(self) -> bool:
        """Whether it has all the axes of an argument, as they are."""
        return self.rest is not None and self.rest.before == self.rest.after == 0

    def nodes(self) -> Sequence[Node]:
        sizes = (node for axis in (*self.front, *self.back) for node in (axis.length, axis.stride))
        return (self.offset, self.ok, *sizes)

    @property
    def class_name(self) -> str:
        return "Tensor"

    def __str__(self) -> str:
        return f"{'the tensor' if self.is_argument else 'a view of'} {self.memory.name!r}"


class Shape(Runtime):
    """`t.shape`, whose length is known only at launch."""

    def __init__(self, tensor: Strided) -> None:
        self.tensor = tensor

    def nodes(self) -> Sequence[Node]:
        return self.tensor.nodes()

    @property
    def class_name(self) -> str:
        return "Shape"

    def __str__(self) -> str:
        return f"the shape of {self.tensor.memory.name!r}"


class Place(Runtime):
    """An item of an array, or the field at the byte `start` of one. Kernels hold only atomics'."""

    def __init__(self, memory: Memory, item: Item, offset: Node, ok: Node, start: int = 0) -> None:
        self.start = start
        self.memory = memory
        self.item = item
        self.offset = offset
        self.ok = ok

    def nodes(self) -> Sequence[Node]:
        return (self.offset, self.ok)

    @property
    def class_name(self) -> str:
        return "Atomic"

    def __str__(self) -> str:
        return f"an atomic of {self.memory.name!r}"


def memories_in(value: object) -> set[Memory]:
    """The arrays that a value gives access to."""
    parts = leaves(value)
    return {part.memory.base for part in parts if isinstance(part, View | Strided | Place)}
