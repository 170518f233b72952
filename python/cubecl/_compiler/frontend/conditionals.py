"""Expressions that evaluate only some of their operands: `a if c else b`, `any` and `all`."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from cubecl._compiler.frontend import choices, comptime, containers, members, overflow, slots
from cubecl._compiler.frontend.context import Context
from cubecl._compiler.frontend.conversion import truth, unify
from cubecl._compiler.frontend.values import Runtime, Value, is_adaptable, known, literal
from cubecl._compiler.ir import ops
from cubecl._compiler.ir.builder import is_const
from cubecl._compiler.ir.nodes import Block, Node
from cubecl.types import bool_

# A truth that is known at compile time, or a run-time `bool_`.
Test = bool | Value


def as_bool(b: Context, value: Any) -> Test:
    """`bool(value)`."""
    return Value.of(bool_, truth(b, value)) if isinstance(value, Runtime) else as_test(b, value)


def as_test(b: Context, value: Any) -> Test:
    if method := members.special(b, value, "__bool__"):
        value = method()
    if isinstance(value, Runtime):
        value = known(Value.of(bool_, truth(b, value)))
    return value if isinstance(value, Value) else comptime.run(bool, value)


def negation(b: Context, test: Test) -> Test:
    return not test if isinstance(test, bool) else Value.of(bool_, b.negate(test.lanes[0]))


def quantify(b: Context, decisive: bool, values: Any) -> Test:
    """`any` stops at the first item that is True, and `all` at the first that is False."""
    items = containers.lazily(b, values)
    is_exhausted = False

    def go_on() -> Test:
        nonlocal is_exhausted
        for item in items:
            return as_test(b, item)
        is_exhausted = True
        return not decisive

    result: Test = not decisive
    while not is_exhausted and result is not decisive:
        options = (lambda: True, go_on) if decisive else (go_on, lambda: False)
        result = as_test(b, choose(b, result, *options))
    return result


def choose(b: Context, test: Test, if_true: Callable[[], Any], if_false: Callable[[], Any]) -> Any:
    """Evaluate one of two options, and not the other."""
    if isinstance(test, bool):
        return if_true() if test else if_false()
    (chosen,) = test.lanes
    blocks: tuple[Block, Block] = ([], [])
    values = []
    for block, option in zip(blocks, (if_true, if_false), strict=True):
        with b.branch(block, is_else=block is blocks[1]):
            value = option()
            values.append(containers.items(b, value) if isinstance(value, Iterator) else value)
    nodes = [node for block in blocks for node in block]
    if all(map(slots.is_number, values)) and all(map(overflow.can_speculate, nodes)):
        overflow.speculate(b, chosen, blocks)
        return _select(b, chosen, values)
    b.mutations.require_current(values)
    slot = slots.declare(b, "result", values, hidden=frozenset())
    # An option that needs no code is the first value, which leaves its branch empty.
    for block, value in zip(blocks, values, strict=True):
        with b.inside(block if block or not nodes else b.block):
            slot.write(value)
    b.emit(ops.IF, (chosen,), blocks=blocks)
    return slot.read()


def _select(b: Context, chosen: Node, values: Sequence[Any]) -> Any:
    if all(is_adaptable(value) and not isinstance(literal(value), bool) for value in values):
        return choices.choose(b, chosen, *values)
    if_true, if_false = unify(b, values)

    def lane(x: Node, y: Node) -> Node:
        if x.type is bool_ and is_const(y, False):
            return b.apply(ops.AND, chosen, x)
        if x.type is bool_ and is_const(x, True):
            return b.apply(ops.OR, chosen, y)
        return b.select(chosen, x, y)

    lanes = list(map(lane, if_true.lanes, if_false.lanes))
    return Value(if_true.kind, lanes, if_true.provisional, if_true.site)
