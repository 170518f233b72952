"""Plane operations: reductions, scans, votes and shuffles."""

from collections.abc import Callable
from typing import Any

from cubecl._compiler.frontend import complex_numbers, structs
from cubecl._compiler.frontend.arithmetic import bitcast, lanewise, require_arithmetic
from cubecl._compiler.frontend.context import Context
from cubecl._compiler.frontend.conversion import (
    integer,
    require_number,
    truth,
    typed,
)
from cubecl._compiler.frontend.positions import position
from cubecl._compiler.frontend.promotion import is_storage_only
from cubecl._compiler.frontend.values import (
    Kind,
    Value,
    is_complex,
    is_static,
)
from cubecl._compiler.ir import numbers, ops
from cubecl._compiler.ir.attributes import (
    Reduction,
    Scan,
)
from cubecl._compiler.ir.builder import const
from cubecl._compiler.ir.nodes import Node, Op
from cubecl.types import bool_, i32, i64, u8, u32, u64
from cubecl.types._structs import is_struct

_OPS = {
    op.name: op for op in (ops.ADD, ops.SUB, ops.MUL, ops.MIN, ops.MAX, ops.AND, ops.OR, ops.XOR)
}


def _in_words(b: Context, value: Any, exchange: Callable[[Node], Node]) -> Value:
    """Apply a plane operation to each lane of a value, widened to at least 32 bits."""

    def widened(node: Node) -> Node:
        return b.cast(
            exchange(node if node.type in numbers.WORDS else b.cast(node, i32)), node.type
        )

    require_number(value)
    return lanewise(b, [typed(b, value)], widened)


def reduce(b: Context, name: str, value: Any) -> Any:
    return _combine(b, ops.PLANE_REDUCE, Reduction(_OPS[name]), value)


def scan(b: Context, name: str, is_inclusive: bool, value: Any) -> Any:
    return _combine(b, ops.PLANE_SCAN, Scan(_OPS[name], is_inclusive), value)


def _combine(b: Context, op: Op, attr: Reduction | Scan, value: Any) -> Any:
    if is_complex(value) and attr.op is ops.ADD:
        parts = (_combine(b, op, attr, part) for part in (value.real, value.imag))
        return complex_numbers.make(*parts)
    if isinstance(value, Value):
        require_arithmetic(value.type, "this plane operation")
    return _in_words(b, value, lambda node: b.emit(op, (node,), node.type, attr))


def vote(b: Context, name: str, condition: Any) -> Value:
    attr = Reduction(_OPS[name])
    return Value.of(bool_, b.emit(ops.PLANE_VOTE, (truth(b, condition),), bool_, attr))


def ballot(b: Context, condition: Any) -> Value:
    bits = b.emit(ops.PLANE_BALLOT, (truth(b, condition),), u64)
    low, high = (b.cast(b.apply(ops.SHIFT_RIGHT, bits, shift), u32) for shift in (0, 32))
    return Value(Kind(u32, 4), (low, high, const(u32, 0), const(u32, 0)))


def elect(b: Context) -> Value:
    return Value.of(bool_, b.emit(ops.PLANE_ELECT, (), bool_))


def shuffle(b: Context, op: str | None, value: Any, operand: Any) -> Any:
    """Read from the lane `op(own lane, operand)`, or from the lane `operand` if there is no op."""
    (node,) = integer(b, operand, "a lane").lanes
    ty = i32 if node.type is i32 else i64
    own, size = (b.cast(position(b, name), ty) for name in ("UNIT_POS_PLANE", "PLANE_DIM"))
    if op is None:
        source = b.apply(ops.AND, b.cast(node, ty), b.sub(size, 1))
    else:
        if size.op is not ops.CONST or b.target.units % size.integer:
            # The cube may end before its last plane does.
            first = b.sub(b.cast(position(b, "UNIT_POS"), ty), own)
            size = b.apply(ops.MIN, size, b.sub(b.target.units, first))
        source = b.apply(_OPS[op], own, b.cast(node, ty))
        source = b.select(b.apply(ops.IN_RANGE, source, size), source, own)
    return _from_lane(b, value, b.cast(source, i32))


def _from_lane(b: Context, value: Any, lane: Node) -> Any:
    """A number, a vector or a struct of those, as another lane has it."""

    def exchange(word: Node) -> Node:
        return b.emit(ops.PLANE_SHUFFLE, (word, lane), word.type)

    if is_struct(type(value)):
        fields = structs.fields(b, value).items()
        moved = {name: it if is_static(it) else _from_lane(b, it, lane) for name, it in fields}
        return structs.make(b, type(value), moved)
    if isinstance(value, Value) and is_storage_only(value.type):
        # These go as bits, since the cast back from f32 would saturate an infinity.
        return bitcast(b, _in_words(b, bitcast(b, value, Kind(u8)), exchange), value.kind)
    return _in_words(b, value, exchange)
