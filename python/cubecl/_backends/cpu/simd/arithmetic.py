"""Pure operations on the values of a gang. What no instruction does is built from what some do."""

from cubecl._backends.cpu import ops as cpu
from cubecl._backends.cpu.simd import affine
from cubecl._backends.cpu.simd.gang import GangBuilder
from cubecl._backends.cpu.simd.lane_loops import for_each_lane
from cubecl._backends.cpu.simd.values import Mask, Registers, Value
from cubecl._compiler.ir import numbers, ops
from cubecl._compiler.ir.builder import const, result_type, simplified
from cubecl._compiler.ir.nodes import Node, Op
from cubecl._compiler.ir.numbers import INTEGERS, NARROW_FLOATS, Number
from cubecl.types import ScalarType, bool_, f32, f64, i32, i64, u32, u64

_TESTS = {"isinf": ops.EQ, "isfinite": ops.LT}
# Adding this to a double rounds it to an integer, which is left in the low bits.
_ROUNDER = 1.5 * 2**52


class Arithmetic(GangBuilder):
    def apply(self, op: Op, *operands: Value | Number) -> Value:
        """Arithmetic, a comparison or a function. A Python number stands for a constant."""
        ty = next(x.type for x in operands if not isinstance(x, int | float))
        values = [const(ty, x) if isinstance(x, int | float) else x for x in operands]
        return self.compute(op, result_type(op, ty), *values)

    def select(self, condition: Value, if_true: Value, if_false: Value) -> Value:
        return self.compute(ops.SELECT, if_true.type, condition, if_true, if_false)

    def cast(self, value: Value, ty: ScalarType) -> Value:
        return value if value.type is ty else self.compute(ops.CAST, ty, value)

    def compute(self, op: Op, ty: ScalarType, *values: Value) -> Value:
        """Any pure operation, in the simplest form that its result has."""
        if known := self._identity(op, ty, values):
            return known
        simple = [value for value in values if not isinstance(value, Registers)]
        if len(simple) == len(values) and (found := affine.compute(self, op, ty, simple)):
            return found
        if op is ops.CAST:
            return self._cast(values[0], ty)
        source = values[-1].type
        if op is ops.POWER and source in INTEGERS:
            return self._by_lane(op, ty, *values)
        if source in INTEGERS and source.size < 4 and op not in (ops.SELECT, ops.BITCAST):
            return self.cast(self.apply(op, *(self.cast(value, i32) for value in values)), ty)
        if op in (ops.FLOOR_DIV, ops.FLOOR_MOD) and source in INTEGERS:
            return self._divide(op, *values)
        if op is ops.ROUND_TO_ODD:
            return self._round_to_odd(values[0])
        if op.name == "isnan":
            return self.apply(ops.NE, values[0], values[0])
        if op.name in _TESTS:
            return self.apply(_TESTS[op.name], self.apply(ops.ABS, values[0]), float("inf"))
        if op is ops.MUL and ty is u64 and all(map(self._fits_32_bits, values)):
            op = cpu.MUL_HALVES
        return self.map(lambda *parts: self.emit(op, parts, ty), *values)

    def _identity(self, op: Op, ty: ScalarType, values: tuple[Value, ...]) -> Value | None:
        """The operand or the constant that an operation gives whatever the lanes hold."""
        stand_ins = [v if isinstance(v, Node) else Node(ops.GET, (), v.type) for v in values]
        known = simplified(Node(op, stand_ins, ty))
        return values[stand_ins.index(known)] if known in stand_ins else known

    def _fits_32_bits(self, value: Value) -> bool:
        if isinstance(value, Node):
            return self.b.ranges[value][1] < 1 << 32
        return all(part.op is cpu.WIDEN and part.args[0].type is u32 for part in self.parts(value))

    def _by_lane(self, op: Op, ty: ScalarType, *values: Value) -> Value:
        result = for_each_lane(self, Node(op, (), ty), values, Mask((True,) * self.size))
        assert result is not None
        return result

    def _convert(self, value: Value, ty: ScalarType) -> Value:
        """A cast between types of 32 or 64 bits, for floats that are in the integer's range."""
        if value.type is ty:
            return value
        if self.width(ty) == self.width(value.type):
            return self.map(lambda part: self.emit(cpu.CONVERT, (part,), ty), value)
        return Registers(ty, self.resized(Registers(value.type, self.parts(value)), ty))

    def _cast(self, value: Value, ty: ScalarType) -> Value:
        source = value.type
        if ty is bool_:
            return self.apply(ops.NE, value, 0)
        if source is bool_:
            return self.select(value, const(ty, 1), const(ty, 0))
        if source.is_float and ty in INTEGERS:
            return self._saturate(value, ty)
        if source in NARROW_FLOATS or ty in NARROW_FLOATS or {source.size, ty.size} & {1, 2}:
            if {source, ty} & {i32, *NARROW_FLOATS}:
                return self.map(lambda part: self.emit(ops.CAST, (part,), ty), value)
            return self.cast(self.cast(value, i32), ty)
        return self._convert(value, ty)

    def _saturate(self, value: Value, ty: ScalarType) -> Value:
        low, high = numbers.limits(ty)
        if ty.size > value.type.size:
            value = self.cast(value, f64)
        # A comparison with NaN fails, so NaN ends as 0.
        inside = self.select(self.apply(ops.LT, value, low), const(value.type, low), value)
        inside = self.select(self.apply(ops.LT, inside, high + 1), inside, const(value.type, 0))
        word = i32 if ty.size < 4 else ty
        whole = self._convert(inside, word)
        return self.cast(
            self.select(self.apply(ops.GE, value, high + 1), const(word, high), whole), ty
        )

    def _round_to_odd(self, value: Value) -> Value:
        if value.type in (i64, u64):
            return self._by_lane(ops.ROUND_TO_ODD, f32, value)
        exact = self.cast(value, f64)
        nearest = self.cast(exact, f32)
        rounded, exact = (self.apply(ops.ABS, x) for x in (self.cast(nearest, f64), exact))
        bits = self.compute(ops.BITCAST, u32, nearest)
        is_over, is_under = self.apply(ops.GT, rounded, exact), self.apply(ops.LT, rounded, exact)
        bits = self.apply(ops.SUB, bits, self.cast(is_over, u32))
        bits = self.apply(ops.OR, bits, self.cast(self.apply(ops.OR, is_over, is_under), u32))
        return self.compute(ops.BITCAST, f32, bits)

    def _divide(self, op: Op, dividend: Value, divisor: Value) -> Value:
        ty = dividend.type
        number = divisor.integer if isinstance(divisor, Node) and divisor.op is ops.CONST else 0
        if number > 0 and number & number - 1 == 0:
            if op is ops.FLOOR_MOD:
                return self.apply(ops.AND, dividend, number - 1)
            return self.apply(ops.SHIFT_RIGHT, dividend, number.bit_length() - 1)
        if ty.size == 8:
            return self._by_lane(op, ty, dividend, divisor)
        # a / b + 0.5 / |b| - 0.5 is at least 0.5 / |b| from a tie, far more than the error of
        # computing it in doubles, and the integer nearest to it is floor(a / b).
        a, b = self.cast(dividend, f64), self.cast(divisor, f64)
        is_zero = self.apply(ops.EQ, divisor, 0)
        inverse = self.select(is_zero, const(f64, 0), self.apply(ops.DIV, 1.0, b))
        bias = self.apply(ops.SUB, self.apply(ops.MUL, self.apply(ops.ABS, inverse), 0.5), 0.5)
        nearly = self.apply(ops.ADD, self.apply(ops.MUL, a, inverse), bias)
        rounded = self.compute(ops.BITCAST, i64, self.apply(ops.ADD, nearly, _ROUNDER))
        quotient = self.cast(rounded, ty)
        if op is ops.FLOOR_DIV:
            return quotient
        rest = self.apply(ops.SUB, dividend, self.apply(ops.MUL, quotient, divisor))
        return self.select(is_zero, const(ty, 0), rest)
