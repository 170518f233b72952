"""Arrays and tensors: as annotations of parameters, and as what a kernel indexes."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar, overload

from cubecl._compiler import frontend
from cubecl._language.declaring import builtin, emit, value_class
from cubecl._language.items import Items
from cubecl.types._parameters import Annotation, BufferParameter, Item

if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence
    from types import EllipsisType

    from numpy.typing import NDArray

    _Slice: TypeAlias = slice[int | None, int | None, None]
    _ViewKey: TypeAlias = _Slice | EllipsisType | tuple[int | _Slice | EllipsisType, ...]

_ItemKey: TypeAlias = int | tuple[int, ...]
_T = TypeVar("_T")
_U = TypeVar("_U")


@value_class
class Array(Annotation, Items[_T, int]):
    """`Array[T]` takes any C-contiguous array, and sees it flat."""

    def __class_getitem__(cls, item: Item) -> BufferParameter:
        return BufferParameter("array", item)

    @overload
    def __getitem__(self, key: int) -> _T: ...
    @overload
    def __getitem__(self, key: _Slice) -> Array[_T]: ...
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
    def buffer(self) -> Array[_T]:
        """All the items, along one axis."""
        return emit(frontend.arrays.flattened, self)

    @builtin
    def stride(self, axis: int) -> int:
        """How many items apart the neighbours along an axis lie."""
        return emit(frontend.arrays.stride, self, axis)

    @builtin
    def view(self, ty: type[_U]) -> Array[_U]:
        """The same memory as items of another type, as many as fit whole."""
        return emit(frontend.reinterpreting.view, self, ty)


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
class Tensor(Annotation, Items[_T, _ItemKey]):
    """`Tensor[T]` takes any array without negative strides, and keeps its shape and strides."""

    def __class_getitem__(cls, item: Item) -> BufferParameter:
        return BufferParameter("tensor", item)

    @overload
    def __getitem__(self, key: _ItemKey) -> _T: ...  # type: ignore[overload-overlap]
    @overload
    def __getitem__(self, key: _ViewKey) -> Tensor[_T]: ...
    @builtin
    def __getitem__(self, key: Any) -> Any:
        """An item, or with a slice or `...` a view. Out of range, an item reads as 0."""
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
        """The number of axes."""
        return emit(frontend.arrays.ndim, self)

    @property
    @builtin
    def size(self) -> int:
        """The number of items."""
        return emit(frontend.arrays.size, self)

    @property
    @builtin
    def buffer(self) -> Array[_T]:
        """The memory from the first item to the last, gaps included."""
        return emit(frontend.arrays.flattened, self)

    @builtin
    def stride(self, axis: int) -> int:
        """How many items apart the neighbours along an axis lie."""
        return emit(frontend.arrays.stride, self, axis)

    @builtin
    def view(self, ty: type[_U]) -> Tensor[_U]:
        """The same memory as items of another type. Another size changes the last axis."""
        return emit(frontend.reinterpreting.view, self, ty)


if TYPE_CHECKING:

    class Array2D(Tensor[_T]):
        """A declared array of two axes, of which one index gives a row."""

        @overload  # type: ignore[override]
        def __getitem__(self, key: tuple[int, int]) -> _T: ...  # type: ignore[overload-overlap]
        @overload
        def __getitem__(self, key: int) -> Array[_T]: ...
        @overload
        def __getitem__(self, key: _ViewKey) -> Tensor[_T]: ...
        def __getitem__(self, key: Any) -> Any: ...
        def __iter__(self) -> Iterator[Array[_T]]: ...  # type: ignore[override]

    class Array3D(Tensor[_T]):
        """A declared array of three axes."""

        @overload  # type: ignore[override]
        def __getitem__(self, key: tuple[int, int, int]) -> _T: ...  # type: ignore[overload-overlap]
        @overload
        def __getitem__(self, key: tuple[int, int]) -> Array[_T]: ...  # type: ignore[overload-overlap]
        @overload
        def __getitem__(self, key: int) -> Array2D[_T]: ...
        @overload
        def __getitem__(self, key: _ViewKey) -> Tensor[_T]: ...
        def __getitem__(self, key: Any) -> Any: ...
        def __iter__(self) -> Iterator[Array2D[_T]]: ...  # type: ignore[override]


@overload
def shared_array(ty: type[_T], shape: int | tuple[int], align: int | None = None) -> Array[_T]: ...  # type: ignore[overload-overlap]
@overload
def shared_array(ty: type[_T], shape: tuple[int, int], align: int | None = None) -> Array2D[_T]: ...
@overload
def shared_array(
    ty: type[_T], shape: tuple[int, int, int], align: int | None = None
) -> Array3D[_T]: ...
@overload
def shared_array(ty: type[_T], shape: Sequence[int], align: int | None = None) -> Tensor[_T]: ...
@builtin
def shared_array(ty: Any, shape: Any, align: int | None = None) -> Any:
    """An array that the units of a cube share. It starts with unspecified contents."""
    return emit(frontend.declarations.shared_array, ty, shape, align)


@overload
def local_array(ty: type[_T], shape: int | tuple[int]) -> Array[_T]: ...  # type: ignore[overload-overlap]
@overload
def local_array(ty: type[_T], shape: tuple[int, int]) -> Array2D[_T]: ...
@overload
def local_array(ty: type[_T], shape: tuple[int, int, int]) -> Array3D[_T]: ...
@overload
def local_array(ty: type[_T], shape: Sequence[int]) -> Tensor[_T]: ...
@builtin
def local_array(ty: Any, shape: Any) -> Any:
    """An array of the unit's own, filled with zeros."""
    return emit(frontend.declarations.local_array, ty, shape)


@overload
def const_array(ty: type[_T], values: Sequence[complex]) -> Array[_T]: ...
@overload
def const_array(ty: type[_T], values: Sequence[Any] | NDArray[Any]) -> Tensor[_T]: ...
@builtin
def const_array(ty: Any, values: Any) -> Any:
    """A read-only array of compile-time values, which may be indexed at run time."""
    return emit(frontend.declarations.const_array, ty, values)


@builtin
def bitcast(v: object, ty: type[_T]) -> _T:
    """The value of type `ty` that has the bytes of `v`, and so must have its size.

    With a scalar type as large as a vector's lanes, it converts each lane.
    """
    return emit(frontend.reinterpreting.bitcast, v, ty)
