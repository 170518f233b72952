"""Shared, local and constant arrays."""

import math
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from cubecl._compiler import limits
from cubecl._compiler.frontend import comptime, places, records, vectors
from cubecl._compiler.frontend.array_values import Place, View, memories_in
from cubecl._compiler.frontend.context import Context
from cubecl._compiler.frontend.conversion import cast, convert
from cubecl._compiler.frontend.item_types import (
    has_atomics,
    item_type,
    scalars_in,
    span_of,
    storage_of,
)
from cubecl._compiler.frontend.promotion import is_storage_only
from cubecl._compiler.frontend.values import (
    Kind,
    Record,
    describe,
    first_runtime,
    leaves,
    static_int,
)
from cubecl._compiler.ir import numbers, ops
from cubecl._compiler.ir.nodes import Memory, Op, Space
from cubecl._compiler.ir.numbers import Number
from cubecl._errors import CompileError
from cubecl.types import AtomicType

_Table = tuple[tuple[int, ...], list[Number]]  # A shape, and the scalars of a memory.
_LIMITS = {
    "shared": limits.SHARED_BYTES,
    "local": limits.LOCAL_BYTES,
    "constant": limits.CONSTANT_BYTES,
}


def _declare(b: Context, space: Space, ty: object, shape: Any, align: int | None = None) -> View:
    item = item_type(ty, f"the first argument of {space.removesuffix('ant')}_array(f32, ...)")
    if has_atomics(ty, item) and space != "shared":
        raise CompileError(f"a {space} array cannot be Atomic, as no other unit writes to it")
    sizes = shape if isinstance(shape, tuple | list) else [shape]
    extents = [static_int(size, f"the size of a {space} array") for size in sizes]
    if not 1 <= len(extents) <= limits.ARRAY_RANK or min(extents) < 1:
        raise CompileError(
            f"a {space} array needs 1 to {limits.ARRAY_RANK} positive sizes, not {tuple(extents)}"
        )
    place = (b.location and b.location[:5], space, ty, tuple(extents), align)
    if b.spare.get(place):
        memory, barrier = b.spare[place].pop()
        if barrier:
            b.emit(barrier)  # Other units may still be reading what the last call left.
    else:
        scalar, width, layout = storage_of(b, item)
        memory = Memory(space, space, scalar, width, atomic=isinstance(ty, AtomicType), align=align)
        memory.length, memory.layout = math.prod(extents) * span_of(b, item, memory), layout
        b.declared_at[memory] = place
        _require_room(sum(other.size for other in b.declared_at if other.space == space), space)
    b.arrays.append(memory)
    return View(memory, item, b.offset(0), [b.index(extent) for extent in extents])


def release(b: Context, first: int, result: object, barriers: Counter[Op]) -> None:
    """Let a later call of a helper reuse the shared arrays that it declared and did not return.

    The widest of the `barriers` in the helper goes between its calls.
    """
    widest = next((op for op in (ops.SYNC_CUBE, ops.SYNC_PLANE) if barriers[op]), None)
    kept = memories_in(result)
    # A lambda or a generator may hold any of them.
    is_opaque = any(callable(part) or isinstance(part, Iterator) for part in leaves(result))
    declared, b.arrays[first:] = b.arrays[first:], []
    for memory in declared:
        if is_opaque or memory in kept:
            b.arrays.append(memory)
        elif memory.space == "shared":
            b.spare.setdefault(b.declared_at[memory], []).append((memory, widest))


def shared_array(b: Context, ty: object, shape: Any, align: Any = None) -> View:
    if align is not None:
        align = static_int(align, "align")
        if not 1 <= align <= limits.ALIGNMENT or align & (align - 1):
            raise CompileError(
                f"align must be a power of two up to {limits.ALIGNMENT}, not {align}"
            )
    view = _declare(b, "shared", ty, shape, align)
    if align is not None:
        view.memory.align = max(align, view.memory.item_size, view.memory.align or 0)
    return view


def local_array(b: Context, ty: object, shape: Any) -> View:
    view = _declare(b, "local", ty, shape)
    memory = view.memory
    # Fields of several types are each cleared as their own, as they are accessed later.
    is_mixed = len(scalars_in(b, view.item)) > 1
    item = view.item if is_mixed or not memory.layout else Kind(memory.scalar)
    span = span_of(b, item, memory)
    with b.count(0, memory.length // span) as index:
        places.clear(b, Place(memory, item, b.mul(b.offset(index), span), view.ok))
    return view


def const_array(b: Context, ty: object, values: Any) -> View:
    item = item_type(ty, "const_array()")
    if isinstance(item, Record):
        shape, scalars = _table_of_records(b, item, values)
    else:
        shape, scalars = _table_of_numbers(b, item, _on_host(values))
    key = (ty, shape, repr(scalars))  # A helper declares its table at each call.
    if key not in b.tables:
        view = b.tables[key] = _declare(b, "constant", ty, shape)
        view.memory.values = scalars
        view.memory.is_viewed = len(scalars_in(b, item)) > 1  # It is filled word by word.
    return b.tables[key]


def _on_host(values: Any) -> Any:
    is_nested = isinstance(values, tuple | list)
    return list(map(_on_host, values)) if is_nested else vectors.to_host(values)


def _table_of_numbers(b: Context, item: Kind, values: Any) -> _Table:
    if (found := first_runtime(values)) is not None:
        raise CompileError(f"const_array() takes compile-time numbers, not {describe(found)}")
    table = comptime.run(np.array, values, dtype=object)
    if item.lanes and table.shape[-1:] != (item.lanes,):
        raise CompileError(f"each item of this const_array needs {item.lanes} values")
    _require_room(table.size * b.resolve(item.scalar).size)
    # A cast would saturate to e4m3 or e5m2, and a table must hold what it was given.
    typed = convert if is_storage_only(item.scalar) else cast
    shape = table.shape[:-1] if item.lanes else table.shape
    return shape, [typed(b, number, item).lanes[0].value for number in table.flat]


def _table_of_records(b: Context, item: Record, values: Any) -> _Table:
    shape, items = [], [values]
    while items and all(type(it) in (tuple, list) or _has_axes(it) for it in items):
        if len({len(row) for row in items}) > 1:
            raise CompileError("the rows of this const_array differ in length")
        shape.append(len(items[0]))
        _require_room(math.prod(shape) * item.layout.size)
        items = [it for row in items for it in row]
    data = bytearray(len(items) * item.layout.size)
    for first, value in zip(range(0, len(data), item.layout.size), items, strict=True):
        for start, node in records.scalars_of(b, value, item, "const_array()", first):
            if node.op is not ops.CONST:
                raise CompileError(
                    f"const_array() takes compile-time values, and this {item} is not"
                )
            data[start : start + node.type.size] = numbers.to_bytes(node.type, node.value)
    return tuple(shape), numbers.from_bytes(storage_of(b, item).scalar, bytes(data))


def _has_axes(value: object) -> bool:
    return isinstance(value, np.ndarray) and value.ndim > 0


def _require_room(size: int, space: Space = "constant") -> None:
    if size > _LIMITS[space]:
        raise CompileError(
            f"the kernel's {space} arrays take {size:,} bytes, past the limit of {_LIMITS[space]:,}"
        )
