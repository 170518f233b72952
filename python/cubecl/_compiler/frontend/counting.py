"""The `for` node of a run-time `range`, and its counter."""

from collections.abc import Callable
from typing import Any

from cubecl._compiler.frontend.context import Context
from cubecl._compiler.frontend.conversion import common_kind, convert, convert_for, integer
from cubecl._compiler.frontend.values import Kind, Range, Value, literal, literals_in
from cubecl._compiler.ir import numbers, ops
from cubecl._compiler.ir.builder import const
from cubecl._compiler.ir.nodes import Node
from cubecl._errors import CompileError
from cubecl.types import i32, i64, u32, u64


def _typed(b: Context, span: Range) -> tuple[Callable[[object], Node], Callable[[Node], Value]]:
    """Functions from a bound to a node of the counter's type, and from such a node to a value."""
    step = span.bounds[2]
    for bound in span.bounds:
        if not isinstance(literal(bound), int):
            integer(b, bound, "a bound of range()")
    if literal(step) == 0:
        raise CompileError("the step of range() must not be zero")
    kind = common_kind(span.bounds)
    if b.resolve(kind.scalar).size < 4:
        kind = Kind(i32)
    elif kind.narrow and kind.narrow.size < 4:  # With or without `int()`, bytes count in `i32`.
        kind = Kind(kind.scalar)
    site = b.site(kind)
    is_provisional = any(isinstance(bound, Value) and bound.provisional for bound in span.bounds)

    def as_counter(bound: object) -> Node:
        return convert_for(b, bound, kind, site).lanes[0]

    def counter(node: Node) -> Value:
        return Value(kind, (node,), is_provisional, site)

    return as_counter, counter


def loop_over(b: Context, span: Range) -> tuple[Node, Callable[[], Value]]:
    """A loop with an empty block, and a function that gives the counter inside that block."""
    (start, stop, step), (as_counter, counter) = span.bounds, _typed(b, span)

    def loop(*bounds: Node) -> Node:
        return Node(ops.FOR, bounds, ty, blocks=([],), location=b.location)

    first, end = as_counter(start), as_counter(stop)
    ty = first.type
    signed = i32 if ty.size == 4 else i64
    if ty.is_signed or not _may_exceed(step, numbers.limits(signed)[1]):
        by = (
            as_counter(step) if isinstance(step, Value) else convert(b, step, Kind(signed)).lanes[0]
        )
        direct = loop(first, end, b.cast(by, signed))
        return direct, lambda: counter(direct)
    # The IR's step is signed, and cannot hold this one. So the loop counts its trips.
    by = as_counter(step)
    is_entered = b.all(b.apply(ops.LT, first, end), b.apply(ops.NE, by, 0))
    count = b.add(b.apply(ops.FLOOR_DIV, b.sub(b.sub(end, first), 1), by), 1)
    trips = loop(const(ty, 0), b.select(is_entered, count, const(ty, 0)), const(signed, 1))
    return trips, lambda: counter(b.add(first, b.mul(trips, by)))


def trips(
    b: Context, span: Range | range, is_reversed: bool = False
) -> tuple[Node, Callable[[Any], Value]]:
    """A range's length, cut to what an `isize` holds, and a function from a trip to its item."""
    span = Range(span.start, span.stop, span.step) if isinstance(span, range) else span
    (start, stop, step), (as_counter, counter) = span.bounds, _typed(b, span)
    first, end = as_counter(start), as_counter(stop)
    ty = first.type
    # The distance between two bounds fits only the unsigned type.
    unsigned = u32 if ty.size == 4 else u64
    if isinstance(step, Value):
        by = as_counter(step)
        is_up, is_down = b.apply(ops.GT, by, 0), b.apply(ops.LT, by, 0)
    else:
        is_wide = _may_exceed(step, numbers.limits(i64)[1])
        exact = convert(b, step, Kind(u64 if is_wide else i64)).lanes[0]
        by, is_up, is_down = b.cast(exact, ty), b.apply(ops.GT, exact, 0), b.apply(ops.LT, exact, 0)
    low, high = b.select(is_up, first, end), b.select(is_up, end, first)
    stride = b.cast(b.select(is_up, by, b.sub(0, by)), unsigned)
    last = b.apply(ops.FLOOR_DIV, b.sub(b.cast(b.sub(high, low), unsigned), 1), stride)
    most = min(numbers.limits(b.target.index_type)[1], numbers.limits(unsigned)[1])
    count = b.offset(b.add(b.apply(ops.MIN, last, most - 1), 1))
    is_entered = b.all(b.apply(ops.OR, is_up, is_down), b.apply(ops.LT, low, high))

    def item(trip: Any) -> Value:
        steps = b.cast(integer(b, trip, "a trip").lanes[0], ty)
        if is_reversed:
            steps = b.sub(b.cast(last, ty), steps)
        return counter(b.add(first, b.mul(steps, by)))

    return b.select(is_entered, count, b.index(0)), item


def _may_exceed(step: object, most: int) -> bool:
    if not isinstance(step, Value):
        return any(number > most for number in literals_in(step))
    (node,) = step.lanes
    return (node.value if node.op is ops.CONST else numbers.limits(node.type)[1]) > most
