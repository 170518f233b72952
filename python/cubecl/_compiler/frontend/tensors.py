"""Tensors: the axes of an argument, and the views that indexing makes.

An argument's rank is known only once the kernel has named all of its axes. Until then a tensor has
a `Rest` among its axes, from whose ends indices take one axis at a time:

    t                       Rest(0, 0)
    m = t[b, 2:5, ...]      Axis(3), Rest(2, 0)         t has 2 axes or more
    m[i, j]                 Axis(3), Axis(t.shape[2])   t has 3
"""

from collections.abc import Callable, Sequence
from typing import Any

from cubecl._compiler import frontend, limits
from cubecl._compiler.frontend import indices
from cubecl._compiler.frontend.array_values import Axis, Place, Rest, Strided, View
from cubecl._compiler.frontend.context import Context
from cubecl._compiler.frontend.item_types import span_of
from cubecl._compiler.frontend.values import literal
from cubecl._compiler.ir import ops
from cubecl._compiler.ir.attributes import OfBuffer
from cubecl._compiler.ir.builder import is_const
from cubecl._compiler.ir.nodes import Buffer, Node, Op
from cubecl._errors import CompileError

# The fields of an argument.


def packed(b: Context, tensor: Buffer, op: Op) -> Node:
    """A tensor's length, span or rank."""
    position = b.program.buffers.index(tensor)
    return b.invariant(
        (op, position),
        f"{tensor.name}_{op}",
        lambda: b.emit(op, (), b.target.index_type, OfBuffer(position)),
    )


def _demand_rank(b: Context, tensor: Buffer, rank: int, at_least: bool = False) -> None:
    """Have launches check an argument's rank."""
    name = tensor.name
    if rank > limits.ARRAY_RANK:
        raise CompileError(f"a tensor has at most {limits.ARRAY_RANK} axes, not {rank}")
    if at_least:
        tensor.min_rank = max(tensor.min_rank, rank)
    elif tensor.rank is None:
        tensor.rank = rank
        _number_last_axes(b, tensor, rank)
    elif tensor.rank != rank:
        raise CompileError(
            f"{name!r} has rank {rank} here, and rank {tensor.rank} earlier in the kernel: give an "
            f"index or a slice for each axis, as in {name}[i, :] or {name}[i, ...], or use "
            f"{name}.buffer[i] for flat access"
        )
    if tensor.rank is not None and tensor.rank < tensor.min_rank:
        raise CompileError(
            f"{name!r} is indexed with rank {tensor.rank}, so it has no axis {tensor.min_rank - 1}"
        )


def _number_last_axes(b: Context, tensor: Buffer, rank: int) -> None:
    """Turn the `rank - 1` of earlier reads into a constant, by which passes know the last axis."""
    field = OfBuffer(b.program.buffers.index(tensor))
    for node in b.prologue:
        if node.op in (ops.ADD, ops.SUB) and (node.args[0].op, node.args[0].attr) == (
            ops.RANK,
            field,
        ):
            node.args = (b.index(rank), node.args[1])


def _argument_axis(b: Context, tensor: Buffer, op: Op, axis: Any) -> Node:
    """`t.shape[axis]` or `t.stride(axis)`. A negative literal counts from the last axis.

    Launches check that a literal axis exists, unless it is read under a run-time condition, which
    may be a test of the rank. An earlier `return`, `break` or `continue` is such a condition if
    the kernel has read this tensor's rank by then. An axis that does not exist gives 0.
    """
    rank, number = packed(b, tensor, ops.RANK), literal(axis)
    if not isinstance(number, int):
        return _read_axis_if_any(b, tensor, op, indices.signed_index(b, axis))
    needed = number + 1 if number >= 0 else -number
    is_known = needed <= (tensor.rank or tensor.min_rank)
    if is_sure := is_known or not _is_guarded(b, tensor) or needed > limits.ARRAY_RANK:
        _demand_rank(b, tensor, needed, at_least=True)

    def read() -> Node:
        index = b.add(rank, number) if number < 0 else b.index(number)
        return (_read_axis if is_sure else _read_axis_if_any)(b, tensor, op, index)

    name = f"{tensor.name}_{op}_{number}".replace("-", "last_")
    return b.invariant((op, tensor, number, is_sure), name, read)


def _is_guarded(b: Context, tensor: Buffer) -> bool:
    has_jumped = b.has_returned or b.mutations.is_conditional
    return bool(b.nesting) or (has_jumped and tensor in b.ranks_read)


def _read_axis_if_any(b: Context, tensor: Buffer, op: Op, axis: Node) -> Node:
    rank, result = packed(b, tensor, ops.RANK), b.var(b.index(0))
    with b.when(indices.in_range(b, axis, rank)):
        b.set(result, _read_axis(b, tensor, op, b.cast(axis, rank.type)))
    return b.get(result)


def _read_axis(b: Context, tensor: Buffer, op: Op, axis: Node) -> Node:
    value = b.emit(op, (axis,), axis.type, OfBuffer(b.program.buffers.index(tensor)))
    if tensor.lanes == 1:
        return value
    # Shapes and strides are packed in scalars, and the kernel counts vectors.
    last = b.sub(packed(b, tensor, ops.RANK), 1) if tensor.rank is None else tensor.rank - 1
    is_last = b.apply(ops.EQ, axis, last)
    divided = b.apply(ops.FLOOR_DIV, value, tensor.lanes)
    if op is ops.SHAPE:
        return b.select(is_last, divided, value)
    return b.select(is_last, b.index(1), divided)


# From a `Rest` to axes.


def _named(b: Context, rest: Rest, number: int) -> Axis:
    """An axis that the argument is known to have."""
    tensor = rest.tensor
    is_last = number == -1 or number + 1 == tensor.rank
    number += tensor.rank if number < 0 and tensor.rank else 0
    length, stride = (_argument_axis(b, tensor, op, number) for op in (ops.SHAPE, ops.STRIDE))
    return Axis(length, stride, rest.scale, is_last)


def settled(b: Context, tensor: Strided) -> Strided:
    """A tensor with no `Rest`, if the rank of its argument is known by now."""
    rest = tensor.rest
    if rest is None or rest.tensor.rank is None:
        return tensor
    middle = [_named(b, rest, n) for n in range(rest.before, rest.tensor.rank - rest.after)]
    return tensor.with_axes([*tensor.front, *middle, *tensor.back])


def require_rank(b: Context, tensor: Strided, rank: int) -> None:
    """Refuse a tensor of another rank, now or at launch."""
    named, rest = len(tensor.front) + len(tensor.back), tensor.rest
    if rank < named or (rest is None and rank > named):
        raise CompileError(f"{tensor} has rank {named}{' or more' * bool(rest)}, not {rank}")
    if rest:
        _demand_rank(b, rest.tensor, rank - named + rest.before + rest.after)


def with_ends(b: Context, tensor: Strided, leading: int, trailing: int) -> Strided:
    """A tensor with at least this many axes before its `Rest`, and after it, if it has one."""
    front, rest, back = tensor.front, tensor.rest, tensor.back
    if rest is None or (rest.tensor.rank is not None and (front or back)):
        return settled(b, tensor)
    before = rest.before + max(leading - len(front), 0)
    after = rest.after + max(trailing - len(back), 0)
    _demand_rank(b, rest.tensor, before + after, at_least=True)
    front += tuple(_named(b, rest, number) for number in range(rest.before, before))
    back = (*(_named(b, rest, number) for number in range(-after, -rest.after)), *back)
    return tensor.with_axes(front, rest._replace(before=before, after=after), back)


def of_array(b: Context, array: View | Strided) -> Strided:
    """An array as a tensor."""
    if isinstance(array, Strided):
        return array
    axes, stride = [], b.index(1)
    for length in reversed(array.shape):
        axes.append(Axis(length, stride, span_of(b, array.item, array.memory)))
        stride = b.mul(stride, length)
    return Strided(array.memory, array.item, array.offset, array.ok, axes[::-1])


# Indexing.


def locate(b: Context, tensor: Strided, key: Sequence[Any]) -> Strided | Place:
    """The item or the view that `tensor[key]` names."""
    gaps = [position for position, index in enumerate(key) if index is Ellipsis]
    if len(gaps) > 1:
        raise CompileError("an index can have only one `...`")
    leading, trailing = (key[: gaps[0]], key[gaps[0] + 1 :]) if gaps else (key, ())
    if gaps:
        tensor = with_ends(b, tensor, len(leading), len(trailing))
    elif tensor.is_argument or (tensor := settled(b, tensor)).rest:
        require_rank(b, tensor, len(key))
        tensor = settled(b, tensor)
    axes, count = [*tensor.front, *tensor.back], len(leading) + len(trailing)
    if count > len(axes):
        raise CompileError(f"{tensor} has rank {len(axes)}, and got {count} indices")
    offset, checks = tensor.offset, []
    front: list[Axis] = []
    back: list[Axis] = []
    whole = [slice(None)] * (len(axes) - count)
    for position, (axis, index) in enumerate(zip(axes, [*leading, *whole, *trailing], strict=True)):
        if isinstance(index, slice):
            start, length = indices.sliced(b, index, axis.length)
            (front if position < len(tensor.front) else back).append(axis._replace(length=length))
        else:
            start, ok = indices.checked_index(b, index, axis.length)
            checks.append(ok)
        offset = b.add(offset, b.mul(b.mul(start, axis.stride), axis.scale))
    ok = b.all(tensor.ok, *checks)
    if not (front or back or gaps):
        return Place(tensor.memory, tensor.item, offset, ok)
    return Strided(tensor.memory, tensor.item, offset, ok, front, tensor.rest, back)


# What a kernel can ask of a tensor.


def rank(b: Context, tensor: Strided) -> Node:
    named, rest = len(tensor.front) + len(tensor.back), tensor.rest
    if rest is None:
        return b.index(named)
    return b.add(packed(b, rest.tensor, ops.RANK), named - rest.before - rest.after)


def length(b: Context, tensor: Strided, axis: Any) -> Node:
    """`t.shape[axis]`."""
    if tensor.rest and tensor.is_argument:
        return _argument_axis(b, tensor.rest.tensor, ops.SHAPE, axis)
    return _of_axis(b, tensor, axis, lambda found: found.length)


def stride(b: Context, tensor: Strided, axis: Any) -> Node:
    """`t.stride(axis)`, in whole items."""
    if tensor.rest and tensor.is_argument:
        return _argument_axis(b, tensor.rest.tensor, ops.STRIDE, axis)
    span = span_of(b, tensor.item, tensor.memory)
    if all(it.scale % span == 0 for it in (*tensor.front, tensor.rest, *tensor.back) if it):
        return _of_axis(b, tensor, axis, lambda found: b.mul(found.stride, found.scale // span))
    # After `view`, rows may lie a fraction of an item apart.
    step = _of_axis(b, tensor, axis, lambda found: b.mul(found.stride, found.scale))
    is_whole = b.apply(ops.EQ, b.apply(ops.FLOOR_MOD, step, span), 0)
    message = (
        f"this stride of {tensor} is no whole number of {tensor.item}: index the view by its "
        "axes, or take the stride before view()"
    )
    if is_const(is_whole, False):
        raise CompileError(message)
    frontend.printing.check(b, is_whole, lambda: message)
    return b.apply(ops.FLOOR_DIV, step, span)


def _of_axis(b: Context, tensor: Strided, axis: Any, field: Callable[[Axis], Node]) -> Node:
    """A field of a view's axis, or 0 if it has none of that number."""
    tensor, number = settled(b, tensor), literal(axis)
    if not isinstance(number, int):
        return _of_any_axis(b, tensor, indices.signed_index(b, axis), field)
    ends = (number + 1, 0) if number >= 0 else (0, -number)
    is_named = ends[0] <= len(tensor.front) and ends[1] <= len(tensor.back)
    if tensor.rest and not is_named and _is_guarded(b, tensor.rest.tensor):
        index = b.index(number) if number >= 0 else b.add(rank(b, tensor), number)
        return _of_any_axis(b, tensor, index, field)
    tensor = with_ends(b, tensor, *ends)
    axes = [*tensor.front, *tensor.back]
    if max(ends) > len(axes):
        raise CompileError(f"{tensor} has rank {len(axes)}, so it has no axis {number}")
    return field(axes[number])


def _of_any_axis(b: Context, tensor: Strided, index: Node, field: Callable[[Axis], Node]) -> Node:
    result, end, rest = b.index(0), rank(b, tensor), tensor.rest
    if rest:
        number = b.add(index, rest.before - len(tensor.front))
        fields = (_read_axis_if_any(b, rest.tensor, op, number) for op in (ops.SHAPE, ops.STRIDE))
        inner = field(Axis(next(fields), next(fields), rest.scale))
        result = b.select(indices.in_range(b, index, end), inner, result)
    positions = [b.index(n) for n in range(len(tensor.front))]
    positions += [b.add(end, n) for n in range(-len(tensor.back), 0)]
    for position, axis in zip(positions, [*tensor.front, *tensor.back], strict=True):
        is_chosen = b.apply(ops.EQ, index, b.cast(position, index.type))
        result = b.select(is_chosen, field(axis), result)
    return result


def _reduce(b: Context, tensor: Strided, op: Op, field: Callable[[Axis], Node]) -> Node:
    """The sum or the product of a field of all axes."""
    tensor, result = settled(b, tensor), b.index(int(op is ops.MUL))
    if tensor.rest is None:
        for axis in tensor.front:
            result = b.apply(op, result, field(axis))
        return result
    total = b.var(result)
    with b.count(0, rank(b, tensor), name="axis") as index:
        b.set(total, b.apply(op, b.get(total), _of_any_axis(b, tensor, index, field)))
    return b.get(total)


def size(b: Context, tensor: Strided) -> Node:
    """The number of items."""
    if tensor.rest and tensor.is_argument:
        return packed(b, tensor.rest.tensor, ops.LEN)
    return _reduce(b, tensor, ops.MUL, lambda axis: axis.length)


def span(b: Context, tensor: Strided) -> Node:
    """How many items would fit from the first to the last."""
    if tensor.rest and tensor.is_argument:
        return packed(b, tensor.rest.tensor, ops.BUFFER_LEN)

    def reach(axis: Axis) -> Node:
        return b.mul(b.mul(b.sub(axis.length, 1), axis.stride), axis.scale)

    last = _reduce(b, tensor, ops.ADD, reach)
    items = b.add(b.apply(ops.FLOOR_DIV, last, span_of(b, tensor.item, tensor.memory)), 1)
    return b.select(b.apply(ops.GT, size(b, tensor), 0), items, b.index(0))
