"""Appends nodes to blocks, folding what it can on the way."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from cubecl._compiler.ir import numbers, ops
from cubecl._compiler.ir.attributes import Access, Attribute, Builtin, Constant, Family, Lane
from cubecl._compiler.ir.nodes import Block, Memory, Node, Op
from cubecl._compiler.ir.numbers import Number
from cubecl._compiler.ir.target import Target
from cubecl._errors import Location
from cubecl.types import ScalarType, bool_, f32


def const(ty: ScalarType, value: Number) -> Node:
    """A constant, whose value the type holds exactly."""
    exact = bool(value) if ty is bool_ else float(value) if ty.is_float else int(value)
    return Node(ops.CONST, (), ty, Constant(exact))


TRUE = const(bool_, True)
FALSE = const(bool_, False)


def is_const(node: Node, value: Number) -> bool:
    """Whether a node is the constant `value`."""
    return node.op is ops.CONST and node.value == value


# The right operand that leaves an integer as it is.
_NEUTRAL = {
    ops.ADD: 0,
    ops.SUB: 0,
    ops.MUL: 1,
    ops.FLOOR_DIV: 1,
    ops.OR: 0,
    ops.XOR: 0,
    ops.SHIFT_LEFT: 0,
    ops.SHIFT_RIGHT: 0,
}
_COMMUTATIVE = (ops.ADD, ops.MUL, ops.AND, ops.OR, ops.XOR)
OPPOSITE = {ops.EQ: ops.NE, ops.LT: ops.GE, ops.GT: ops.LE}
OPPOSITE |= {after: before for before, after in OPPOSITE.items()}
_PREDICATES = {*OPPOSITE, ops.IN_RANGE} | {
    ops.FUNCTIONS[name] for name in ("isnan", "isinf", "isfinite")
}


def result_type(op: Op, operands: ScalarType) -> ScalarType:
    """That of arithmetic, a comparison or a function."""
    return bool_ if op in _PREDICATES else operands


def simplified(node: Node) -> Node | None:
    """A constant or an existing value that equals a node, if one is evident."""
    op, args = node.op, node.args
    if args and all(arg.op is ops.CONST for arg in args) and (folded := _folded(node)):
        return folded
    if op is ops.SELECT and args[0].op is ops.CONST:
        return args[1] if args[0].value else args[2]
    if op is ops.LANE and args[0].op is ops.VECTOR:
        return args[0].args[node.attribute(Lane).number]
    if op is ops.NOT and args[0].op is ops.NOT:
        return args[0].args[0]
    if len(args) == 2 and node.result in numbers.LOGICAL:
        left, right = args[::-1] if op in _COMMUTATIVE and args[0].op is ops.CONST else args
        if op in _NEUTRAL and is_const(right, _NEUTRAL[op]):
            return left
        if op in (ops.MUL, ops.AND) and is_const(right, 0):
            return right
        if op in (ops.AND, ops.OR) and node.result is bool_ and is_const(right, True):
            return left if op is ops.AND else right
        if op in (ops.AND, ops.OR, ops.MIN, ops.MAX) and left is right:
            return left
    return None


def _folded(node: Node) -> Node | None:
    # A Python float does not keep a NaN's bits, so whatever involves one is left to run time.
    values = [arg.value for arg in node.args]
    if any(value != value for value in values):
        return None
    if node.op is ops.BITCAST:
        result: Number | None = numbers.from_bits(
            node.type, numbers.to_bits(node.args[0].type, values[0])
        )
    else:
        result = node.op.fold(node.type, *values) if node.op.fold else None
    return None if result is None or result != result else const(node.type, result)


class Builder:
    """A cursor at the end of a block. Python numbers stand for constants of the type at hand."""

    def __init__(self, target: Target, block: Block | None = None) -> None:
        self.target = target
        self.block: Block = [] if block is None else block
        self.location: Location | None = None

    def append(self, node: Node) -> Node:
        """Add a node, unless it simplifies. Gives the value that stands for it."""
        if known := simplified(node):
            return known
        self.block.append(node)
        return node

    def emit(
        self,
        op: Op,
        args: Sequence[Node] = (),
        result: ScalarType | None = None,
        attr: Attribute | None = None,
        blocks: Sequence[Block] = (),
        *,
        width: int = 1,
        name: str | None = None,
    ) -> Node:
        """Make a node at the current location and append it."""
        return self.append(
            Node(op, args, result, attr, blocks, width=width, name=name, location=self.location)
        )

    def apply(self, op: Op, *operands: Node | Number) -> Node:
        """Arithmetic, a comparison or a function."""
        ty = next(operand.type for operand in operands if isinstance(operand, Node))
        args = [x if isinstance(x, Node) else const(ty, x) for x in operands]
        return self.emit(op, args, result_type(op, ty))

    def add(self, left: Node | Number, right: Node | Number) -> Node:
        return self.apply(ops.ADD, left, right)

    def sub(self, left: Node | Number, right: Node | Number) -> Node:
        return self.apply(ops.SUB, left, right)

    def mul(self, left: Node | Number, right: Node | Number) -> Node:
        return self.apply(ops.MUL, left, right)

    def all(self, *conditions: Node) -> Node:
        result = TRUE
        for condition in conditions:
            result = self.apply(ops.AND, result, condition)
        return result

    def negate(self, condition: Node) -> Node:
        if condition.op in OPPOSITE and not condition.args[0].type.is_float:
            return self.apply(OPPOSITE[condition.op], *condition.args)
        return self.apply(ops.NOT, condition)

    def select(self, condition: Node, if_true: Node, if_false: Node) -> Node:
        return self.emit(ops.SELECT, (condition, if_true, if_false), if_true.type)

    def cast(self, value: Node, ty: ScalarType) -> Node:
        """Convert between any two types, rounding once."""
        if value.type is ty:
            return value
        if value.type in numbers.NARROW_FLOATS and ty is not f32:
            value = self.cast(value, f32)
        if ty in numbers.NARROW_FLOATS and value.type is not f32:
            inexact = value.type.size >= 4
            value = self.emit(ops.ROUND_TO_ODD if inexact else ops.CAST, (value,), f32)
        return self.emit(ops.CAST, (value,), ty)

    def index(self, value: int) -> Node:
        """An `isize` constant."""
        return const(self.target.index_type, value)

    def offset(self, value: Node | int) -> Node:
        """An index in the type that addresses are computed in."""
        return (
            self.cast(value, self.target.index_type)
            if isinstance(value, Node)
            else self.index(value)
        )

    def builtin(self, family: Family, axis: int | None = None) -> Node:
        """A primitive built-in: `builtin("unit_pos", 0)` is `UNIT_POS_X`."""
        if family == "plane_dim" and self.target.plane_dim:
            return self.index(self.target.plane_dim)
        if family == "unit_pos" and axis is not None and self.target.cube_dim[axis] == 1:
            return self.index(0)
        builtin = Builtin(family, axis)
        return self.emit(ops.BUILTIN, (), self.target.index_type, builtin, name=builtin.name)

    def unit_pos(self) -> Node:
        """The unit's number in its cube."""
        x, y, z = (self.builtin("unit_pos", axis) for axis in range(3))
        dim_x, dim_y, _ = self.target.cube_dim
        return self.add(self.mul(self.add(self.mul(z, dim_y), y), dim_x), x)

    def var(self, first: Node, name: str | None = None) -> Node:
        return self.emit(ops.VAR, (first,), first.type, width=first.width, name=name)

    def get(self, variable: Node) -> Node:
        return self.emit(
            ops.GET, (variable,), variable.type, width=variable.width, name=variable.name
        )

    def set(self, variable: Node, value: Node) -> None:
        self.emit(ops.SET, (variable, value))

    def load(self, memory: Memory, offset: Node | int, ok: Node = TRUE) -> Node:
        args = (self.offset(offset), ok)
        return self.emit(ops.LOAD, args, memory.scalar, Access(memory), width=memory.width)

    def store(self, memory: Memory, offset: Node | int, value: Node, ok: Node = TRUE) -> None:
        memory.written = True
        self.emit(ops.STORE, (self.offset(offset), ok, value), None, Access(memory))

    @contextmanager
    def inside(self, block: Block) -> Iterator[Block]:
        """Move the cursor to the end of another block for a while."""
        outer, self.block = self.block, block
        try:
            yield block
        finally:
            self.block = outer

    @contextmanager
    def nested(self, op: Op) -> Iterator[None]:
        """Build the block of an operation that has one and no operands, such as `loop`."""
        with self.inside(self.emit(op, blocks=([],)).blocks[0]):
            yield

    @contextmanager
    def when(self, condition: Node) -> Iterator[Block]:
        """Build the then block of an `if`. Gives the else block."""
        then, otherwise = self.emit(ops.IF, (condition,), blocks=([], [])).blocks
        with self.inside(then):
            yield otherwise

    @contextmanager
    def count(
        self, start: Node | int, stop: Node | int, step: Node | int = 1, name: str = "i"
    ) -> Iterator[Node]:
        """Build the block of a `for`. Gives the counter, an `isize` unless a bound is not."""
        bounds = (start, stop, step)
        ty = next((b.type for b in bounds if isinstance(b, Node)), self.target.index_type)
        args = [b if isinstance(b, Node) else const(ty, b) for b in bounds]
        loop = self.emit(ops.FOR, args, ty, blocks=([],), name=name)
        with self.inside(loop.blocks[0]):
            yield loop
