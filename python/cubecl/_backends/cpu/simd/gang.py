"""Builds the values of one gang, and moves them between their forms."""

from collections.abc import Callable, Sequence

from cubecl._backends.cpu import ops as cpu
from cubecl._backends.cpu.simd.routing import route
from cubecl._backends.cpu.simd.values import Affine, Mask, Registers, Term, Value
from cubecl._compiler.ir import numbers, ops
from cubecl._compiler.ir.builder import FALSE, TRUE, const, is_const
from cubecl._compiler.ir.nodes import Node, Op
from cubecl._compiler.ir.numbers import Number
from cubecl._compiler.passes.simplify import Simplifier
from cubecl.types import ScalarType, bool_, i32, i64, u32, u64

# The types whose values can have both a base and an offset.
LINEAR = frozenset({i32, u32, i64, u64})


class GangBuilder:
    """Emits to the cursor of `b`, which merges equal values. `size` counts the gang's lanes."""

    def __init__(self, b: Simplifier, size: int) -> None:
        self.b = b
        self.size = size

    def width(self, ty: ScalarType) -> int:
        """The lanes in a register of a type."""
        return self.b.target.register_bytes // max(ty.size, 4)

    # Scalars and affine values.

    def terms(self, value: Node | Affine) -> tuple[Term, ...]:
        if isinstance(value, Affine):
            return value.terms
        return (self.term(value),) * self.size

    @staticmethod
    def term(scalar: Node) -> Term:
        if scalar.op is ops.CONST and scalar.type in numbers.LOGICAL:
            return None, int(scalar.value)
        return scalar, 0

    def affine(self, ty: ScalarType, terms: Sequence[Term], step: Node | None = None) -> Value:
        """The value with these terms: a scalar, if they are all equal."""
        if ty in LINEAR:
            signed = i32 if ty.size == 4 else i64
            wrapped = {term: (term[0], numbers.wrap(signed, term[1])) for term in set(terms)}
            terms = [wrapped[term] for term in terms]
        value = Affine(ty, tuple(terms), step)
        return self.lane(value, 0) if len(set(terms)) == 1 else value

    def constants(self, ty: ScalarType, values: Sequence[int]) -> Value:
        return self.affine(ty, [(None, int(value)) for value in values])

    def lane(self, value: Value, number: int) -> Node:
        """One lane's scalar."""
        b = self.b
        if isinstance(value, Node):
            return value
        if isinstance(value, Registers) and value.type is bool_:
            return b.cast(b.apply(ops.AND, self.bits(value), 1 << number), bool_)
        if isinstance(value, Registers):
            part, lane = divmod(number, value.parts[0].width)
            return b.emit(cpu.EXTRACT, (value.parts[part], const(i32, lane)), value.type)
        base, offset = value.terms[number]
        if base is not None and not offset:
            return base
        rest = _wrapped(value.type, offset)
        rest = rest if value.step is None else b.mul(value.step, rest)
        return rest if base is None else b.add(base, rest)

    # Registers.

    def emit(self, op: Op, operands: Sequence[Node], ty: ScalarType | None = None) -> Node:
        """An operation on registers, lane by lane. By default it has the last one's type."""
        return self.b.emit(op, operands, ty or operands[-1].type, width=operands[0].width)

    def splat(self, scalar: Node, width: int) -> Node:
        return self.b.emit(cpu.SPLAT, (scalar,), scalar.type, width=width)

    def literal(self, ty: ScalarType, values: Sequence[Number]) -> Node:
        """A register of constants."""
        return self.b.emit(cpu.CONSTANTS, (), ty, cpu.Constants(tuple(values)), width=len(values))

    def parts(self, value: Value, width: int | None = None) -> tuple[Node, ...]:
        """A value's registers. Only a mask can have either width."""
        width = width or self.width(value.type)
        if isinstance(value, Node):
            return (self.splat(value, width),) * (self.size // width)
        if isinstance(value, Affine):
            starts = range(0, self.size, width)
            return tuple(self.register(value, start, width) for start in starts)
        return value.parts if value.parts[0].width == width else self.resized(value, value.type)

    def resized(self, value: Registers, ty: ScalarType) -> tuple[Node, ...]:
        """Convert to registers with half as many lanes, or with twice as many."""
        b, parts, width = self.b, value.parts, value.parts[0].width
        if width == self.width(i64):
            pairs = zip(parts[::2], parts[1::2], strict=True)
            return tuple(b.emit(cpu.NARROW, pair, ty, width=2 * width) for pair in pairs)
        return tuple(
            part.args[is_high]
            if part.op is cpu.NARROW and ty is bool_
            else b.emit(cpu.WIDEN, (part,), ty, cpu.Half(is_high), width=width // 2)
            for part in parts
            for is_high in (False, True)
        )

    def register(self, value: Affine, start: int, width: int) -> Node:
        """The register with the lanes of an affine value from `start` on."""
        ty = value.type
        bases, offsets = zip(*value.terms[start : start + width], strict=True)
        rest = self.literal(ty, [_wrapped(ty, offset).value for offset in offsets])
        if not any(bases) and value.step is None:
            return rest
        zero = const(ty, 0)
        splats = {base: self.splat(base or zero, width) for base in dict.fromkeys(bases)}
        if ty is bool_:
            for base, splat in splats.items():
                own = self.literal(ty, [other is base for other in bases])
                if base is not None:
                    rest = self.emit(ops.SELECT, (own, splat, rest))
            return splats[bases[0]] if len(splats) == 1 else rest
        (result,) = route(self.b, [[(splats[base], lane) for lane, base in enumerate(bases)]])
        if not any(offsets):
            return result
        if value.step is not None:
            rest = self.emit(ops.MUL, (rest, self.splat(value.step, width)))
        return self.emit(ops.ADD, (result, rest))

    def map(self, build: Callable[..., Node], *values: Value) -> Registers:
        """Apply a function to the registers of values whose lanes are equally wide."""
        widths = [self.width(value.type) for value in values if value.type is not bool_]
        widths += [value.parts[0].width for value in values if isinstance(value, Registers)]
        width = widths[0] if widths else None
        parts = tuple(map(build, *(self.parts(value, width) for value in values)))
        return Registers(parts[0].type, parts)

    # Masks.

    def restricted(self, mask: Mask, condition: Value) -> Mask:
        """The lanes of a mask in which a condition holds."""
        if isinstance(condition, Affine) and condition.is_constant:
            pairs = zip(mask.possible, condition.terms, strict=True)
            return mask._replace(possible=tuple(p and bool(holds) for p, (_, holds) in pairs))
        if isinstance(condition, Node) and condition.op is ops.CONST:
            return mask if condition.value else Mask((False,) * self.size)
        return mask._replace(condition=self.both(mask.condition or TRUE, condition))

    def both(self, left: Value, right: Value) -> Value:
        if isinstance(left, Node) and is_const(left, True):
            return right
        if isinstance(right, Node) and is_const(right, True):
            return left
        if isinstance(left, Node) and isinstance(right, Node):
            return self.b.all(left, right)
        return self.map(lambda *pair: self.emit(ops.AND, pair), left, right)

    def running(self, mask: Mask) -> Value:
        """A mask as a bool value."""
        return self.both(self.constants(bool_, mask.possible), mask.condition or TRUE)

    def any(self, condition: Value) -> Node:
        """Whether a condition holds in some lane."""
        if isinstance(condition, Registers):
            merged, *others = condition.parts
            for other in others:
                merged = self.emit(ops.OR, (merged, other))
            return self.b.emit(cpu.ANY, (merged,), bool_)
        found = FALSE
        for lane in {term: lane for lane, term in enumerate(self.terms(condition))}.values():
            found = self.b.apply(ops.OR, found, self.lane(condition, lane))
        return found

    def bits(self, condition: Value) -> Node:
        """A `u64` with a bit for each lane in which a condition holds."""
        b, result = self.b, const(u64, 0)
        if isinstance(condition, Registers):
            for number, part in enumerate(condition.parts):
                bits = b.emit(cpu.MASK_BITS, (part,), u64)
                result = b.apply(ops.OR, result, b.apply(ops.SHIFT_LEFT, bits, number * part.width))
            return result
        for lanes in groups(self.terms(condition), range(self.size)):
            own = const(u64, sum(1 << lane for lane in lanes))
            holds = self.lane(condition, lanes[0])
            result = b.apply(ops.OR, result, b.select(holds, own, const(u64, 0)))
        return result


def groups(keys: Sequence[object], lanes: Sequence[int]) -> list[list[int]]:
    """Some lanes, gathered by their keys."""
    found: dict[object, list[int]] = {}
    for lane in lanes:
        found.setdefault(keys[lane], []).append(lane)
    return list(found.values())


def _wrapped(ty: ScalarType, offset: int) -> Node:
    return const(ty, numbers.wrap(ty, offset) if ty in numbers.INTEGERS else offset)
