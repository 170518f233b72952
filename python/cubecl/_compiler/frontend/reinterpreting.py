"""The same bytes as another type: `bitcast` for a value, and `view` for an array."""

from math import gcd
from typing import Any

from cubecl._compiler.frontend import arithmetic, complex_numbers, records, tensors
from cubecl._compiler.frontend.array_values import Axis, Strided, View
from cubecl._compiler.frontend.context import Context
from cubecl._compiler.frontend.conversion import convert, require_number, spelled, typed
from cubecl._compiler.frontend.item_types import (
    carrier,
    has_atomics,
    item_type,
    scalars_in,
    size_of,
    span_of,
)
from cubecl._compiler.frontend.values import Item, Kind, Value, is_complex
from cubecl._compiler.ir import bits, ops
from cubecl._compiler.ir.builder import is_const
from cubecl._compiler.ir.nodes import Buffer, Memory, Node
from cubecl._errors import CompileError
from cubecl.types import AtomicType, ComplexType, bool_, f32, f64, isize, usize
from cubecl.types._structs import is_struct

_BITCAST = "the second argument of bitcast()"


def bitcast(b: Context, value: Any, ty: object) -> Any:
    """A scalar type whose size is that of a vector's lanes stands for a vector of it."""
    target = item_type(ty, _BITCAST)
    if not is_complex(value) and not is_struct(type(value)):
        require_number(value)
        value = typed(b, value)
        if isinstance(target, Kind) and _goes_by_lane(value.kind, target):
            return arithmetic.bitcast(b, value, target)
    source = _type_of(b, value, size_of(b, target))
    for side in (source, target):
        _require_fixed_size(side, "bitcast()", bool_)
    if has_atomics(type(value), source) or has_atomics(ty, target):
        raise CompileError("bitcast() works on values, and an Atomic is a place in an array")
    if isinstance(source, Kind):
        b.floats.note_integer_needed(value.site)
        value = convert(b, value, source)
    if size_of(b, source) != size_of(b, target) and not getattr(value, "provisional", False):
        raise CompileError(
            f"bitcast() keeps the size, but {source} has {8 * size_of(b, source)} bits and "
            f"{target} has {8 * size_of(b, target)}"
        )
    scalars = list(records.scalars_of(b, value, source, "bitcast()"))

    def leaf(start: int, kind: Kind) -> Value:
        starts = range(start, start + size_of(b, kind), kind.scalar.size)
        return Value(kind, [bits.read(b, scalars, byte, kind.scalar) for byte in starts])

    return records.assembled(b, target, leaf)


def _goes_by_lane(source: Kind, target: Kind) -> bool:
    if target.lanes == source.lanes or {source.scalar, target.scalar} & {isize, usize}:
        return True
    sizes = {scalar.size for scalar in (source.scalar, source.narrow) if scalar}
    return target.lanes is None and target.scalar.size in sizes


def _type_of(b: Context, value: Any, wanted: int) -> Item:
    """The type of a value. One that leaves it open gets that of `wanted` bytes, if it can."""
    if isinstance(value, Value):
        narrow = Kind(value.kind.narrow or value.type, value.kind.lanes)
        return narrow if size_of(b, narrow) == wanted else Kind(value.type, value.kind.lanes)
    if not is_complex(value):
        return item_type(type(value), "bitcast()")
    real = complex_numbers.as_struct(value).real
    is_open = not isinstance(real, Value) or real.kind.is_untyped
    is_wide = wanted == 2 * f64.size if is_open else real.type is f64
    return item_type(ComplexType(f64 if is_wide else f32), "bitcast()")


def _require_fixed_size(item: Item, user: str, *refused: object) -> None:
    if isinstance(item, Kind) and item.scalar in (isize, usize, *refused):
        raise CompileError(f"{user} needs types of a fixed size, not {spelled(item.scalar)}")


def view(b: Context, array: View | Strided, ty: object) -> View | Strided:
    """`array.view(ty)`. As in NumPy, the last axis takes up a change of the item's size."""
    item = item_type(ty, "view()")
    for side in (array.item, item):
        _require_fixed_size(side, "view()")
    memory, base = _memory_for(b, array, item, ty), array.memory.base
    base.is_viewed = True
    finest = min(scalar.size for scalar in (memory.scalar, *scalars_in(b, item)))
    if isinstance(base, Buffer) and finest < (base.counted_in or base.scalar.size):
        base.counted_in = finest
    old, new = size_of(b, array.item), size_of(b, item)
    offset = _rescaled(b, array.offset, array.memory.item_size, memory.item_size)
    if isinstance(array, View):
        *outer, last = array.shape
        if outer and last.integer * old % new:
            raise CompileError(
                f"a row of {array} has {last.integer * old} bytes, which is no multiple of the "
                f"{new} of {item}: view its .buffer"
            )
        return View(memory, item, offset, [*outer, _rescaled(b, last, old, new)], array.ok)
    if old != new:
        array = tensors.with_ends(b, array, 0, 1)
    factor = array.memory.item_size // memory.item_size
    front, back = (
        [axis._replace(scale=axis.scale * factor) for axis in axes]
        for axes in (array.front, array.back)
    )
    rest = array.rest and array.rest._replace(scale=array.rest.scale * factor)
    if old != new:
        length = _rescaled(b, _contiguous_axis(b, array).length, old, new)
        (back or front)[-1] = Axis(length, b.index(1), span_of(b, item, memory))
    return Strided(memory, item, offset, array.ok, front, rest, back)


def in_common_words(b: Context, *arrays: View) -> list[View]:
    """Flat arrays of one item type, as arrays whose memories have one type too, for a copy."""
    memories = [array.memory for array in arrays]
    if len({(memory.scalar, memory.width) for memory in memories}) > 1:
        word = bits.unsigned(min(memory.scalar.size for memory in memories))
        memories = [memory.overlay(word) for memory in memories]
    words = []
    for array, memory in zip(arrays, memories, strict=True):
        memory.base.is_viewed |= memory is not array.memory or len(scalars_in(b, array.item)) > 1
        offset = b.mul(array.offset, array.memory.item_size // memory.item_size)
        length = b.mul(array.shape[0], span_of(b, array.item, memory))
        words.append(View(memory, Kind(memory.scalar), offset, (length,), array.ok))
    return words


def _rescaled(b: Context, count: Node, old: int, new: int) -> Node:
    """How many whole pieces of `new` bytes fit in `count` of `old` bytes."""
    return b.apply(ops.FLOOR_DIV, b.mul(count, old // gcd(old, new)), new // gcd(old, new))


def _contiguous_axis(b: Context, tensor: Strided) -> Axis:
    """The last axis, whose items must be adjacent."""
    for axis in [*tensor.front, *tensor.back][-1:]:
        if axis.is_last and isinstance(tensor.memory.base, Buffer):
            tensor.memory.base.dense_rows = True
            return axis
        if is_const(axis.stride, 1) and axis.scale == span_of(b, tensor.item, tensor.memory):
            return axis
    raise CompileError(
        f"view() as items of another size needs a contiguous last axis, which {tensor} lacks: "
        "take the view first, and then index it"
    )


def _memory_for(b: Context, array: View | Strided, item: Item, ty: object) -> Memory:
    """The form of an array's memory that a view has: no wider than its start is aligned for."""
    old, scalars = array.memory, scalars_in(b, item)
    widest = max(scalars, key=lambda scalar: scalar.size)
    is_alike = isinstance(item, Kind) and (item.lanes, widest.size) == (old.width, old.scalar.size)
    if is_alike and old.width > 1 and bool_ not in (widest, old.scalar):
        return old
    if widest.size > old.scalar.size and _can_align(array, widest.size):
        old.base.align = max(old.base.align or 0, widest.size)
    elif widest.size > old.scalar.size:
        widest = bits.unsigned(old.scalar.size)
    if has_atomics(ty, item):
        if old.space not in ("global", "shared"):
            raise CompileError(f"a {old.space} array cannot be Atomic, as no other unit writes it")
        if any(scalar.size > widest.size for scalar in scalars):
            raise CompileError(
                f"{array} is not aligned for the atomics of {item}: declare it with a wider type"
            )
    if isinstance(ty, AtomicType):
        return old.overlay(widest, atomic=True)
    return carrier(old, widest)


def _can_align(array: View | Strided, size: int) -> bool:
    """Whether an array starts at a multiple of `size` if its memory does, which we can ask for."""
    offset, memory = array.offset, array.memory
    is_ours = isinstance(array, View) and memory.space == "shared"
    return is_ours and offset.op is ops.CONST and offset.integer * memory.item_size % size == 0
