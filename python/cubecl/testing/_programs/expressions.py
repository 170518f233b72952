"""Writes random, well-typed expressions of the kernel language, as text.

Each is asked for with a level (see `vocabulary.py`), and varies no more than that between units.
That is how the generator knows where all units of a cube, or of a plane, are sure to be together.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from random import Random
from typing import TypeVar

from cubecl.testing._programs.vocabulary import (
    ARRAYS,
    COMPARISONS,
    DIVISORS,
    EDGES,
    INTEGERS,
    LANES,
    NARROWER,
    NUMBERS,
    PER_PLANE,
    POSITIONS,
    SCALARS,
    UNIFORM,
    VARYING,
    Helper,
    Name,
)

T = TypeVar("T")


class Expressions:
    """`names` holds what is in scope. Without `checked`, every index gets a guard."""

    def __init__(self, random: Random, checked: bool) -> None:
        self.random = random
        self.pick = random.choice
        self.checked = checked
        # How often an index is far out of range. Many programs have none, since one is enough
        # to keep a whole block off the CPU's fast path.
        self.wildness = self.pick([0, 0, 0, 0.1, 0.3, 1])
        # The width of the program's vectors, if it has any.
        self.lanes = self.pick([0, 0, 0, 0, 0, 0, 2, 4, 4, 8])
        # The parameters that the kernel only reads, which it passes to each helper.
        self.inputs: list[Name] = []
        self.names: list[Name] = []
        self.helpers: list[Helper] = []

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def is_tame(self) -> bool:
        """Whether to write an ordinary index or bound, and not one that may be far out of range."""
        return not self.chance(self.wildness)

    def one_of(self, *weighted: tuple[float, Callable[[], T]]) -> T:
        """The result of one of some functions, each paired with its weight."""
        [(_, function)] = self.random.choices(weighted, [weight for weight, _ in weighted])
        return function()

    def visible(self, level: int, *kinds: str) -> list[Name]:
        """The names in scope that are of some kinds, and vary no more than `level`."""
        return [name for name in self.names if name.level <= level and name.kind in kinds]

    def literal(self, ty: str) -> str:
        if ty[0] == "f":
            return repr(self.pick([0.0, 0.5, -1.25, 3.0, 0.1, 6e4 if ty == "f16" else 1e9]))
        if self.chance(0.15):
            return str(self.pick(EDGES[ty]))
        return str(self.pick([0, 1, 1, 2, 3, 5, 8, 17, 31, 32, 33, 64] + [-1, -3] * (ty[0] == "i")))

    def position(self, level: int) -> str:
        level = level if self.chance(0.8) else self.random.randint(UNIFORM, level)
        return self.pick(POSITIONS[level])

    def leaf(self, ty: str, level: int) -> str:
        """A variable, a position or a literal, cast to `ty`."""
        names = self.visible(level, "number", "fixed")
        name = self.pick(names[-4:] if self.chance(0.6) else names)
        if self.chance(0.3):
            name = Name(self.position(level), "isize", level)
        elif self.chance(0.1):
            return f"{ty}({self.literal(ty)})"
        return name.text if name.type == ty else f"{ty}({name.text})"

    def number(self, ty: str, level: int, depth: int = 2) -> str:
        """An expression of exactly the type `ty`."""
        if ty == "bool_":
            return f"({self.condition(level, min(depth, 1))})"
        if depth <= 0:
            return self.leaf(ty, level)

        def same() -> str:
            return self.number(ty, level, depth - self.pick([1, 1, 2]))

        def operands() -> list[str]:
            other = self.one_of(
                (3, lambda: self.literal(ty)),
                (3, lambda: self.number(self.pick([ty, ty, *NARROWER[ty]]), level, depth - 1)),
                (0.4, lambda: choice(lambda: self.literal(ty))),
            )
            return [same(), other][:: self.pick([1, 1, -1])]

        def choice(option: Callable[[], str]) -> str:
            return f"({option()} if {self.condition(level, depth - 1)} else {option()})"

        def binary() -> str:
            return "({1} {0} {2})".format(self.symbol(ty), *operands())

        def quotient() -> str:
            if ty[0] != "f":
                return f"({same()} {self.pick(['//', '%'])} {self.pick(DIVISORS)})"
            # The sign of a zero from `min` or `max` is open, so no divisor is zero.
            return f"({same()} / {self.pick(['3.0', '-0.5', f'(abs({same()}) + 1.0)'])})"

        return self.one_of(
            (2, lambda: self.leaf(ty, level)),
            (6, binary),
            (0.7, quotient),
            (0.3 * self.lanes**0.5, lambda: f"{ty}({self.from_vector(level, depth - 1)})"),
            (1, lambda: "{}({}, {})".format(self.pick(["min", "max"]), *operands())),
            (0.7, lambda: f"{self.pick(['-', 'abs', '-' if ty[0] == 'f' else '~'])}({same()})"),
            (1, lambda: f"{ty}({self.number(self.pick(NUMBERS), level, depth - 1)})"),
            (0.3, lambda: f"{ty}({self.condition(level, depth - 1)})"),
            (1, lambda: choice(same)),
            (4, lambda: f"{ty}({self.load(level, depth - 1)})"),
            (level == VARYING, lambda: f"{ty}({self.pure_call(depth - 1)})"),
        )

    def symbol(self, ty: str) -> str:
        # A product of floats is left out, as it may be fused with a sum.
        return self.pick(("+ -" if ty[0] == "f" else "+ + + - - * * // % % & | ^ << >>").split())

    def value(self, like: Name, level: int, depth: int = 2) -> str:
        """What can be assigned to a variable, or to an item of an array."""
        return (self.vector if like.lanes else self.number)(like.type, level, depth)

    def vector(self, ty: str, level: int, depth: int = 2) -> str:
        names = self.visible(level, "vector")
        arrays = [array for array in self.visible(level, *ARRAYS) if array.lanes]

        def made() -> str:
            lanes = [self.leaf(ty, level) for _ in range(self.pick([1, self.lanes]))]
            return f"Vector[{ty}, {self.lanes}]({', '.join(lanes)})"

        def same() -> str:
            return self.vector(ty, level, depth - 1)

        def operands() -> list[str]:
            scalars: list[Callable[[], str]]
            scalars = [lambda: self.leaf(ty, level), lambda: self.literal(ty)]
            other = self.pick([same, same, *scalars])
            return [same(), other()][:: self.pick([1, -1])]

        def comparison() -> str:
            return f"{ty}({same()} {self.pick(COMPARISONS)} {same()})"

        nests = depth > 0
        return self.one_of(
            (1, made),
            (4 * bool(names), lambda: f"{ty}({self.pick(names[-3:]).text})"),
            (3 * bool(arrays), lambda: f"{ty}({self.read(self.pick(arrays), level, 0)})"),
            (6 * nests, lambda: "({1} {0} {2})".format(self.symbol(ty), *operands())),
            (nests, lambda: "{}({}, {})".format(self.pick(["min", "max"]), *operands())),
            (0.5 * nests, lambda: f"{self.pick(['-', 'abs'])}({same()})"),
            (0.5 * nests, comparison),
            (nests, lambda: f"({same()} if {self.condition(level, 0)} else {same()})"),
        )

    def lane(self, level: int) -> str:
        """An index into a vector."""
        if self.checked and not self.is_tame():
            return self.small(level)
        return self.inside(self.lanes, level)

    def from_vector(self, level: int, depth: int) -> str:
        """A number that is a lane of a vector, or a sum over its lanes."""
        ty = self.pick(LANES)
        vector = self.vector(ty, level, depth)
        if ty[0] == "f" or self.chance(0.7):
            return f"{vector}[{self.lane(level)}]"
        return self.pick([f"sum({vector})", f"{vector}.dot({self.vector(ty, level, 0)})"])

    def call(self, helper: Helper, level: int, depth: int) -> str:
        values = [self.number(ty, level, depth) for ty in helper.parameters]
        return f"{helper.name}({', '.join([name.text for name in self.inputs] + values)})"

    def pure_call(self, depth: int) -> str:
        helpers = [helper for helper in self.helpers if helper.scope == "pure"]
        if not helpers:
            return self.load(VARYING, depth)
        return f"{self.call(self.pick(helpers), VARYING, depth)}[{self.pick('01')}]"

    def small(self, level: int) -> str:
        """A signed integer of a few bits."""
        return self.one_of(
            (2, lambda: self.pick(["m", "(m + 3)", "(CUBE_POS + 2)"])),
            (3, lambda: f"({self.number('i32', level, 1)} % {self.pick([2, 3, 5, 7, -3])})"),
            (1, lambda: f"min({self.position(level)}, {self.pick([3, 6])})"),
        )

    def offset(self, ty: str) -> str:
        """A number that is the same for the whole launch: near 0, a length, or a type's limit."""
        if self.chance(0.35):
            return self.literal(ty)
        text = self.pick(["n", "n", "m", "m", "len(a)", "d", "CUBE_DIM", "edge", "wide", "w"])
        return f"{ty}({text})"

    def linear(self, level: int, *, of: str | None = None, ty: str | None = None) -> str:
        """An affine function of a position, such as `UNIT_POS * 2 - n`, which may wrap.

        With `of`, it is a function of that position, and no two positions give one value.
        """
        if self.is_tame():
            return self.tame_linear(
                level, of, ty or self.pick(["isize"] * 4 + ["i32", "i64", "u32"])
            )
        ty = ty or self.pick(["isize"] * 6 + ["i32", "i32", "i64", "u32", "u64"])
        text = f"{ty}({of})" if of else self.leaf(ty, level)
        if not of and self.chance(0.6):
            text = f"{ty}({self.position(level)})"
        steep = ["65537", "2147483647"] + ([] if of else ["1073741824", f"{ty}(m)", f"{ty}(edge)"])
        text = self.one_of(
            (8, lambda: text),
            (2, lambda: f"{text} * {self.pick([2, 3, 4, 17])}"),
            (1, lambda: f"-{text}"),
            (1, lambda: f"{text} * {ty}(m | 1)"),
            (0.5, lambda: f"({text} << {self.pick([1, 2] if of else [1, 2, 26, 31])})"),
            (1, lambda: f"{text} * {self.pick(steep)}"),
        )
        for _ in range(self.pick([0, 1, 1, 2])):
            term = self.offset(ty) if of or self.chance(0.7) else self.leaf(ty, level)
            text = self.pick([f"{text} + {term}", f"{text} - {term}", f"{term} - ({text})"])
        if self.chance(0.2):
            # Far out and back again, in the same type or in a wider one.
            far, wider = self.pick(EDGES[ty]), self.pick([ty, "i64"])
            return f"{ty}({wider}({text} + {far}) - {wider}({ty}({far})))"
        return f"({text})"

    def tame_linear(self, level: int, of: str | None, ty: str) -> str:
        """An affine index that is in range for some of the units, at least."""
        counters = [name.text for name in self.visible(level, "fixed") if name not in SCALARS]
        text = f"{ty}({of or self.pick([self.position(level)] * 2 + counters[-2:])})"
        if not of and counters and self.chance(0.4):
            text = f"{text} + {ty}({self.position(level)})"
        scaled = self.pick(["{}"] * 12 + ["({}) * 2", "{} * 3", f"{ty}(n) - ({{}})", "40 - ({})"])
        shift = self.pick(["", "", "", " + 1", " + 1", " - 1", " - 3", " + 30", f" + {ty}(m)"])
        return f"({scaled.format(text)}{shift})"

    def divisor(self) -> str:
        if self.is_tame():
            return str(self.pick([self.pick(DIVISORS), self.pick(DIVISORS), "d", "d", "n"]))
        return self.pick(["m", "m", "edge", "-4", "-3", str(2**30), "(CUBE_POS - 1)"])

    def bent(self, level: int) -> str:
        """An affine index that is then divided, wrapped, clamped or permuted."""
        line = self.position(level) if self.chance(0.5) else self.linear(level, ty="isize")
        by, near = self.divisor(), self.pick([1, 2, 5, "m"])
        return self.pick(
            [
                f"({line} // {by})",
                f"({line} % {by})",
                f"({line} % {by} + {self.position(level)} // {by})",
                f"({line} // {by} * {self.pick([by, 3, 'd'])} + {line} % {by})",
                f"({line} // {by} % {self.divisor()})",
                f"(({line} {self.pick('+-')} {near}) % {self.pick(['n', 'len(a)', by])})",
                f"({line} {self.pick(['>> 1', '>> 4', '& 7', '& 31', '& -4'])})",
                f"({line} ^ {self.pick([1, 2, 7, 16, 31, 32, 'm'])})",
                f"max({line} - {near}, 0)",
                f"min({line} + {near}, {self.pick(['n - 1', 'len(a) - 1', 'd', 20])})",
                f"min(max({line} - {near}, 0), n - 1)",
                f"abs({line} - {near})",
            ]
        )

    def inside(self, extent: int | str, level: int) -> str:
        """An index that is in range, unless the array is empty."""
        line = self.position(level) if self.chance(0.5) else self.linear(level, ty="isize")
        is_known = isinstance(extent, int)
        return self.one_of(
            (3 * is_known, lambda: str(self.random.randrange(int(extent)))),
            (3, lambda: f"({line} % {extent})"),
            (1, lambda: f"({self.leaf('isize', UNIFORM)} % {extent})"),
            (1, lambda: f"({self.leaf('isize', level)} % {extent})"),
            (1, lambda: f"max(min({line}, {extent} - 1), 0)"),
        )

    def index(self, level: int, depth: int = 1) -> str:
        """An integer of any type, which may be out of range."""
        return self.one_of(
            (6, lambda: self.linear(level)),
            (4, lambda: self.bent(level)),
            (1, lambda: self.small(level) if depth else self.position(level)),
            (0.3 + 2 * self.wildness, lambda: self.number(self.pick(INTEGERS), level, depth)),
            (0.5, lambda: f"isize({self.pick([0, 1, 4])})"),
        )

    def indices(self, array: Name, level: int, depth: int) -> list[str]:
        """An index for each axis, often that of the unit's own item or of a neighbour."""
        if array.axes and level == VARYING and self.chance(0.8):
            moves = ["{0}"] * 6 + ["{0} + 1", "{0} - 1", "max({0} - 1, 0)", "min({0} + 1, {1} - 1)"]
            moves += ["({0} + 1) % {1}", "{1} - 1 - {0}"]
            pairs = zip(array.axes, array.shape, strict=True)
            return [self.pick(moves).format(*pair) for pair in pairs]
        if array.kind == "shared" and level == VARYING and self.chance(0.4):
            moves = ["UNIT_POS", "UNIT_POS", "UNIT_POS ^ 1", "CUBE_DIM - 1 - UNIT_POS"]
            return [self.pick([*moves, "UNIT_POS // 4", "UNIT_POS_X", "UNIT_POS_Y"])]
        is_small = array.shape or array.kind == "slice"
        return [
            self.inside(extent, level) if is_small and self.is_tame() else self.index(level, depth)
            for extent in array.extents
        ]

    def guarded(self, array: Name, indices: Sequence[str]) -> tuple[str, str | None]:
        """An item of an array, and the guard that it needs if there are no checks."""
        tests = [f"0 <= ({i}) < {n}" for i, n in zip(indices, array.extents, strict=True)]
        return f"{array.text}[{', '.join(indices)}]", None if self.checked else " and ".join(tests)

    def read_at(self, array: Name, indices: Sequence[str]) -> str:
        item, guard = self.guarded(array, indices)
        zero = "False" if array.type == "bool_" else f"{array.item}(0)"
        return f"({item} if {guard} else {zero})" if guard else item

    def read(self, array: Name, level: int, depth: int = 1) -> str:
        return self.read_at(array, self.indices(array, level, depth))

    def load(self, level: int, depth: int) -> str:
        """A number from any array in scope."""
        arrays = self.visible(level, *ARRAYS)
        array = self.pick(arrays[-2:] if self.chance(0.4) else arrays)
        item = self.read(array, level, depth)
        return f"{item}[{self.lane(level)}]" if array.lanes else item

    def condition(self, level: int, depth: int = 1) -> str:
        def guard() -> str:
            bound = self.offset("isize") if self.chance(0.4) else self.linear(level)
            sides = [self.linear(level), f"i64({bound})" if bound[0] in "-0123456789" else bound]
            return f" {self.pick(COMPARISONS)} ".join(sides[:: self.pick([1, 1, -1])])

        def plain_guard() -> str:
            bound = self.pick(["n", "m", "len(a)", "0", "1", "5", "31", "32", "CUBE_DIM - 1"])
            return f"{self.position(level)} {self.pick(COMPARISONS)} {bound}"

        def comparison() -> str:
            real = self.pick(["f32", "f32", "f64", "f16"])
            types = self.pick([(self.pick(INTEGERS), self.pick(INTEGERS))] * 4 + [(real, real)])
            left, right = (self.number(ty, level, depth) for ty in types)
            return f"{left} {self.pick(COMPARISONS)} {right}"

        def inner() -> str:
            return f"({self.condition(level, depth - 1)})"

        def parity() -> str:
            return (
                f"{self.leaf('i32', level)} % {self.pick(['2 == 0', '2 > 0', '3 == 0', '3 > 0'])}"
            )

        def interval() -> str:
            return f"{self.pick([0, 1, 7])} <= {self.linear(level)} < {self.pick(['n', 40])}"

        def combination() -> str:
            return f"{inner()} {self.pick(['and', 'and', 'or', '^'])} {inner()}"

        def split() -> str:
            """It holds for some units or cubes and not for others, so both branches run."""
            at = {UNIFORM: "CUBE_POS", PER_PLANE: "PLANE_POS"}.get(level)
            at = at or self.pick(["UNIT_POS", "ABSOLUTE_POS", "UNIT_POS_PLANE"])
            counters = [name for name in self.visible(level, "fixed") if name not in SCALARS]
            if counters and self.chance(0.5):
                at = f"{at} + isize({counters[-1].text})"
            tests = [f"({at} + m) % 3 > 0", f"({at}) % 2 == 0", f"{at} < n - 2"]
            tests += [f"{self.read_at(self.inputs[0], [at])} < {self.pick([10, 25, 45])}"] * 2
            tests += [f"{at} < 20", f"({at}) % 16 < 11", f"{at} != m"] * (level == VARYING)
            return self.pick(tests)

        flags = self.visible(level, "flag")
        return self.one_of(
            (12 - 8 * self.wildness, split),
            (4 * bool(flags), lambda: self.pick(flags).text),
            (3, guard),
            (3, plain_guard),
            (2, comparison),
            (2, parity),
            (0.7, interval),
            (2 * (depth > 0), combination),
            (0.6 * (depth > 0), lambda: f"not {inner()}"),
        )
