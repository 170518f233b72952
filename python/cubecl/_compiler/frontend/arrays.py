"""Arrays and tensors as a kernel sees them: its arguments, their subscripts and their sizes."""

import math
from typing import Any

from cubecl._compiler.frontend import indices, places, tensors
from cubecl._compiler.frontend.array_values import Place, Rest, Shape, Strided, View
from cubecl._compiler.frontend.context import Context
from cubecl._compiler.frontend.item_types import item_type, span_of, storage_of
from cubecl._compiler.frontend.values import Kind, known
from cubecl._compiler.ir import ops
from cubecl._compiler.ir.attributes import OfBuffer
from cubecl._compiler.ir.builder import TRUE
from cubecl._compiler.ir.nodes import Argument, Buffer, Node
from cubecl._errors import CompileError, Location
from cubecl.types import AtomicType
from cubecl.types._parameters import split_item


def buffer_argument(
    b: Context, name: str, ty: Any, is_tensor: bool, location: Location | None
) -> View | Strided:
    """Add an `Array[ty]` or a `Tensor[ty]` to the kernel's arguments."""
    item = item_type(ty, f"the array {name!r}")
    scalar, width, layout = storage_of(b, item)
    buffer = Buffer(name, scalar, width, atomic=isinstance(ty, AtomicType), is_tensor=is_tensor)
    lanes = item.lanes if isinstance(item, Kind) else None
    buffer.layout, buffer.lanes = layout, lanes or 1
    declared, position = scalar if layout else split_item(ty)[0], len(b.program.buffers)
    b.program.buffers.append(buffer)
    b.program.arguments.append(Argument(name, declared, lanes == width, buffer, location))
    if is_tensor:
        rest = Rest(buffer, span_of(b, item, buffer))
        return Strided(buffer, item, b.offset(0), TRUE, (), rest)
    with b.inside(b.prologue):
        length = b.emit(ops.LEN, (), b.target.index_type, OfBuffer(position), name=f"{name}_len")
    return View(buffer, item, b.offset(0), (length,))


def read(b: Context, array: View | Strided, key: Any) -> Any:
    """`array[key]`: an item, an atomic or a part of the array."""
    found = locate(b, array, key)
    return places.read(b, found) if isinstance(found, Place) else found


def locate(b: Context, array: View | Strided, key: Any) -> View | Strided | Place:
    """The item or the part that `array[key]` names. A part is a tensor unless it is contiguous."""
    key = key if type(key) is tuple or hasattr(key, "_make") else (key,)
    if isinstance(array, Strided):
        return tensors.locate(b, array, key)
    name, rank = array.memory.name, len(array.shape)
    if (count := sum(index is not Ellipsis for index in key)) > rank:
        is_argument = array.memory.space == "global"
        advice = ": an Array is flat, and a Tensor has axes" if is_argument else ""
        raise CompileError(f"{name!r} has rank {rank}, and got {count} indices{advice}")
    narrowing = list(key[:-1] if count < min(len(key), rank) and key[-1] is Ellipsis else key)
    while narrowing and indices.is_whole(narrowing[-1]):
        narrowing.pop()
    if any(i is Ellipsis for i in narrowing) or any(isinstance(i, slice) for i in narrowing[:-1]):
        return tensors.locate(b, tensors.of_array(b, array), key)
    for index in narrowing:
        length, *inner = array.shape
        if isinstance(index, slice):
            (start, length), ok = indices.sliced(b, index, length), TRUE
            inner.insert(0, length)
        else:
            start, ok = indices.checked_index(b, index, length)
        step = _inner_size(array) * span_of(b, array.item, array.memory)
        offset = b.add(array.offset, b.mul(start, step))
        array = View(array.memory, array.item, offset, inner, b.all(array.ok, ok))
    return array if array.shape else Place(array.memory, array.item, array.offset, array.ok)


def _inner_size(view: View) -> int:
    return math.prod(extent.integer for extent in view.shape[1:])


def flattened(b: Context, array: View | Strided) -> View:
    """The memory of an array or a tensor, as an array of rank 1."""
    if isinstance(array, Strided):
        length = tensors.span(b, array)
    else:
        length = b.mul(array.shape[0], _inner_size(array))
    return View(array.memory, array.item, array.offset, (length,), array.ok)


def _count(b: Context, array: View | Strided, node: Node) -> Any:
    """A length or a stride. That of a declared array is a compile-time number, if it can be."""
    return b.isize(node) if array.memory.space == "global" else known(b.isize(node))


def ndim(b: Context, array: View | Strided | Shape) -> Any:
    if isinstance(array, View):
        return len(array.shape)
    tensor = array.tensor if isinstance(array, Shape) else array
    if not tensor.is_argument:
        tensor = tensors.settled(b, tensor)
    if tensor.rest is None:
        return len(tensor.front)
    b.ranks_read.add(tensor.rest.tensor)
    return b.isize(tensors.rank(b, tensor))


def extent(b: Context, array: View | Strided, axis: Any) -> Any:
    """The length of an axis."""
    length = tensors.length(b, array, axis) if isinstance(array, Strided) else array.shape[axis]
    return _count(b, array, length)


def shape(b: Context, array: View | Strided) -> Any:
    """A tuple for a declared array. A part of an argument may be indexed at run time."""
    if isinstance(array, Strided) and array.memory.space == "global":
        return Shape(array)
    return tuple(extent(b, array, axis) for axis in range(ndim(b, array)))


def shape_item(b: Context, shape: Shape, axis: Any) -> Any:
    return extent(b, shape.tensor, axis)


def lengths(b: Context, shape: Shape, count: int | None = None) -> list[Any]:
    """The items of a shape, of which there must be `count` if that is given."""
    if count is not None:
        tensors.require_rank(b, shape.tensor, count)
    tensor = tensors.settled(b, shape.tensor)
    if tensor.rest:
        raise CompileError(
            f"the rank of {tensor} is known only at launch: unpack its shape into names, "
            "as in rows, columns = t.shape, or index it"
        )
    return [b.isize(axis.length) for axis in tensor.front]


def stride(b: Context, array: View | Strided, axis: Any) -> Any:
    return _count(b, array, tensors.stride(b, tensors.of_array(b, array), axis))


def size(b: Context, array: View | Strided) -> Any:
    if isinstance(array, Strided):
        return _count(b, array, tensors.size(b, array))
    return extent(b, flattened(b, array), 0)
