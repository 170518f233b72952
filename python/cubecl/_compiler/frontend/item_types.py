"""The types of the items of arrays, and the memory that holds each.

| item                               | its memory holds                    |
|------------------------------------|-------------------------------------|
| a scalar, or a vector of 2^n lanes | just that                           |
| another vector                     | its lanes                           |
| a record whose scalars are alike   | those scalars                       |
| another record                     | words as wide as its widest scalars |

A record is a struct or a complex number. Its narrower fields are reached through overlays.
"""

from typing import NamedTuple

from cubecl._compiler.frontend.context import Context
from cubecl._compiler.frontend.signature import check_item, computed_as, has_lanes
from cubecl._compiler.frontend.values import Item, Kind, Record, describe
from cubecl._compiler.ir import bits
from cubecl._compiler.ir.nodes import Memory
from cubecl._errors import CompileError
from cubecl.types import AtomicType, ScalarType, VectorType, bool_
from cubecl.types._dtypes import as_type
from cubecl.types._parameters import is_record, split_item
from cubecl.types._structs import Layout, layout


def scalar_type(ty: object, user: str) -> ScalarType:
    """An argument that must be a scalar type."""
    ty = as_type(ty)
    if not isinstance(ty, ScalarType):
        raise CompileError(f"{user} takes a type such as f32, not {describe(ty)}")
    return computed_as(ty)


def item_kind(ty: object, user: str) -> Kind:
    """An argument that must be a scalar, vector or atomic type."""
    if not isinstance(ty, VectorType | AtomicType):
        return Kind(scalar_type(ty, user))
    try:
        inner, width, is_atomic = split_item(ty)
    except (TypeError, ValueError) as error:
        raise CompileError(str(error)) from None
    scalar = scalar_type(inner, user)
    check_item(scalar, width, is_atomic)
    return Kind(scalar, width if has_lanes(ty) else None)


def item_type(ty: object, user: str) -> Item:
    """An argument that must be a type that an array can hold."""
    ty = as_type(ty)
    if not is_record(ty):
        return item_kind(ty, user)
    record = Record(layout(ty))
    for _, leaf in record.layout.leaves():
        item_kind(leaf.type, user)
    return record


def field_item(part: Layout) -> Item:
    """The type of a record's field."""
    return Record(part) if part.fields else item_kind(part.type, "a field")


def has_atomics(ty: object, item: Item) -> bool:
    """Whether a type, which `item_type` made `item` of, is atomic or has an atomic field."""
    types = [leaf.type for _, leaf in item.layout.leaves()] if isinstance(item, Record) else [ty]
    return any(isinstance(part, AtomicType) for part in types)


def scalars_in(b: Context, item: Item) -> set[ScalarType]:
    """The IR's types of an item's scalars."""
    if isinstance(item, Kind):
        return {b.resolve(item.scalar)}
    return {item_kind(leaf.type, "a field").scalar for _, leaf in item.layout.leaves()}


def size_of(b: Context, item: Item) -> int:
    """An item's bytes."""
    if isinstance(item, Record):
        return item.layout.size
    return b.resolve(item.scalar).size * (item.lanes or 1)


def span_of(b: Context, item: Item, memory: Memory) -> int:
    """By how much the offset grows from one item to the next."""
    return size_of(b, item) // memory.item_size


class Storage(NamedTuple):
    """What a `Memory` is declared with."""

    scalar: ScalarType
    width: int = 1
    layout: Layout | None = None


def storage_of(b: Context, item: Item) -> Storage:
    scalar, *others = scalars_in(b, item)
    if isinstance(item, Record):
        return Storage(bits.unsigned(item.layout.align) if others else scalar, 1, item.layout)
    lanes = item.lanes or 1
    if lanes.bit_count() == 1:
        return Storage(scalar, lanes)
    return Storage(scalar, 1, layout(VectorType(scalar, lanes)))


def carrier(memory: Memory, ty: ScalarType) -> Memory:
    """The form of a memory whose scalars have the size of `ty`, and can hold its bits.

    That is its own type if it can be, so that accesses of one size are seen to be neighbours.
    """
    base = memory.base
    is_lossy = base.scalar is bool_ and (ty is not bool_ or base.width > 1)
    is_alike = base.scalar.size == ty.size and not is_lossy
    return base.overlay(base.scalar if is_alike else bits.unsigned(ty.size))
