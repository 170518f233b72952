"""Writes random, well-typed expressions of the kernel language.

Each is asked for with a level: the most that its value may differ between the units of a cube.
"""

from typing import NamedTuple

UNIFORM, PER_PLANE, VARYING = range(3)

# The types that widen to each type without a cast.
NARROWER = {
    "i8": [],
    "u8": [],
    "i16": ["i8", "u8"],
    "u16": ["u8"],
    "i32": ["i8", "u8", "i16", "u16"],
    "u32": ["u8", "u16"],
    "isize": ["i32", "i32", "u8"],
    "i64": ["i32", "u32", "isize"],
    "u64": ["u32"],
    "f16": [],
    "f32": ["i32", "isize", "u8", "f16"],
    "f64": ["f32", "i64"],
}
INTEGERS = ["isize"] * 5 + ["i32"] * 5 + ["i64", "i64", "u32", "u32", "u64"]
INTEGERS += ["i8", "u8", "i16", "u16"]
NUMBERS = [*INTEGERS, "f32", "f32", "f32", "f64", "f16"]
# The types of the lanes of vectors, and of the items of arrays.
LANES = ["i32", "i32", "f32", "f32", "i64", "u32", "i8", "u8", "i16", "u16", "f16", "f64"]
ITEMS = [*LANES, "i32", "f32", "bool_"]
COMPARISONS = ["<", "<", "<=", ">", ">=", "==", "!="]

_EDGES = {
    "i8": [-128, 127],
    "u8": [128, 255],
    "i16": [-32768, 32767],
    "u16": [65535],
    "i32": [2**31 - 1, 2**31 - 40, -(2**31), 20 - 2**31, 2**30, 65537],
    "u32": [2**32 - 1, 2**32 - 40, 2**31, 2**31 - 9],
    "i64": [2**63 - 1, 2**63 - 40, -(2**63), 2**60 - 9, 2**61, 2**32, -(2**32), 2**31],
    "u64": [2**64 - 1, 2**64 - 40, 2**63, 2**63 - 9, 2**32],
}
_EDGES["isize"] = _EDGES["i32"]
DIVISORS = [2, 4, 8, 16, 16, 32, 64, 3, 5, 7, 12, 24, 48]
_POSITIONS = {
    UNIFORM: ["CUBE_POS", "CUBE_POS_X", "CUBE_DIM", "CUBE_DIM_X", "CUBE_COUNT"],
    # Some of these vary less than a compiler can tell.
    PER_PLANE: ["PLANE_POS", "(UNIT_POS >> 5)"],
    VARYING: [
        *["UNIT_POS", "ABSOLUTE_POS"] * 3,
        *("UNIT_POS_X", "UNIT_POS_X", "UNIT_POS_Y", "UNIT_POS_Z", "UNIT_POS_PLANE"),
        *("ABSOLUTE_POS_X", "ABSOLUTE_POS_Y"),
    ],
}


class Name(NamedTuple):
    text: str
    type: str
    level: int
    # "number", "fixed" (a number that is never assigned), "flag", "vector", or a kind of array.
    kind: str = "number"
    # The extents of an array, where they are not just its `len`.
    shape: tuple = ()
    # For a tensor, the indices that give each unit an item of its own.
    axes: tuple = ()
    # The width of a vector, or of an array's items.
    lanes: int = 0

    @property
    def item(self):
        return f"Vector[{self.type}, {self.lanes}]" if self.lanes else self.type

    @property
    def extents(self):
        return self.shape or (f"len({self.text})",)


class Helper(NamedTuple):
    name: str
    parameters: list[str]
    result: str
    # "pure", "plane" if it has plane operations, or "cube" if all units must call it together.
    scope: str


ARRAYS = ("input", "tensor", "slice", "local", "shared")
# `n` is near the number of units, `m` near 0, and `d` positive. The others are near a type's end.
SCALARS = [
    *(Name(text, "i32", UNIFORM, "fixed") for text in ("edge", "n", "m", "d")),
    Name("wide", "i64", UNIFORM, "fixed"),
    Name("w", "u32", UNIFORM, "fixed"),
]


class Expressions:
    """`names` holds what is in scope. Without `checked`, every index gets a guard."""

    def __init__(self, random, checked):
        self.random = random
        self.pick = random.choice
        self.checked = checked
        # One index that is out of range keeps a whole block off the CPU's fast path.
        self.wildness = self.pick([0, 0, 0, 0.1, 0.3, 1])
        # The width of the program's vectors, if it has any.
        self.lanes = self.pick([0, 0, 0, 0, 0, 0, 2, 4, 4, 8])
        self.inputs, self.names, self.helpers = [], [], []

    def chance(self, probability):
        return self.random.random() < probability

    def is_tame(self):
        return not self.chance(self.wildness)

    def one_of(self, *weighted):
        """The result of one of some functions, each paired with its weight."""
        weights, functions = zip(*weighted, strict=True)
        return self.random.choices(functions, weights)[0]()

    def visible(self, level, *kinds):
        return [name for name in self.names if name.level <= level and name.kind in kinds]

    def literal(self, ty):
        if ty[0] == "f":
            return repr(self.pick([0.0, 0.5, -1.25, 3.0, 0.1, 6e4 if ty == "f16" else 1e9]))
        if self.chance(0.15):
            return str(self.pick(_EDGES[ty]))
        return str(self.pick([0, 1, 1, 2, 3, 5, 8, 17, 31, 32, 33, 64] + [-1, -3] * (ty[0] == "i")))

    def position(self, level):
        level = level if self.chance(0.8) else self.random.randint(UNIFORM, level)
        return self.pick(_POSITIONS[level])

    def leaf(self, ty, level):
        names = self.visible(level, "number", "fixed")
        name = self.pick(names[-4:] if self.chance(0.6) else names)
        if self.chance(0.3):
            name = Name(self.position(level), "isize", level)
        elif self.chance(0.1):
            return f"{ty}({self.literal(ty)})"
        return name.text if name.type == ty else f"{ty}({name.text})"

    def number(self, ty, level, depth=2):
        """An expression of exactly the type `ty`."""
        if ty == "bool_":
            return f"({self.condition(level, min(depth, 1))})"
        if depth <= 0:
            return self.leaf(ty, level)

        def same():
            return self.number(ty, level, depth - self.pick([1, 1, 2]))

        def operands():
            other = self.one_of(
                (3, lambda: self.literal(ty)),
                (3, lambda: self.number(self.pick([ty, ty, *NARROWER[ty]]), level, depth - 1)),
                (0.4, lambda: choice(lambda: self.literal(ty))),
            )
            return [same(), other][:: self.pick([1, 1, -1])]

        def choice(option):
            return f"({option()} if {self.condition(level, depth - 1)} else {option()})"

        def binary():
            return "({1} {0} {2})".format(self.symbol(ty), *operands())

        def quotient():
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

    def symbol(self, ty):
        # A product of floats is left out, as it may be fused with a sum.
        return self.pick(("+ -" if ty[0] == "f" else "+ + + - - * * // % % & | ^ << >>").split())

    def value(self, like, level, depth=2):
        """What can be assigned to a variable, or to an item of an array."""
        return (self.vector if like.lanes else self.number)(like.type, level, depth)

    def vector(self, ty, level, depth=2):
        names = self.visible(level, "vector")
        arrays = [array for array in self.visible(level, *ARRAYS) if array.lanes]

        def made():
            lanes = [self.leaf(ty, level) for _ in range(self.pick([1, self.lanes]))]
            return f"Vector[{ty}, {self.lanes}]({', '.join(lanes)})"

        def same():
            return self.vector(ty, level, depth - 1)

        def operands():
            other = self.pick([same, same, lambda: self.leaf(ty, level), lambda: self.literal(ty)])
            return [same(), other()][:: self.pick([1, -1])]

        def comparison():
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

    def lane(self, level):
        if self.checked and not self.is_tame():
            return self.small(level)
        return self.inside(self.lanes, level)

    def from_vector(self, level, depth):
        ty = self.pick(LANES)
        vector = self.vector(ty, level, depth)
        if ty[0] == "f" or self.chance(0.7):
            return f"{vector}[{self.lane(level)}]"
        return self.pick([f"sum({vector})", f"{vector}.dot({self.vector(ty, level, 0)})"])

    def call(self, helper, level, depth):
        values = [self.number(ty, level, depth) for ty in helper.parameters]
        return f"{helper.name}({', '.join([name.text for name in self.inputs] + values)})"

    def pure_call(self, depth):
        helpers = [helper for helper in self.helpers if helper.scope == "pure"]
        if not helpers:
            return self.load(VARYING, depth)
        return f"{self.call(self.pick(helpers), VARYING, depth)}[{self.pick('01')}]"

    def small(self, level):
        """A signed integer of a few bits."""
        return self.one_of(
            (2, lambda: self.pick(["m", "(m + 3)", "(CUBE_POS + 2)"])),
            (3, lambda: f"({self.number('i32', level, 1)} % {self.pick([2, 3, 5, 7, -3])})"),
            (1, lambda: f"min({self.position(level)}, {self.pick([3, 6])})"),
        )

    def offset(self, ty):
        """What is the same for the whole launch, and near 0, an array's end or a type's."""
        if self.chance(0.35):
            return self.literal(ty)
        text = self.pick(["n", "n", "m", "m", "len(a)", "d", "CUBE_DIM", "edge", "wide", "w"])
        return f"{ty}({text})"

    def linear(self, level, *, of=None, ty=None):
        """A line along the units. That of the position `of` has another value for each one."""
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
            far, wider = self.pick(_EDGES[ty]), self.pick([ty, "i64"])
            return f"{ty}({wider}({text} + {far}) - {wider}({ty}({far})))"
        return f"({text})"

    def tame_linear(self, level, of, ty):
        """A line that is in range for some of the units, at least."""
        counters = [name.text for name in self.visible(level, "fixed") if name not in SCALARS]
        text = f"{ty}({of or self.pick([self.position(level)] * 2 + counters[-2:])})"
        if not of and counters and self.chance(0.4):
            text = f"{text} + {ty}({self.position(level)})"
        scaled = self.pick(["{}"] * 12 + ["({}) * 2", "{} * 3", f"{ty}(n) - ({{}})", "40 - ({})"])
        shift = self.pick(["", "", "", " + 1", " + 1", " - 1", " - 3", " + 30", f" + {ty}(m)"])
        return f"({scaled.format(text)}{shift})"

    def divisor(self):
        if self.is_tame():
            return self.pick([self.pick(DIVISORS), self.pick(DIVISORS), "d", "d", "n"])
        return self.pick(["m", "m", "edge", -4, -3, 2**30, "(CUBE_POS - 1)"])

    def bent(self, level):
        """A line that is divided, wrapped, clamped or permuted."""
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

    def inside(self, extent, level):
        """An index that is in range, unless the array is empty."""
        line = self.position(level) if self.chance(0.5) else self.linear(level, ty="isize")
        is_known = isinstance(extent, int)
        return self.one_of(
            (3 * is_known, lambda: str(self.random.randrange(extent))),
            (3, lambda: f"({line} % {extent})"),
            (1, lambda: f"({self.leaf('isize', UNIFORM)} % {extent})"),
            (1, lambda: f"({self.leaf('isize', level)} % {extent})"),
            (1, lambda: f"max(min({line}, {extent} - 1), 0)"),
        )

    def index(self, level, depth=1):
        return self.one_of(
            (6, lambda: self.linear(level)),
            (4, lambda: self.bent(level)),
            (1, lambda: self.small(level) if depth else self.position(level)),
            (0.3 + 2 * self.wildness, lambda: self.number(self.pick(INTEGERS), level, depth)),
            (0.5, lambda: f"isize({self.pick([0, 1, 4])})"),
        )

    def indices(self, array, level, depth):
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

    def guarded(self, array, indices):
        """An item of an array, and the guard that it needs if there are no checks."""
        tests = [f"0 <= ({i}) < {n}" for i, n in zip(indices, array.extents, strict=True)]
        return f"{array.text}[{', '.join(indices)}]", None if self.checked else " and ".join(tests)

    def read_at(self, array, indices):
        item, guard = self.guarded(array, indices)
        zero = "False" if array.type == "bool_" else f"{array.item}(0)"
        return f"({item} if {guard} else {zero})" if guard else item

    def read(self, array, level, depth=1):
        return self.read_at(array, self.indices(array, level, depth))

    def load(self, level, depth):
        arrays = self.visible(level, *ARRAYS)
        array = self.pick(arrays[-2:] if self.chance(0.4) else arrays)
        item = self.read(array, level, depth)
        return f"{item}[{self.lane(level)}]" if array.lanes else item

    def condition(self, level, depth=1):
        def guard():
            bound = self.offset("isize") if self.chance(0.4) else self.linear(level)
            sides = [self.linear(level), f"i64({bound})" if bound[0] in "-0123456789" else bound]
            return f" {self.pick(COMPARISONS)} ".join(sides[:: self.pick([1, 1, -1])])

        def plain_guard():
            bound = self.pick(["n", "m", "len(a)", "0", "1", "5", "31", "32", "CUBE_DIM - 1"])
            return f"{self.position(level)} {self.pick(COMPARISONS)} {bound}"

        def comparison():
            real = self.pick(["f32", "f32", "f64", "f16"])
            types = self.pick([(self.pick(INTEGERS), self.pick(INTEGERS))] * 4 + [(real, real)])
            left, right = (self.number(ty, level, depth) for ty in types)
            return f"{left} {self.pick(COMPARISONS)} {right}"

        def inner():
            return f"({self.condition(level, depth - 1)})"

        def parity():
            return (
                f"{self.leaf('i32', level)} % {self.pick(['2 == 0', '2 > 0', '3 == 0', '3 > 0'])}"
            )

        def interval():
            return f"{self.pick([0, 1, 7])} <= {self.linear(level)} < {self.pick(['n', 40])}"

        def combination():
            return f"{inner()} {self.pick(['and', 'and', 'or', '^'])} {inner()}"

        def split():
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
