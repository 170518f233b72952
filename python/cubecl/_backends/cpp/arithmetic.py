"""The shared rules for pure operations: each gives an expression of exactly its node's type."""

from collections.abc import Callable

from cubecl._backends.cpp.preamble import Preamble
from cubecl._backends.cpp.syntax import Expr, call, conditional, infix, member, prefix
from cubecl._compiler.ir import ops
from cubecl._compiler.ir.attributes import Lane, NoWrap
from cubecl._compiler.ir.nodes import Node, Op
from cubecl._compiler.ir.numbers import NARROW_FLOATS
from cubecl.types import bool_

_OPERATORS = {ops.ADD: "+", ops.SUB: "-", ops.MUL: "*", ops.DIV: "/"}
_OPERATORS |= {ops.AND: "&", ops.OR: "|", ops.XOR: "^"}
_OPERATORS |= {ops.EQ: "==", ops.NE: "!=", ops.LT: "<", ops.LE: "<=", ops.GT: ">", ops.GE: ">="}
_LOGICAL_OPERATORS = {ops.AND: "&&", ops.OR: "||", ops.XOR: "!="}


def is_true(byte: Expr) -> Expr:
    """A bool, from the byte that stores it."""
    return infix(byte, "!=", Expr("0"))


def _operator(_: Preamble, node: Node, left: Expr, right: Expr) -> Expr:
    return infix(left, _OPERATORS[node.op], right)


def _wrapping(cpp: Preamble, node: Node, *operands: Expr) -> Expr:
    ty = node.type
    # C++ computes the narrow unsigned types in int, whose overflow is undefined.
    if ty.is_integer and (ty.is_signed or ty.size < 4) and not isinstance(node.attr, NoWrap):
        return cpp.call(f"wrapping_{node.op.name}", *operands)
    return prefix("-", *operands) if node.op is ops.NEG else _operator(cpp, node, *operands)


def _bitwise(cpp: Preamble, node: Node, *operands: Expr) -> Expr:
    if node.op is ops.NOT:
        result = prefix("!" if node.type is bool_ else "~", *operands)
    else:
        operators = _LOGICAL_OPERATORS if node.type is bool_ else _OPERATORS
        result = infix(operands[0], operators[node.op], operands[1])
    is_promoted = node.type.is_integer and node.type.size < 4
    return call(cpp.type(node.type), result) if is_promoted else result


def _helper(cpp: Preamble, node: Node, *operands: Expr) -> Expr:
    return cpp.call(node.op.name, *operands)


def _overloaded(cpp: Preamble, node: Node, *operands: Expr) -> Expr:
    return cpp.call(f"{node.op.name}.{'float' if node.type.is_float else 'integer'}", *operands)


def _bit_count(cpp: Preamble, node: Node, operand: Expr) -> Expr:
    return call(cpp.type(node.type), cpp.call(node.op.name, operand))


def _cast(cpp: Preamble, node: Node, operand: Expr) -> Expr:
    source, target = node.args[0].type, node.type
    name = cpp.type(target)
    if source in NARROW_FLOATS or target in NARROW_FLOATS:
        return cpp.call(f"{source.name}_to_{target.name}", operand)
    if source.is_float and target.is_integer:
        return call(cpp.helper("saturate", name), operand)
    return call(name, operand)


def _bitcast(cpp: Preamble, node: Node, operand: Expr) -> Expr:
    return call(cpp.helper("bit_cast", cpp.type(node.type)), operand)


def _vector(cpp: Preamble, node: Node, *lanes: Expr) -> Expr:
    return Expr(f"{cpp.type(node.type, node.width)}{{{', '.join(map(str, lanes))}}}")


def _lane(_: Preamble, node: Node, vector: Expr) -> Expr:
    if node.args[0].width == 1:
        return vector
    lane = member(vector, f"i_{node.attribute(Lane).number}")
    return is_true(lane) if node.type is bool_ else lane


RULES: dict[Op, Callable[..., Expr]] = {
    **dict.fromkeys((ops.DIV, ops.EQ, ops.NE, ops.LT, ops.LE, ops.GT, ops.GE), _operator),
    **dict.fromkeys((ops.ADD, ops.SUB, ops.MUL, ops.NEG), _wrapping),
    **dict.fromkeys((ops.AND, ops.OR, ops.XOR, ops.NOT), _bitwise),
    **dict.fromkeys((ops.ABS, ops.FLOOR_DIV, ops.FLOOR_MOD, ops.POWER), _overloaded),
    **dict.fromkeys((ops.MIN, ops.MAX, ops.SHIFT_LEFT, ops.SHIFT_RIGHT), _helper),
    **dict.fromkeys((ops.IN_RANGE, ops.ROUND_TO_ODD, *ops.FUNCTIONS.values()), _helper),
    **dict.fromkeys((ops.REVERSE_BITS, ops.MUL_HI), _helper),
    **dict.fromkeys(ops.BIT_COUNTS, _bit_count),
    ops.SELECT: lambda _cpp, _node, *operands: conditional(*operands),
    ops.CAST: _cast,
    ops.BITCAST: _bitcast,
    ops.VECTOR: _vector,
    ops.LANE: _lane,
}
