"""Indexing, slicing, loads and stores, and the index checks that go with them."""

import math
from collections.abc import Sequence
from functools import reduce
from typing import Any

from cubecl._compiler import limits
from cubecl._compiler.frontend.context import Context
from cubecl._compiler.frontend.conversion import (
    coerce,
    convert,
    convert_all,
    integer,
    require_assignable,
)
from cubecl._compiler.frontend.values import (
    Kind,
    Place,
    Shape,
    Strided,
    Value,
    View,
    known,
    literal,
)
from cubecl._compiler.ir import numbers, ops
from cubecl._compiler.ir.attributes import Atomic, Lane, LaneAccess, OfBuffer
from cubecl._compiler.ir.builder import TRUE, const, is_const
from cubecl._compiler.ir.nodes import Memory, Node, Op
from cubecl._errors import CompileError
from cubecl.types import i64, u64


def _index(b: Context, value: Any) -> Node:
    """An index in a signed type that holds it, or makes it negative if it is past any length."""
    number = literal(value)
    if number is not None and number < 0:
        raise CompileError(
            f"the index {number} is negative, and kernels do not count from the end: "
            f"subtract {-number} from the len()"
        )
    (node,) = integer(b, value, "an index").lanes
    return b.cast(node, i64 if node.type.size > b.target.index_type.size else b.target.index_type)


def _in_range(b: Context, index: Node, length: Node) -> Node:
    return b.apply(ops.IN_RANGE, index, b.cast(length, index.type))


def checked_index(b: Context, value: Any, length: Node) -> tuple[Node, Node]:
    """An index as an offset, and whether it is in range."""
    index = _index(b, value)
    return b.offset(index), _in_range(b, index, length) if b.target.checked else TRUE


def _bound(b: Context, value: Any, length: Node) -> Node:
    """A bound of a slice as an `isize`, at most `length` and negative only if it was."""
    node = _index(b, value)
    if isinstance(value, Value) and not value.type.is_signed:
        node = b.cast(b.apply(ops.MIN, b.cast(value.lanes[0], u64), numbers.limits(i64)[1]), i64)
    if node.type is not length.type:
        node = b.apply(ops.MAX, node, numbers.limits(length.type)[0])
    return b.cast(b.apply(ops.MIN, node, b.cast(length, node.type)), length.type)


def _stop(b: Context, value: Any, length: Node) -> Node:
    """The end of a slice. A negative one counts from the end of the array."""
    stop = _bound(b, integer(b, value, "an index"), length)
    return b.select(b.apply(ops.LT, stop, 0), b.add(stop, length), stop)


def _inner_size(view: View) -> int:
    return math.prod(extent.integer for extent in view.shape[1:])


def _slice(b: Context, view: View, bounds: slice) -> View:
    if bounds.step is not None and literal(bounds.step) != 1:
        raise CompileError("a slice cannot have a step: multiply the index instead")
    length, zero = view.shape[0], b.index(0)
    start = zero if bounds.start is None else _bound(b, bounds.start, length)
    stop = length if bounds.stop is None else _stop(b, bounds.stop, length)
    # A negative start is out of range, and leaves the slice empty.
    extent = b.select(b.apply(ops.LT, start, 0), zero, b.sub(b.apply(ops.MAX, start, stop), start))
    offset = b.add(view.offset, b.mul(b.offset(start), _inner_size(view)))
    return View(view.memory, view.item, offset, (extent, *view.shape[1:]), view.ok)


def locate(b: Context, array: View | Strided, key: Any) -> View | Place:
    """The item or the part that `array[key]` names."""
    indices = key if isinstance(key, tuple) else (key,)
    if isinstance(array, Strided):
        return _tensor_item(b, array, indices)
    name, rank = array.memory.name, len(array.shape)
    if len(indices) > rank:
        is_argument = array.memory.space == "global"
        advice = ": an Array is flat, and a Tensor has axes" if is_argument else ""
        raise CompileError(f"{name!r} has rank {rank}, and got {len(indices)} indices{advice}")
    if any(isinstance(index, slice) for index in indices[:-1]):
        raise CompileError("only the last index can be a slice, as slices are contiguous")
    for index in indices:
        if isinstance(index, slice):
            return _slice(b, array, index)
        offset, ok = checked_index(b, index, array.shape[0])
        offset = b.add(array.offset, b.mul(offset, _inner_size(array)))
        array = View(array.memory, array.item, offset, array.shape[1:], b.all(array.ok, ok))
    return array if array.shape else Place(array.memory, array.item, array.offset, array.ok)


def flattened(b: Context, array: View | Strided) -> View:
    """The memory of an array or a tensor, as an array of rank 1."""
    if isinstance(array, Strided):
        length = tensor_field(b, array, ops.BUFFER_LEN)
        return View(array.memory, array.item, b.offset(0), (length,))
    length = b.mul(array.shape[0], _inner_size(array))
    return View(array.memory, array.item, array.offset, (length,), array.ok)


def require_writable(memory: Memory) -> None:
    """Note that the kernel writes to an array."""
    if memory.space == "constant":
        raise CompileError(f"{memory.name!r} is a const_array, and cannot be written")
    memory.written = True


def load(b: Context, place: Place) -> Value:
    item = b.load(place.memory, place.offset, place.ok)
    if item.width == 1:
        return Value(place.item, (item,))
    lanes = [b.emit(ops.LANE, (item,), item.type, Lane(n)) for n in range(item.width)]
    return Value(place.item, lanes)


def _stored(b: Context, value: Any, kind: Kind, memory: Memory) -> list[Node]:
    """A value's lanes as an array holds them, which for `isize` is in the launch's width."""
    lanes = coerce(b, value, kind, f"the array {memory.name!r}").lanes
    return [b.cast(lane, memory.scalar) for lane in lanes]


def store(b: Context, place: Place, value: Any) -> None:
    memory = place.memory
    require_writable(memory)
    if memory.atomic:
        atomic(b, place, "store", [value])
        return
    item, *rest = _stored(b, value, place.item, memory)
    if rest:
        item = b.emit(ops.VECTOR, (item, *rest), item.type, width=memory.width)
    b.store(memory, place.offset, item, place.ok)


def atomic(b: Context, place: Place, kind: str, values: Sequence[Any]) -> Value | None:
    """One of `ops.ATOMIC_OPERANDS`."""
    memory = place.memory
    if kind in ("and", "or", "xor") and memory.scalar.is_float:
        raise CompileError(f"fetch_{kind}() takes an atomic integer, not {memory.scalar}")
    memory.written |= kind != "load"
    into = f"the array {memory.name!r}"
    args = [place.offset, place.ok, *(coerce(b, v, place.item, into).lanes[0] for v in values)]
    result = None if kind == "store" else memory.scalar
    node = b.emit(ops.ATOMIC, args, result, Atomic(memory, kind))
    return None if result is None else Value(place.item, (node,))


def lane(b: Context, vector: Value, key: Any) -> Value:
    """`vector[key]`, which is 0 out of range."""
    result = const(vector.lanes[0].type, 0)
    for node, is_chosen in zip(vector.lanes, _chosen_lanes(b, vector.kind, key), strict=True):
        result = b.select(is_chosen, node, result)
    return vector.as_lane(result)


def lane_count(b: Context, vector: Value) -> int:
    return len(vector.lanes)


def with_lane(b: Context, vector: Value, key: Any, value: Any) -> Value:
    """The vector after `vector[key] = value`."""
    kind = vector.kind.with_lanes(None)
    require_assignable(b, value, kind, "the vector")
    old, new = convert_all(b, (vector, convert(b, value, kind)), vector.kind)
    lanes = map(b.select, _chosen_lanes(b, vector.kind, key), new.lanes, old.lanes)
    return Value(vector.kind, list(lanes), site=old.site)


def store_lane(b: Context, place: Place, key: Any, value: Any) -> None:
    """`array[i][key] = value`, which leaves the other lanes to other units."""
    require_writable(place.memory)
    (new,) = _stored(b, value, Kind(place.item.scalar), place.memory)
    for number, is_chosen in enumerate(_chosen_lanes(b, place.item, key)):
        if not is_const(is_chosen, False):
            with b.when(is_chosen):
                if place.memory.width == 1:
                    b.store(place.memory, place.offset, new, place.ok)
                else:
                    b.emit(
                        ops.STORE_LANE,
                        (place.offset, place.ok, new),
                        None,
                        LaneAccess(place.memory, number),
                    )


def _chosen_lanes(b: Context, vector: Kind, key: Any) -> list[Node]:
    index, count = _index(b, key), vector.lanes or 1
    if literal(key) is not None and key >= count:
        raise CompileError(f"a {vector} has no lane {key}")
    return [b.apply(ops.EQ, index, number) for number in range(count)]


def tensor_field(b: Context, tensor: Strided, op: Op) -> Node:
    """A tensor's length, span or rank."""
    return b.invariant(
        (op, tensor.position),
        f"{tensor.memory.name}_{op}",
        lambda: b.emit(op, (), b.target.index_type, OfBuffer(tensor.position)),
    )


def ndim(b: Context, array: View | Strided | Shape) -> Any:
    if isinstance(array, View):
        return len(array.shape)
    tensor = array.tensor if isinstance(array, Shape) else array
    b.ranks_read.add(tensor.memory)
    return b.isize(tensor_field(b, tensor, ops.RANK))


def require_rank(tensor: Strided, rank: int, at_least: bool = False) -> None:
    """Have launches check a tensor's rank."""
    memory = tensor.memory
    if rank > limits.ARRAY_RANK:
        raise CompileError(f"a tensor has at most {limits.ARRAY_RANK} axes, not {rank}")
    if at_least:
        memory.min_rank = max(memory.min_rank, rank)
    elif memory.rank is None:
        memory.rank = rank
    elif memory.rank != rank:
        raise CompileError(
            f"{memory.name!r} has rank {rank} here, and rank {memory.rank} earlier in the kernel: "
            f"give an index for each axis, or use {memory.name}.buffer[i] for flat access"
        )
    if memory.rank is not None and memory.rank < memory.min_rank:
        raise CompileError(
            f"{memory.name!r} is indexed with rank {memory.rank}, "
            f"so it has no axis {memory.min_rank - 1}"
        )


def axis_field(b: Context, tensor: Strided, op: Op, axis: Any) -> Node:
    """`t.shape[axis]` or `t.stride(axis)`. A negative literal counts from the last axis.

    Launches check that a literal axis exists, unless it is read under a run-time condition, which
    may be a test of the rank. An earlier `return`, `break` or `continue` is such a condition if
    the kernel has read this tensor's rank by then. An axis that does not exist gives 0.
    """
    rank, number = tensor_field(b, tensor, ops.RANK), literal(axis)
    if not isinstance(number, int):
        return _read_axis_if_any(b, tensor, op, _index(b, axis))
    needed = number + 1 if number >= 0 else -number
    is_known = needed <= (tensor.memory.rank or tensor.memory.min_rank)
    has_jumped = b.has_returned or b.mutations.is_conditional
    is_guarded = b.nesting or (has_jumped and tensor.memory in b.ranks_read)
    if is_sure := is_known or not is_guarded or needed > limits.ARRAY_RANK:
        require_rank(tensor, needed, at_least=True)

    def read() -> Node:
        index = b.add(rank, number) if number < 0 else b.index(number)
        return (_read_axis if is_sure else _read_axis_if_any)(b, tensor, op, index)

    name = f"{tensor.memory.name}_{op}_{number}".replace("-", "last_")
    return b.invariant((op, tensor.position, number, is_sure), name, read)


def _read_axis_if_any(b: Context, tensor: Strided, op: Op, axis: Node) -> Node:
    rank, result = tensor_field(b, tensor, ops.RANK), b.var(b.index(0))
    with b.when(_in_range(b, axis, rank)):
        b.set(result, _read_axis(b, tensor, op, b.cast(axis, rank.type)))
    return b.get(result)


def _read_axis(b: Context, tensor: Strided, op: Op, axis: Node) -> Node:
    packed = b.emit(op, (axis,), axis.type, OfBuffer(tensor.position))
    if tensor.memory.width == 1:
        return packed
    # Shapes and strides are packed in scalars, and the kernel counts vectors.
    rank = tensor.memory.rank
    last = b.sub(tensor_field(b, tensor, ops.RANK), 1) if rank is None else rank - 1
    is_last = b.apply(ops.EQ, axis, last)
    divided = b.apply(ops.FLOOR_DIV, packed, tensor.memory.width)
    if op is ops.SHAPE:
        return b.select(is_last, divided, packed)
    return b.select(is_last, b.index(1), divided)


def _tensor_item(b: Context, tensor: Strided, indices: Sequence[Any]) -> Place:
    if any(isinstance(index, slice) for index in indices):
        raise CompileError(
            f"a Tensor cannot be sliced: index it, or slice {tensor.memory.name}.buffer"
        )
    require_rank(tensor, len(indices))
    terms, checks = [], []
    for axis, index in enumerate(indices):
        offset, ok = checked_index(b, index, axis_field(b, tensor, ops.SHAPE, axis))
        terms.append(b.mul(offset, b.offset(axis_field(b, tensor, ops.STRIDE, axis))))
        checks.append(ok)
    return Place(tensor.memory, tensor.item, reduce(b.add, terms, b.offset(0)), b.all(*checks))


def extent(b: Context, array: View | Strided, axis: Any) -> Any:
    """The length of an axis. That of a declared array is a compile-time number."""
    if isinstance(array, Strided):
        return b.isize(axis_field(b, array, ops.SHAPE, axis))
    value = b.isize(array.shape[axis])
    return value if array.memory.space == "global" else known(value)


def shape(b: Context, array: View | Strided) -> Any:
    if isinstance(array, Strided):
        return Shape(array)
    return tuple(extent(b, array, axis) for axis in range(len(array.shape)))


def shape_item(b: Context, shape: Shape, axis: Any) -> Any:
    return extent(b, shape.tensor, axis)


def stride(b: Context, tensor: Strided, axis: Any) -> Value:
    return b.isize(axis_field(b, tensor, ops.STRIDE, axis))


def size(b: Context, array: View | Strided) -> Any:
    if isinstance(array, Strided):
        return b.isize(tensor_field(b, array, ops.LEN))
    return extent(b, flattened(b, array), 0)


def read(b: Context, array: View | Strided, key: Any) -> Any:
    """`array[key]`: an item, an atomic or a part of the array."""
    found = locate(b, array, key)
    return load(b, found) if isinstance(found, Place) and not found.memory.atomic else found
