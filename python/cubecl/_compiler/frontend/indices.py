"""Indices and slices of one axis, and the checks that go with them."""

from typing import Any

from cubecl._compiler.frontend.context import Context
from cubecl._compiler.frontend.conversion import integer
from cubecl._compiler.frontend.values import Value, literal
from cubecl._compiler.ir import numbers, ops
from cubecl._compiler.ir.builder import TRUE
from cubecl._compiler.ir.nodes import Node
from cubecl._errors import CompileError
from cubecl.types import i64, u64


def signed_index(b: Context, value: Any) -> Node:
    """An index in a signed type that holds it, or makes it negative if it is past any length."""
    number = literal(value)
    if number is not None and number < 0:
        raise CompileError(
            f"the index {number} is negative, and kernels do not count from the end: "
            f"subtract {-number} from the len()"
        )
    (node,) = integer(b, value, "an index").lanes
    return b.cast(node, i64 if node.type.size > b.target.index_type.size else b.target.index_type)


def in_range(b: Context, index: Node, length: Node) -> Node:
    return b.apply(ops.IN_RANGE, index, b.cast(length, index.type))


def checked_index(b: Context, value: Any, length: Node) -> tuple[Node, Node]:
    """An index as an offset, and whether it is in range."""
    index = signed_index(b, value)
    return b.offset(index), in_range(b, index, length) if b.target.checked else TRUE


def is_whole(index: object) -> bool:
    """Whether an index is a plain `:`."""
    return isinstance(index, slice) and all(
        part is None for part in (index.start, index.stop, index.step)
    )


def sliced(b: Context, bounds: slice, length: Node) -> tuple[Node, Node]:
    """Where a slice of an axis starts, and how long it is."""
    if bounds.step is not None and literal(bounds.step) != 1:
        raise CompileError("a slice cannot have a step: multiply the index instead")
    zero = b.index(0)
    if is_whole(bounds):
        return zero, length
    start = zero if bounds.start is None else _bound(b, bounds.start, length)
    stop = length if bounds.stop is None else _stop(b, bounds.stop, length)
    # A negative start is out of range, and leaves the slice empty.
    extent = b.select(b.apply(ops.LT, start, 0), zero, b.sub(b.apply(ops.MAX, start, stop), start))
    return start, extent


def _bound(b: Context, value: Any, length: Node) -> Node:
    """A bound of a slice as an `isize`, at most `length` and negative only if it was."""
    node = signed_index(b, value)
    if isinstance(value, Value) and not value.type.is_signed:
        node = b.cast(b.apply(ops.MIN, b.cast(value.lanes[0], u64), numbers.limits(i64)[1]), i64)
    if node.type is not length.type:
        node = b.apply(ops.MAX, node, numbers.limits(length.type)[0])
    return b.cast(b.apply(ops.MIN, node, b.cast(length, node.type)), length.type)


def _stop(b: Context, value: Any, length: Node) -> Node:
    """The end of a slice. A negative one counts from the end of the array."""
    stop = _bound(b, integer(b, value, "an index"), length)
    return b.select(b.apply(ops.LT, stop, 0), b.add(stop, length), stop)
