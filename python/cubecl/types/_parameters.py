"""The annotations of kernel parameters, which also make up the signature of a packer."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from types import UnionType
from typing import Any, Literal, TypeVar, Union, get_args, get_origin

from cubecl.types._base import Frozen, MayBeOptional, check_count
from cubecl.types._composites import AtomicType, VectorType
from cubecl.types._dtypes import as_type
from cubecl.types._scalars import ComplexType, ScalarType
from cubecl.types._structs import is_struct

BufferKind = Literal["array", "tensor", "tensor_map"]
Item = ScalarType | VectorType | AtomicType | ComplexType | TypeVar | type


def is_record(item: object) -> bool:
    """Whether an item has named parts: it is a struct or a complex number."""
    return isinstance(item, ComplexType) or is_struct(item)


def split_item(item: object) -> tuple[Any, Any, bool]:
    """The scalar of a buffer's item, its lanes, and whether it is atomic.

    A record is its own scalar, of one lane. The scalar and the lanes may be type variables.
    """
    if is_record(item):
        return item, 1, False
    is_atomic = isinstance(item, AtomicType)
    inner = item.inner if isinstance(item, AtomicType) else item
    scalar, width = inner, 1
    if isinstance(inner, VectorType):
        scalar, width = inner.inner, inner.vectorization
    if not isinstance(scalar, ScalarType | TypeVar):
        raise TypeError(
            "an item is a scalar type such as f32, a Vector or Atomic of one, a complex type, a "
            f"NamedTuple or a dataclass, or a TypeVar, not {item!r}"
        )
    return scalar, width, is_atomic


def vector_of(arguments: object) -> VectorType:
    """`Vector[arguments]`. The width is an int, a `Literal` of one, or a type variable."""
    if not isinstance(arguments, tuple) or len(arguments) != 2:
        raise TypeError("Vector takes a scalar type and a width, as in Vector[f32, 4]")
    scalar, width = arguments
    vector = VectorType(as_type(scalar), without_literal(width))
    split_item(vector)
    return vector


def without_literal(width: Any) -> Any:
    """3 for `Literal[3]`. Anything else comes back as it is."""
    is_literal = get_origin(width) is Literal and len(get_args(width)) == 1
    return get_args(width)[0] if is_literal else width


def atomic_of(item: object) -> AtomicType:
    """`Atomic[item]`."""
    atomic = AtomicType(as_type(item))
    split_item(atomic)
    return atomic


def substitute(ty: Any, bindings: Mapping[str, Any]) -> Any:
    """An annotation with the type variables that `bindings` names replaced."""
    match ty:
        case TypeVar():
            return bindings.get(ty.__name__, ty)
        case VectorType():
            scalar, width = substitute(ty.inner, bindings), substitute(ty.vectorization, bindings)
            return vector_of((scalar, width))
        case AtomicType():
            return atomic_of(substitute(ty.inner, bindings))
        case BufferParameter():
            return BufferParameter(ty.kind, substitute(ty.item, bindings))
    origin: Any = Union if isinstance(ty, UnionType) else get_origin(ty)
    if origin in (tuple, Union) or is_struct(origin):
        return origin[tuple(substitute(it, bindings) for it in get_args(ty))]
    return ty


def item_text(item: object) -> str:
    """An item as it is written in an annotation."""
    if isinstance(item, VectorType):
        return f"Vector[{item_text(item.inner)}, {item_text(item.vectorization)}]"
    if isinstance(item, AtomicType):
        return f"Atomic[{item_text(item.inner)}]"
    if isinstance(item, ComplexType):
        return f"complex{item.size_bits}"
    return item.__name__ if isinstance(item, TypeVar | type) else repr(item)


class BufferParameter(MayBeOptional):
    """What `Array[T]`, `Tensor[T]` and `TensorMap[T]` give."""

    kind: BufferKind
    item: Item

    def __init__(self, kind: BufferKind, item: Item) -> None:
        item = as_type(item)
        split_item(item)
        self._freeze(kind=kind, item=item)

    def __repr__(self) -> str:
        return f"{self.kind.title().replace('_', '')}[{item_text(self.item)}]"


class ComptimeParameter(MayBeOptional):
    """What `Comptime[hint]` gives. The hint is for readers, and is not enforced."""

    hint: object

    def __init__(self, hint: object) -> None:
        self._freeze(hint=hint)

    def __repr__(self) -> str:
        return f"Comptime[{self.hint.__name__ if isinstance(self.hint, type) else self.hint}]"


class Alias(Frozen):
    """In a packer's signature, an output that reuses the buffer of the argument at `position`."""

    position: int

    def __init__(self, position: int) -> None:
        self._freeze(position=check_count("position", position))


class Annotation:
    """A class whose square brackets give the type of a parameter or of an item."""

    _example = "f32"

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        name = type(self).__name__
        raise TypeError(f"{name} takes square brackets, as in {name}[{self._example}]")


class TensorMap(Annotation):
    """`TensorMap[T]`, in a packer's signature, is a tensor passed with a CUDA descriptor."""

    def __class_getitem__(cls, item: Item) -> BufferParameter:
        return BufferParameter("tensor_map", item)


class Comptime(Annotation):
    """`Comptime[int]` takes any hashable value, and compiles a variant of the kernel for each."""

    _example = "int"

    def __class_getitem__(cls, hint: object) -> ComptimeParameter:
        return ComptimeParameter(hint)


def is_comptime(annotation: object) -> bool:
    return annotation is Comptime or isinstance(annotation, ComptimeParameter)


def __getattr__(name: str) -> Any:
    """Stored pickles may name these classes as this module's."""
    if name not in ("Array", "Atomic", "Tensor", "Vector"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(sys.modules["cubecl"], name)
