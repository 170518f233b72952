"""The power of two that an integer is known to be a multiple of."""

from cubecl._compiler.ir import numbers, ops
from cubecl._compiler.ir.nodes import Node

_WIDEST = 1 << 16
_DEEPEST = 8


def alignment(value: Node, depth: int = _DEEPEST) -> int:
    """As in 64 for `CUBE_POS * 256 + 64`. Wrapping around does not change it."""
    op, args = value.op, value.args
    if value.result not in numbers.INTEGERS or value.type.size < 4:
        return 1
    if op is ops.CONST:
        return min(value.integer & -value.integer or _WIDEST, _WIDEST)
    if depth == 0:
        return 1
    if op is ops.MUL:
        return min(alignment(args[0], depth - 1) * alignment(args[1], depth - 1), _WIDEST)
    if op is ops.AND:
        return max(alignment(arg, depth - 1) for arg in args)
    if op in (ops.SHIFT_LEFT, ops.SHIFT_RIGHT) and args[1].op is ops.CONST:
        known, count = alignment(args[0], depth - 1), args[1].integer
        if 0 <= count < value.type.size_bits:
            return min(known << count, _WIDEST) if op is ops.SHIFT_LEFT else known >> count or 1
    if op is ops.FOR:
        args = args[::2]
    elif op not in (ops.ADD, ops.SUB, ops.NEG, ops.CAST, ops.OR, ops.XOR, ops.MIN, ops.MAX):
        return 1
    return min(alignment(arg, depth - 1) for arg in args)
