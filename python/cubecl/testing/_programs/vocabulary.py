"""The types, constants and names that random kernels are made of."""

from typing import NamedTuple

# The *level* of a value is the most that it may differ between the units of a cube: not at all,
# between planes, or between any two. A branch or a loop has the level of its condition.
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
# In these lists, a repeat makes a choice more likely.
INTEGERS = ["isize"] * 5 + ["i32"] * 5 + ["i64", "i64", "u32", "u32", "u64"]
INTEGERS += ["i8", "u8", "i16", "u16"]
NUMBERS = [*INTEGERS, "f32", "f32", "f32", "f64", "f16"]
# The types of the lanes of vectors, and of the items of arrays.
LANES = ["i32", "i32", "f32", "f32", "i64", "u32", "i8", "u8", "i16", "u16", "f16", "f64"]
ITEMS = [*LANES, "i32", "f32", "bool_"]
COMPARISONS = ["<", "<", "<=", ">", ">=", "==", "!="]

# Values at which arithmetic in each type is about to wrap.
EDGES = {
    "i8": [-128, 127],
    "u8": [128, 255],
    "i16": [-32768, 32767],
    "u16": [65535],
    "i32": [2**31 - 1, 2**31 - 40, -(2**31), 20 - 2**31, 2**30, 65537],
    "u32": [2**32 - 1, 2**32 - 40, 2**31, 2**31 - 9],
    "i64": [2**63 - 1, 2**63 - 40, -(2**63), 2**60 - 9, 2**61, 2**32, -(2**32), 2**31],
    "u64": [2**64 - 1, 2**64 - 40, 2**63, 2**63 - 9, 2**32],
}
EDGES["isize"] = EDGES["i32"]
DIVISORS = [2, 4, 8, 16, 16, 32, 64, 3, 5, 7, 12, 24, 48]
POSITIONS = {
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
    """A variable or an array that is in scope. `type` is a scalar type's name."""

    text: str
    type: str
    level: int
    # "number", "fixed" (a number that is never assigned), "flag", "vector", or a kind of array.
    kind: str = "number"
    # The extents of an array, where they are not just its `len`.
    shape: tuple[int | str, ...] = ()
    # For a tensor, the indices that give each unit an item of its own.
    axes: tuple[str, ...] = ()
    # The width of a vector, or of an array's items.
    lanes: int = 0

    @property
    def item(self) -> str:
        return f"Vector[{self.type}, {self.lanes}]" if self.lanes else self.type

    @property
    def extents(self) -> tuple[int | str, ...]:
        return self.shape or (f"len({self.text})",)


class Helper(NamedTuple):
    """A function that the kernel calls. It returns a hash of what it saw, and a `result`."""

    name: str
    parameters: list[str]
    result: str
    # "pure", "plane" if it has plane operations, or "cube" if all units must call it together.
    scope: str


# The kinds of array that can be read at any index without a race.
ARRAYS = ("input", "tensor", "slice", "local", "shared")
# Every kernel's scalar parameters.
# `n` is near the number of units, `m` near 0, and `d` positive. The others are near a type's end.
SCALARS = [
    *(Name(text, "i32", UNIFORM, "fixed") for text in ("edge", "n", "m", "d")),
    Name("wide", "i64", UNIFORM, "fixed"),
    Name("w", "u32", UNIFORM, "fixed"),
]
