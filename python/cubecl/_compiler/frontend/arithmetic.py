"""Operators and math on run-time numbers and vectors."""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

from cubecl._compiler.frontend import overflow
from cubecl._compiler.frontend.context import Context
from cubecl._compiler.frontend.conversion import (
    common_kind,
    convert,
    convert_all,
    has_floats,
    is_settled,
    provisional,
    require_number,
    spelled,
    typed,
    unify,
)
from cubecl._compiler.frontend.promotion import is_storage_only, promote, promote_kinds
from cubecl._compiler.frontend.values import UNTYPED_FLOAT, Kind, Value, describe, literal
from cubecl._compiler.ir import numbers, ops
from cubecl._compiler.ir.builder import const
from cubecl._compiler.ir.nodes import Node, Op
from cubecl._errors import CompileError
from cubecl.types import ScalarType, bool_, f32, i64, isize, u64, usize

_BITWISE = (ops.AND, ops.OR, ops.XOR, ops.NOT)
_SHIFTS = (ops.SHIFT_LEFT, ops.SHIFT_RIGHT)
_GROWING = (ops.ADD, ops.SUB, ops.MUL, ops.NEG, ops.POWER, ops.SHIFT_LEFT)
_MIRRORED = {ops.LT: ops.GT, ops.LE: ops.GE, ops.GT: ops.LT, ops.GE: ops.LE}


def lanewise(
    b: Context, operands: Sequence[Value], compute: Callable[..., Node], *, is_test: bool = False
) -> Value:
    """Apply `compute` to each lane of operands of one kind.

    Narrow floats are computed in `f32` and rounded back. For + - * / and sqrt that equals
    computing in the narrow type, as `f32` has more than twice its precision.
    """
    kind = operands[0].kind
    is_narrow = kind.scalar in numbers.NARROW_FLOATS
    lanes = []
    for nodes in zip(*(operand.lanes for operand in operands), strict=True):
        result = compute(*(b.cast(node, f32) if is_narrow else node for node in nodes))
        lanes.append(b.cast(result, kind.scalar) if is_narrow and not is_test else result)
    if is_test:
        return Value(Kind(bool_, kind.lanes), lanes)
    return Value(kind, lanes, operands[0].provisional, operands[0].site)


def require_arithmetic(ty: ScalarType, symbol: str) -> None:
    """Refuse the types that have no arithmetic."""
    if ty is bool_:
        raise CompileError(f"{symbol} does not take bool_: write i32(...) to get 0 or 1")
    if is_storage_only(ty):
        raise CompileError(f"{symbol} does not take {ty}, which is for storage: write f32(...)")


def operate(b: Context, op: Op, symbol: str, *values: Any) -> Value:
    """An operator, `min`, `max` or `abs`."""
    if op in _SHIFTS:
        return _shift(b, op, symbol, *values)
    operands = unify(b, values)
    ty, first = operands[0].type, operands[0]
    if first.kind.narrow and ty.is_integer and op in (ops.SUB, ops.NEG, ops.NOT):
        operands[0] = Value(first.kind._replace(may_be_negative=True), first.lanes)
    if first.site and op is ops.DIV:
        first.site.is_whole = False
    if op not in _BITWISE:
        require_arithmetic(ty, symbol)
    elif ty.is_float:
        b.floats.note_integer_needed(operands[0].site)
        raise CompileError(f"{symbol} takes integers or bool_, not {ty}; bitcast() gives the bits")
    if op is ops.DIV and not ty.is_float:
        if operands[0].provisional:
            return provisional(b, UNTYPED_FLOAT)
        raise CompileError(
            "/ does not take two integers: write // to round down, or f32(...) around one of them"
        )
    if op is ops.POWER and (exponent := literal(values[1])) in (1, 2, 3, 4):
        power = lanewise(b, operands[:1], lambda x: reduce(b.mul, [x] * int(exponent or 1)))
        return _checked(b, op, operands, power)
    result = lanewise(b, operands, lambda *nodes: b.apply(op, *nodes))
    if op is ops.POWER and ty.is_float and not result.provisional:
        return _with_sign_of_power(b, result, operands, values[1])
    return _checked(b, op, operands, result)


def _checked(b: Context, op: Op, operands: Sequence[Value], result: Value) -> Value:
    """Give `result`, after noting that it may overflow if it is an `isize`."""
    if result.site and not result.site.is_inexact and op in _GROWING:
        nodes = [node for value in (result, *operands) for node in value.lanes]
        is_folded = not result.kind.lanes and all(node.op is ops.CONST for node in nodes)
        exact = op.fold(i64, *(node.value for node in nodes[1:])) if is_folded and op.fold else None
        result.site.is_inexact = exact is None or exact != nodes[0].value
    return overflow.check(b, op, operands, result)


def _with_sign_of_power(
    b: Context, power: Value, operands: Sequence[Value], exponent: Any
) -> Value:
    """Mend `float ** integer`. A large odd exponent is rounded to an even float on its way."""
    base, rounded = operands
    if isinstance(exponent, Value):
        if not exponent.type.is_integer or exponent.lanes[0].type.size < base.lanes[0].type.size:
            return power
        lanes = exponent.lanes * (len(base.lanes) // len(exponent.lanes))
        odd = [b.apply(ops.NE, b.apply(ops.AND, n, 1), 0) for n in lanes]
    elif isinstance(n := literal(exponent), int) and n % 2 and rounded.lanes[0].value != n:
        odd = [const(bool_, True)] * len(base.lanes)
    else:
        return power
    is_odd = iter(odd)
    copysign = ops.FUNCTIONS["copysign"]
    return lanewise(
        b, (power, base), lambda p, x: b.select(next(is_odd), b.apply(copysign, p, x), p)
    )


def _shift(b: Context, op: Op, symbol: str, value: Any, count: Any) -> Value:
    """A shift has its left operand's type, so its count may be of any integer type."""
    for operand in (value, count):
        require_number(operand)
        if has_floats([operand]) or (isinstance(operand, Value) and operand.type is bool_):
            b.floats.note_integer_needed(getattr(operand, "site", None))
            raise CompileError(f"{symbol} takes integers, not {describe(operand)}")
    if is_settled(value) and is_settled(count):
        left, right = (side.kind.with_lanes(None) for side in (value, count))
        if not promote_kinds(left, right):
            # Any count from 64 up shifts everything out, and so does a negative one.
            wide = [b.cast(lane, i64) for lane in count.lanes]
            clamped = [b.select(b.apply(ops.IN_RANGE, n, 64), n, const(i64, 64)) for n in wide]
            count = Value(Kind(i64, count.kind.lanes), clamped)
            count = convert(b, count, left.with_lanes(count.kind.lanes))
    operands = unify(b, (value, count))
    return _checked(b, op, operands, lanewise(b, operands, lambda x, n: b.apply(op, x, n)))


def compare(b: Context, op: Op, left: Any, right: Any) -> Value:
    """A comparison. That of integers is exact, whatever their types."""
    if all(is_settled(side) and side.type.is_integer for side in (left, right)):
        lanes = common_kind([Value(Kind(i64, side.kind.lanes), ()) for side in (left, right)]).lanes
        sides = [convert(b, side, side.kind.with_lanes(lanes)) for side in (left, right)]
        for side, other in (sides, sides[::-1]):
            if side.site and other.type in (i64, u64):
                b.widths.demand(side.site, other.type)
        return lanewise(b, sides, lambda x, y: _compare_integers(b, op, x, y), is_test=True)
    operands = unify(b, (left, right))
    if operands[0].type is bool_ and op in _MIRRORED:
        require_arithmetic(bool_, "an ordering")
    return lanewise(b, operands, lambda x, y: b.apply(op, x, y), is_test=True)


def _compare_integers(b: Context, op: Op, left: Node, right: Node) -> Node:
    common = promote(left.type, right.type)
    if common or u64 not in (left.type, right.type):
        return b.apply(op, b.cast(left, common or i64), b.cast(right, common or i64))
    if left.type is u64:
        return _compare_integers(b, _MIRRORED.get(op, op), right, left)
    if_negative = const(bool_, op in (ops.LT, ops.LE, ops.NE))
    return b.select(b.apply(ops.LT, left, 0), if_negative, b.apply(op, b.cast(left, u64), right))


def float_operands(b: Context, name: str, values: Sequence[Any]) -> list[Value]:
    """The operands of a function of floats, in one type. Integers become untyped floats."""
    kind = common_kind(values)
    require_arithmetic(kind.scalar, f"{name}()")
    if any(isinstance(value, Value) for value in values) and not any(map(is_settled, values)):
        return [provisional(b, UNTYPED_FLOAT) for _ in values]
    kind = kind if kind.scalar.is_float else UNTYPED_FLOAT.with_lanes(kind.lanes)
    operands = convert_all(b, values, kind)
    if site := operands[0].site:
        site.is_whole = False
    return operands


def math_function(b: Context, name: str, values: Sequence[Any]) -> Value:
    """A function that is an operation of the IR. Those that round leave an integer as it is."""
    if name in ("floor", "ceil", "trunc", "rint") and common_kind(values).scalar.is_integer:
        return typed(b, values[0])
    operands = float_operands(b, name, values)
    if name == "pow":
        return operate(b, ops.POWER, "pow()", operands[0], values[1])
    op = ops.ABS if name == "fabs" else ops.FUNCTIONS[name]
    return lanewise(b, operands, lambda *nodes: b.apply(op, *nodes), is_test=name.startswith("is"))


def bitcast(b: Context, value: Any, kind: Kind) -> Value:
    """Reinterpret each lane."""
    require_number(value)
    source, ty = typed(b, value), kind.scalar
    if kind.lanes not in (None, source.kind.lanes):
        raise CompileError(f"bitcast() works lane by lane, so {source.kind} cannot become {kind}")
    for side in (source.type, ty):
        if side in (bool_, isize, usize):
            raise CompileError(f"bitcast() needs types of a fixed size, not {spelled(side)}")
    if (narrow := source.kind.narrow) and narrow.size == ty.size:
        source = convert(b, source, Kind(narrow, source.kind.lanes))
    elif source.site:
        b.floats.note_integer_needed(source.site)
        source = convert(b, source, Kind(f32, source.kind.lanes))
    if source.type.size != ty.size and not source.provisional:
        raise CompileError(
            f"bitcast() keeps the size, but {source.type} has {source.type.size_bits} bits and "
            f"{ty} has {ty.size_bits}"
        )
    return Value(Kind(ty, source.kind.lanes), [b.emit(ops.BITCAST, (x,), ty) for x in source.lanes])


def lanes_of(vector: Value) -> list[Value]:
    """A vector's lanes, as numbers."""
    return list(map(vector.as_lane, vector.lanes))


def dot(b: Context, left: Value, right: Any) -> Value:
    """The sum of the products of two vectors' lanes, added from the first to the last."""
    if not isinstance(right, Value) or not right.kind.lanes:
        raise CompileError(f"dot() takes a vector, not {describe(right)}")
    products = lanes_of(operate(b, ops.MUL, "dot()", left, right))
    return reduce(lambda total, term: operate(b, ops.ADD, "dot()", total, term), products)
