"""Arrays and tensors: as annotations of parameters, and as what a kernel indexes."""

from __future__ import annotations

from typing import Any

from cubecl._compiler import frontend
from cubecl._language.declaring import builtin, emit, value_class
from cubecl.types._parameters import Annotation, BufferParameter, Item


@value_class
class Array(Annotation):
    """`Array[T]` takes any C-contiguous array, and sees it flat."""

    def __class_getitem__(cls, item: Item) -> BufferParameter:
        return BufferParameter("array", item)

    @builtin
    def __getitem__(self, key: Any) -> Any:
        """An item, a row or a slice. Out of range, an item reads as 0."""
        return emit(frontend.arrays.read, self, key)

    @builtin
    def __len__(self) -> int:
        """The length of the first axis."""
        return emit(frontend.arrays.extent, self, 0)

    @property
    @builtin
    def shape(self) -> tuple[int, ...]:
        """The length of each axis."""
        return emit(frontend.arrays.shape, self)

    @property
    @builtin
    def ndim(self) -> int:
        """The number of axes, which is 1 for an argument."""
        return emit(frontend.arrays.ndim, self)

    @property
    @builtin
    def size(self) -> int:
        """The number of items."""
        return emit(frontend.arrays.size, self)

    @property
    @builtin
    def buffer(self) -> Array:
        """All the items, along one axis."""
        return emit(frontend.arrays.flattened, self)


@value_class
class Shape:
    """A tensor's `shape`, whose length is known only at launch."""

    @builtin
    def __getitem__(self, axis: int) -> int:
        """The length of an axis. A negative one counts from the last."""
        return emit(frontend.arrays.shape_item, self, axis)

    @builtin
    def __len__(self) -> int:
        """The number of axes."""
        return emit(frontend.arrays.ndim, self)


@value_class
class Tensor(Annotation):
    """`Tensor[T]` takes any array without negative strides, and keeps its shape and strides."""

    def __class_getitem__(cls, item: Item) -> BufferParameter:
        return BufferParameter("tensor", item)

    @builtin
    def __getitem__(self, key: Any) -> Any:
        """The item at an index for each axis. Out of range, it reads as 0."""
        return emit(frontend.arrays.read, self, key)

    @builtin
    def __len__(self) -> int:
        """The length of the first axis."""
        return emit(frontend.arrays.extent, self, 0)

    @property
    @builtin
    def shape(self) -> Shape:
        """The length of each axis."""
        return emit(frontend.arrays.shape, self)

    @property
    @builtin
    def ndim(self) -> int:
        """The number of axes."""
        return emit(frontend.arrays.ndim, self)

    @property
    @builtin
    def size(self) -> int:
        """The number of items."""
        return emit(frontend.arrays.size, self)

    @property
    @builtin
    def buffer(self) -> Array:
        """The memory from the first item to the last, gaps included."""
        return emit(frontend.arrays.flattened, self)

    @builtin
    def stride(self, axis: int) -> int:
        """How many items apart the neighbours along an axis lie."""
        return emit(frontend.arrays.stride, self, axis)


@builtin
def shared_array(ty: Any, shape: Any, align: int | None = None) -> Array:
    """An array that the units of a cube share. It starts with unspecified contents."""
    return emit(frontend.declarations.shared_array, ty, shape, align)


@builtin
def local_array(ty: Any, shape: Any) -> Array:
    """An array of the unit's own, filled with zeros."""
    return emit(frontend.declarations.local_array, ty, shape)


@builtin
def const_array(ty: Any, values: Any) -> Array:
    """A read-only array of compile-time values, which may be indexed at run time."""
    return emit(frontend.declarations.const_array, ty, values)


@builtin
def bitcast(v: Any, ty: Any) -> Any:
    """The value of type `ty` that has the bits of `v`."""
    kind = frontend.declarations.item_kind(ty, "the second argument of bitcast()")
    return emit(frontend.arithmetic.bitcast, v, kind)
