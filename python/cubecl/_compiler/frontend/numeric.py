"""The functions of `cubecl.math` that depend on a number's type, and `select`.

Most are written in the kernel language, for one lane of a known type. That type is the IR's: an
untyped float is an `f32` or an `f64` there, and a narrower float is computed in `f32`.
"""

from collections.abc import Sequence
from typing import Any

from cubecl._compiler.frontend import conditionals, item_types, methods
from cubecl._compiler.frontend.arithmetic import (
    float_operands,
    lanewise,
    operate,
    require_arithmetic,
)
from cubecl._compiler.frontend.context import Context
from cubecl._compiler.frontend.conversion import (
    cast,
    common_kind,
    convert,
    convert_all,
    has_floats,
    require_number,
    spelled,
    typed,
    unify,
)
from cubecl._compiler.frontend.values import Kind, Value, describe, is_complex, literals_in
from cubecl._compiler.ir import numbers, ops
from cubecl._compiler.ir.builder import const
from cubecl._compiler.ir.nodes import Node
from cubecl._errors import CompileError
from cubecl.types import ScalarType, bool_, f32, i32, i64, isize, u8, u32, u64, usize

_OPS = {op.name: op for op in ops.BIT_COUNTS}


def on_floats(
    b: Context, name: str, function: Any, values: Sequence[Any], *, then: Sequence[Any] = ()
) -> Any:
    """`function(ty, *values, *then)` for each lane. The values get one type, which is `ty`."""
    lanes = _lanes([*values, *then])
    operands = [_spread(b, value, lanes) for value in float_operands(b, name, values)]
    return _by_lane(b, function, operands, [_spread(b, typed(b, value), lanes) for value in then])


def scaled(b: Context, function: Any, value: Any, exponent: Any) -> Any:
    """`ldexp`, whose second operand stays an integer."""
    require_integers(b, "the exponent of ldexp()", [exponent])
    return on_floats(b, "ldexp", function, [value], then=[exponent])


def dividing(b: Context, name: str, function: Any, *values: Any) -> Any:
    """`function(*values)`, for integers of any type."""
    require_integers(b, f"{name}()", values)
    return methods.invoke(b, function, unify(b, values))


def on_integers(b: Context, name: str, function: Any, values: Sequence[Any]) -> Any:
    """`function(ty, *values)` for each lane of integers, which get one type of a fixed size."""
    return _by_lane(b, function, _sized_integers(b, name, values), [])


def _by_lane(b: Context, function: Any, operands: list[Value], others: list[Value]) -> Any:
    model = operands[0]
    ty = model.lanes[0].type

    def lane(node: Node) -> Value:
        node = b.cast(node, f32) if node.type in numbers.NARROW_FLOATS else node
        return Value.of(node.type, node)

    def joined(results: Sequence[Any]) -> Value:
        nodes = [typed(b, result).lanes[0] for result in results]
        if nodes[0].type.is_float != ty.is_float:  # The exponent of `frexp`.
            return Value(Kind(nodes[0].type, model.kind.lanes), nodes)
        return Value(model.kind, [b.cast(n, ty) for n in nodes], model.provisional, model.site)

    rows = zip(*(value.lanes for value in (*operands, *others)), strict=True)
    results = [methods.invoke(b, function, [ty, *map(lane, row)]) for row in rows]
    if isinstance(results[0], tuple):
        return tuple(map(joined, zip(*results, strict=True)))
    return joined(results)


def _lanes(values: Sequence[Any]) -> int | None:
    """The width of those values that are vectors."""
    kinds = [value.kind for value in values if isinstance(value, Value) and value.kind.lanes]
    for kind in kinds:
        if kind.lanes != kinds[0].lanes:
            raise CompileError(
                f"cannot mix {kinds[0]} and {kind}: vectors must have the same number of lanes"
            )
    return kinds[0].lanes if kinds else None


def _spread(b: Context, value: Value, lanes: int | None) -> Value:
    return value if value.kind.lanes == lanes else convert(b, value, value.kind.with_lanes(lanes))


def select(b: Context, condition: Any, if_true: Any, if_false: Any) -> Any:
    """One condition chooses between any two values, and a vector of them between lanes."""
    if not isinstance(condition, Value) or not condition.kind.lanes:
        test = conditionals.as_test(b, condition)
        return conditionals.choose(b, test, lambda: if_true, lambda: if_false)
    lanes = _lanes([condition, if_true, if_false])
    first, second = (_spread(b, value, lanes) for value in unify(b, [if_true, if_false]))
    nodes = map(b.select, cast(b, condition, Kind(bool_)).lanes, first.lanes, second.lanes)
    return Value(first.kind, list(nodes), first.provisional, first.site)


def clamp(b: Context, value: Any, low: Any, high: Any) -> Value:
    """A bound of None is left out."""
    bounds = {op: bound for op, bound in ((ops.MAX, low), (ops.MIN, high)) if bound is not None}
    result, *limits = unify(b, [value, *bounds.values()])
    for op, limit in zip(bounds, limits, strict=True):
        result = operate(b, op, "clamp()", result, limit)
    return result


def call_ufunc(
    b: Context, name: str, arity: int, real: Any, on_complex: Any, values: Any, options: Any
) -> Any:
    """Call what stands for a function of NumPy, which would take a tuple as an array."""
    if options or len(values) != arity:
        count = f"{arity} operand{'s' * (arity > 1)}"
        raise CompileError(f"NumPy's {name}() takes {count} in a kernel, and no options")
    has_complex = any(map(is_complex, values))
    if has_complex and on_complex is None:
        raise CompileError(f"{name}() does not take a complex number in a kernel")
    for value in values:
        if not is_complex(value):
            require_number(value)
    return b.call(on_complex if has_complex else real, list(values), {})


# The bits of integers. The IR has these operations for words of 32 and 64 bits.


def require_integers(b: Context, user: str, values: Sequence[Any]) -> None:
    for value in values:
        require_number(value)
        if has_floats([value]):
            b.floats.note_integer_needed(getattr(value, "site", None))
            raise CompileError(f"{user} takes integers, not {describe(value)}")
    require_arithmetic(common_kind(values).scalar, user)


def _sized_integers(b: Context, name: str, values: Sequence[Any]) -> list[Value]:
    require_integers(b, f"{name}()", values)
    if (ty := common_kind(values).scalar) in (isize, usize):
        raise CompileError(
            f"{name}() needs a type of a fixed size, not {ty}: write u32(...) or i64(...)"
        )
    return unify(b, values)


def _word(b: Context, node: Node) -> Node:
    """The bits of an integer, with zeros above them."""
    unsigned = b.cast(node, ScalarType(f"u{node.type.size_bits}"))
    return b.cast(unsigned, u32) if node.type.size < 4 else unsigned


def _as_count(b: Context, model: Value, nodes: Sequence[Node]) -> Value:
    """An `i32` that may be stored and mixed wherever a `u8` could."""
    return Value(Kind(i32, model.kind.lanes, narrow=u8), [b.cast(node, i32) for node in nodes])


def count_bits(b: Context, name: str, value: Any) -> Value:
    """`count_ones`, `leading_zeros` or `trailing_zeros`."""
    op = _OPS[name]
    if op is not ops.LEADING_ZEROS and isinstance(value, Value) and value.type in (isize, usize):
        value = cast(b, value, Kind(i64 if value.type is isize else u64))
    (operand,) = _sized_integers(b, name, [value])

    def count(node: Node) -> Node:
        word, bits = _word(b, node), node.type.size_bits
        if op is ops.TRAILING_ZEROS and bits < 32:
            word = b.apply(ops.OR, word, 1 << bits)
        extra = word.type.size_bits - bits if op is ops.LEADING_ZEROS else 0
        return b.sub(b.apply(op, word), extra)

    return _as_count(b, operand, list(map(count, operand.lanes)))


def measure(b: Context, name: str, value: Any) -> Value:
    """`bit_count` or `bit_length`, which like Python's are those of the absolute value."""
    require_integers(b, f"{name}()", [value])
    operand = typed(b, value)
    words = [_word(b, b.apply(ops.ABS, n) if n.type.is_signed else n) for n in operand.lanes]
    if name == "bit_count":
        return _as_count(b, operand, [b.apply(ops.COUNT_ONES, word) for word in words])
    lengths = [b.sub(word.type.size_bits, b.apply(ops.LEADING_ZEROS, word)) for word in words]
    return _as_count(b, operand, lengths)


def reverse_bits(b: Context, value: Any) -> Value:
    def reverse(node: Node) -> Node:
        word = b.apply(ops.REVERSE_BITS, _word(b, node))
        extra = word.type.size_bits - node.type.size_bits
        return b.cast(b.apply(ops.SHIFT_RIGHT, word, extra), node.type)

    return lanewise(b, _sized_integers(b, "reverse_bits", [value]), reverse)


def mul_hi(b: Context, left: Any, right: Any) -> Value:
    def high(x: Node, y: Node) -> Node:
        if x.type.size >= 4:
            return b.apply(ops.MUL_HI, x, y)
        wide = i32 if x.type.is_signed else u32
        product = b.mul(b.cast(x, wide), b.cast(y, wide))
        return b.cast(b.apply(ops.SHIFT_RIGHT, product, const(wide, x.type.size_bits)), x.type)

    return lanewise(b, _sized_integers(b, "mul_hi", [left, right]), high)


# For `cubecl.random`.


def float_type(name: str, ty: Any) -> ScalarType:
    """An argument that must be the type of a float."""
    scalar = item_types.scalar_type(ty, f"{name}()")
    if not scalar.is_float:
        raise CompileError(f"{name}() takes the type of a float, not {spelled(scalar)}")
    return scalar


def require_integer(b: Context, user: str, value: Any) -> None:
    require_integers(b, user, [value])
    if _lanes([value]):
        raise CompileError(f"{user} takes one integer, not {describe(value)}")


def as_type_of(b: Context, bound: Any, value: Value) -> Value:
    """An integer below `bound`, in its type. A literal's is the first that holds all such."""
    if isinstance(bound, Value):
        return convert_all(b, [value], bound.kind)[0]
    greatest = max(literals_in(bound)) - 1
    return cast(b, value, Kind(i32 if greatest < 2**31 else i64 if greatest < 2**63 else u64))
