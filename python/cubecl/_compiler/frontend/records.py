"""Takes an item apart into scalars, and makes a struct or a complex number from its fields."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from cubecl._compiler.frontend import annotations, complex_numbers, structs, vectors
from cubecl._compiler.frontend.context import Context
from cubecl._compiler.frontend.conversion import coerce
from cubecl._compiler.frontend.item_types import field_item
from cubecl._compiler.frontend.values import Item, Kind, Record, describe
from cubecl._compiler.ir.nodes import Node
from cubecl._errors import CompileError
from cubecl.types import ComplexType, VectorType
from cubecl.types._structs import field_names


class Scalar(NamedTuple):
    """A value, and the byte of its item at which it starts."""

    start: int
    node: Node


def make(b: Context, record: Record, fields: Mapping[str, Any]) -> Any:
    if isinstance(record.layout.type, ComplexType):
        return complex_numbers.make(*fields.values())
    struct = structs.make(b, record.layout.type, fields)
    if not isinstance(struct, tuple):
        b.item_copies[id(struct)] = None
    return struct


def fields_of(b: Context, value: Any, record: Record, into: str) -> Mapping[str, Any]:
    """The fields of a value that is assigned to a record."""
    ty, names = record.layout.type, tuple(field.name for field in record.layout.fields)
    if isinstance(ty, ComplexType):
        number = complex_numbers.coerce(b, value, ty, into)
        return {"real": number.real, "imag": number.imag}
    if isinstance(value, np.void) and value.dtype.names == names:
        return {name: value[name] for name in names}
    if not isinstance(value, ty) or field_names(type(value)) != names:
        raise CompileError(f"{into} takes {record}, and got {describe(value)}")
    fields = structs.fields(b, value)
    if missing := [name for name in names if name not in fields]:
        raise CompileError(f"{record}.{missing[0]} has not been assigned")
    return fields


def lanes_of(b: Context, value: Any, kind: Kind, into: str) -> list[Node]:
    """A value's lanes as an array holds them, which for `isize` is in the launch's width."""
    value = vectors.from_host(b, value)
    if kind.lanes and type(value) in (tuple, list, np.ndarray):
        value = annotations.converted(b, VectorType(kind.scalar, kind.lanes), value, into)
    return [b.cast(lane, b.resolve(kind.scalar)) for lane in coerce(b, value, kind, into).lanes]


def scalars_of(b: Context, value: Any, item: Item, into: str, start: int = 0) -> Iterator[Scalar]:
    """The scalars of a value that is assigned to an item, in the order in which they lie."""
    if isinstance(item, Kind):
        for number, lane in enumerate(lanes_of(b, value, item, into)):
            yield Scalar(start + number * lane.type.size, lane)
        return
    fields = fields_of(b, value, item, into)
    for name, offset, part in item.layout.fields:
        yield from scalars_of(b, fields[name], field_item(part), f"{item}.{name}", start + offset)


def assembled(b: Context, item: Item, leaf: Callable[[int, Kind], Any], start: int = 0) -> Any:
    """An item whose numbers and vectors `leaf` gives, by the byte at which each starts."""
    if isinstance(item, Kind):
        return leaf(start, item)
    fields = {
        name: assembled(b, field_item(part), leaf, start + offset)
        for name, offset, part in item.layout.fields
    }
    return make(b, item, fields)
