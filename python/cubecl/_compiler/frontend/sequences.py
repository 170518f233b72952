"""`enumerate`, `zip` and `reversed` over what has its length only at run time.

Each gives the lengths that end a loop over it, and a way to the item of any trip:

    for i, (a, b) in enumerate(zip(x, reversed(y))):    # for t in range(min(len(x), len(y))):
                                                        #     t, (x[t], y[len(y) - 1 - t])

With a compile-time iterable among those of a `zip` the loop is unrolled, and tests the length.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence, Sized
from functools import partial, reduce
from typing import Any

from cubecl._compiler.frontend import containers, counting, members, operators, printing
from cubecl._compiler.frontend.context import Context
from cubecl._compiler.frontend.conversion import integer
from cubecl._compiler.frontend.values import Range, Runtime, Value, describe, known
from cubecl._compiler.ir import ops
from cubecl._compiler.ir.nodes import Node
from cubecl._errors import CompileError
from cubecl.types import bool_


class Trips(Runtime):
    """An iterator with a run-time `length`.

    `item` takes the number of a trip. If the iterator `is_unrolled`, it is called
    once for each trip in order, and raises `StopIteration` when a compile-time part has run out.
    """

    def __init__(
        self,
        b: Context,
        name: str,
        length: Node,
        item: Callable[[Any], Any],
        is_unrolled: bool = False,
    ) -> None:
        self.name = name
        self.length = length
        self.item = item
        self.is_unrolled = is_unrolled
        self.loop = b.mutations.loop
        self.is_spent = False

    def nodes(self) -> Sequence[Node]:
        return (self.length,)

    def __str__(self) -> str:
        return f"{self.name}() of a run-time length"


def has_run_time_length(b: Context, value: Any) -> bool:
    """Whether only a run-time loop can take all the items of a value."""
    if isinstance(value, Range):
        return any(isinstance(known(bound), Runtime) for bound in value.bounds)
    if not isinstance(value, Runtime) or isinstance(value, Value):
        return False
    methods = (members.special(b, value, name) for name in ("__len__", "__getitem__"))
    return isinstance(value, Trips) or all(methods)


def trips(b: Context, value: Any) -> Trips:
    """Start to iterate over a range, or over a value that `has_run_time_length`."""
    if isinstance(value, Range | range):
        return Trips(b, "range", *counting.trips(b, value))
    if not isinstance(value, Trips):
        length = b.offset(integer(b, members.length(b, value), "a length").lanes[0])
        return Trips(b, "iter", length, partial(members.subscript, b, value))
    if value.is_spent or value.loop is not b.mutations.loop:
        raise CompileError(
            f"{value} gives its items once, and another loop or trip may have taken them: "
            f"write {value.name}(...) in the `for` itself"
        )
    value.is_spent = True
    return value


def unpacked(b: Context, array: Any, count: int) -> tuple[Any, ...]:
    """The items for `x, y, z = array`. A length that is not known yet is asserted."""
    items = trips(b, array)
    length = known(b.isize(items.length))
    if isinstance(length, Runtime):
        message = f"cannot unpack {array} into {count} names, as it has another length"
        printing.check(b, b.apply(ops.EQ, items.length, count), lambda: message)
    elif length != count:
        raise CompileError(f"cannot unpack {length} values into {count} names")
    return tuple(map(items.item, range(count)))


def enumerated(b: Context, iterable: Any, start: Any) -> Any:
    """`enumerate(iterable, start)`."""
    if not has_run_time_length(b, iterable):
        return containers.rearranged(b, enumerate, (iterable, known(start)), {})
    integer(b, start, "the start of enumerate()")
    inner = trips(b, iterable)

    def item(trip: Any) -> Any:
        return operators.binary(b, "add", trip, start), inner.item(trip)

    return Trips(b, "enumerate", inner.length, item, inner.is_unrolled)


def backwards(b: Context, sequence: Any) -> Any:
    """`reversed(sequence)`."""
    if not has_run_time_length(b, sequence):
        return containers.rearranged(b, reversed, (sequence,), {})
    if isinstance(sequence, Trips):
        raise CompileError(
            f"{describe(sequence)} cannot be reversed, in Python either: "
            "put reversed() around the arrays"
        )
    if isinstance(sequence, Range):
        return Trips(b, "reversed", *counting.trips(b, sequence, is_reversed=True))
    inner = trips(b, sequence)
    last = b.isize(b.sub(inner.length, 1))
    return Trips(
        b, "reversed", inner.length, lambda trip: inner.item(operators.binary(b, "sub", last, trip))
    )


def zipped(b: Context, iterables: Sequence[Any], strict: Any, require: Callable[..., None]) -> Any:
    """`zip(*iterables, strict=strict)`. `require` asserts that the lengths are equal."""
    if not any(has_run_time_length(b, iterable) for iterable in iterables):
        return containers.rearranged(b, zip, tuple(iterables), {"strict": strict})
    lengths, items, is_unrolled = [], [], False
    for iterable in iterables:
        if isinstance(iterable, Range | range) or has_run_time_length(b, iterable):
            inner = trips(b, iterable)
            lengths.append(inner.length)
            items.append(inner.item)
            is_unrolled |= inner.is_unrolled
            continue
        iterable, is_unrolled = containers.as_iterable(b, iterable), True
        if isinstance(iterable, Sized):
            lengths.append(b.index(len(iterable)))
        elif strict:
            raise CompileError(
                "zip(strict=True) cannot tell the length of an iterator: make a tuple of it"
            )
        items.append(partial(_next, containers.iterate(b, iterable)))
    if strict:
        are_equal = b.all(*(b.apply(ops.EQ, lengths[0], other) for other in lengths[1:]))
        b.call(require, [known(Value.of(bool_, are_equal))], {})
    length = reduce(partial(b.apply, ops.MIN), lengths)
    return Trips(b, "zip", length, lambda trip: tuple([it(trip) for it in items]), is_unrolled)


def _next(iterator: Any, _: Any) -> Any:
    return next(iterator)
