"""`sum`, `min` and `max` of what has its items at compile time, and `sum` of an array."""

from functools import partial, reduce
from typing import Any

from cubecl._compiler.frontend import arithmetic, containers, counting, operators, sequences, slots
from cubecl._compiler.frontend.array_values import Strided, View
from cubecl._compiler.frontend.context import Context
from cubecl._compiler.frontend.conversion import unify
from cubecl._compiler.frontend.values import Range
from cubecl._compiler.ir import ops


def extremum(b: Context, name: str, first: Any, *rest: Any) -> Any:
    op = ops.MIN if name == "min" else ops.MAX
    operands = unify(b, [first, *rest] if rest else containers.items(b, first))
    return reduce(lambda x, y: arithmetic.operate(b, op, f"{name}()", x, y), operands)


def total(b: Context, values: Any, start: Any) -> Any:
    if isinstance(values, View | Strided):
        return _total_in_a_loop(b, sequences.trips(b, values), start)
    terms = containers.items(b, values)
    if type(start) is int and start == 0:
        start, *terms = terms
    return reduce(partial(operators.binary, b, "add"), terms, start)


def _total_in_a_loop(b: Context, trips: sequences.Trips, start: Any) -> Any:
    with b.inside([]):  # Only its type counts.
        first = operators.binary(b, "add", start, trips.item(b.isize(b.index(0))))
    slot = slots.declare(b, "total", [start, first], hidden=frozenset())
    slot.write(start)
    loop, counter = counting.loop_over(b, Range(0, b.isize(trips.length), 1))
    with b.branch(loop.blocks[0], is_loop=True):
        slot.write(operators.binary(b, "add", slot.read(), trips.item(counter())))
    b.append(loop)
    return slot.read()
