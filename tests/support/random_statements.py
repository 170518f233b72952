"""Writes the assignments, declarations and stores of a random kernel.

Each store has an array of its own, in which no two units have the same index.
"""

import itertools
import math
from contextlib import contextmanager

from tests.support.random_arguments import Buffer
from tests.support.random_expressions import (
    DIVISORS,
    ITEMS,
    LANES,
    NARROWER,
    NUMBERS,
    PER_PLANE,
    UNIFORM,
    VARYING,
    Expressions,
    Name,
)

ALL_UNITS = "CUBE_DIM * CUBE_COUNT"


class Statements(Expressions):
    """Control flow has a level, as values do. A subclass chooses each `statement`."""

    def __init__(self, random, checked, cube_count, cube_dim):
        super().__init__(random, checked)
        self.cube_count, self.cube_dim, self.units = cube_count, cube_dim, math.prod(cube_dim)
        self.lines, self.indent, self.buffers = [], 1, []
        self.serial = itertools.count()
        # Whether some units of a cube may return while others go on.
        self.returns_early = self.chance(0.4)
        # Results are folded into the local `h`, or else each is stored at once.
        self.hashes = True
        self.helper = None
        self.level, self.loop_level, self.loops = UNIFORM, None, 0

    def statement(self):
        raise NotImplementedError

    def fresh(self, prefix):
        return f"{prefix}{next(self.serial)}"

    def line(self, text):
        self.lines.append("    " * self.indent + text)

    @contextmanager
    def block(self, header, level, *names):
        self.line(header)
        outer = self.names, self.level
        self.names, self.level = [*self.names, *names], max(level, self.level)
        self.indent += 1
        yield
        self.indent -= 1
        self.names, self.level = outer

    def statements(self):
        known = len(self.names)
        for _ in range(self.pick([1, 1, 2, 3])):
            self.statement()
        self.observe_recent(known)

    def some_level(self):
        return max(self.level, self.pick([UNIFORM, UNIFORM, PER_PLANE, VARYING, VARYING]))

    def returns_together(self):
        """Whether a `return` in the current function must be taken by all units or by none."""
        return self.helper.scope == "cube" if self.helper else not self.returns_early

    def has_planes(self):
        return not self.helper or self.helper.scope != "pure"

    def observe(self, value, like=None):
        """Let the results depend on a value, whose type is that of `like` or an integer."""
        if like and like.lanes and not self.hashes:
            self.store_at(self.output(like.type, lanes=like.lanes), ["ABSOLUTE_POS"], value)
        elif self.hashes:
            value = f"f32({value}) * 64.0" if like and like.type[0] == "f" else value
            if like and like.lanes:
                weights = f"Vector[i64, {like.lanes}]{tuple(range(1, 2 * like.lanes, 2))}"
                value = f"i64({value}).dot({weights})"
            self.line(f"h = h * 31 + i64({value})")
        else:
            ty = like.type if like and like.type in ITEMS else self.pick(["i32", "i64"])
            value = value if ty == "bool_" else f"{ty}({value})"
            self.store_at(self.output(ty), ["ABSOLUTE_POS"], value)

    def observe_recent(self, known):
        for name in self.names[known:]:
            if name.kind in ("number", "flag", "vector"):
                self.observe(name.text, name)
            elif name.kind in ("local", "slice", "shared"):
                self.observe(self.read(name, VARYING), name)

    def write(self, item, guard, rest):
        self.line(f"if {guard}: {item}{rest}" if guard else f"{item}{rest}")

    def parameter(self, prefix, kind, ty, **options):
        buffer = Buffer(self.fresh(prefix), ty, **options)
        self.buffers.append(buffer)
        shape = tuple(f"{buffer.name}.shape[{axis}]" for axis in range(len(buffer.axes)))
        return Name(buffer.name, ty, UNIFORM, kind, shape, buffer.axes, buffer.lanes)

    def output(self, ty, **options):
        return self.parameter("out", "output", ty, is_written=True, **options)

    def item_type(self):
        """The type of an array's items, and their lanes."""
        lanes = self.lanes * self.chance(0.5)
        return self.pick(LANES if lanes else ITEMS), lanes

    def axes(self):
        """Indices that tell all units apart, in any order."""
        _, y, z = (count * dim for count, dim in zip(self.cube_count, self.cube_dim, strict=True))
        by = self.pick(["d", "d", self.pick(DIVISORS)])
        axes = self.one_of(
            (1, lambda: [f"ABSOLUTE_POS // {by}", f"ABSOLUTE_POS % {by}"]),
            (0.3, lambda: ["CUBE_POS", f"UNIT_POS // {by}", f"UNIT_POS % {by}"]),
            (0.3, lambda: ["CUBE_POS", "UNIT_POS"]),
            ((z == 1) * (5 if y > 1 else 0.5), lambda: ["ABSOLUTE_POS_Y", "ABSOLUTE_POS_X"]),
            (5 if z > 1 else 0.3, lambda: [f"ABSOLUTE_POS_{axis}" for axis in "ZYX"]),
        )
        return tuple(self.random.sample(axes, len(axes)) if self.chance(0.6) else axes)

    def own_index(self, of="ABSOLUTE_POS"):
        """An index that differs wherever the position `of` does."""
        count = self.units * (math.prod(self.cube_count) if of == "ABSOLUTE_POS" else 1)
        by = self.pick(DIVISORS)
        permuted = [
            f"{of} ^ {self.pick([1, 3, 8, 16, 31, 'm'])}",
            f"{count - 1} - {of}",
            f"({of} + {self.pick([1, -1, 'm', 'd'])}) % {count}",
            f"{of} % {by} * {-(-count // by)} + {of} // {by}",
            f"{of} // d * (d + 1) + {of} % d",
        ]
        return self.pick([of, self.linear(VARYING, of=of), self.pick(permuted)])

    def store_at(self, array, indices, value=None):
        item, guard = self.guarded(array, indices)
        if value is None and array.lanes and self.chance(0.3):
            item, value = f"{item}[{self.lane(VARYING)}]", self.number(array.type, VARYING, 1)
        symbol = "=" if array.type == "bool_" else self.pick(["=", "+="])
        self.write(item, guard, f" {symbol} {value or self.value(array, VARYING)}")

    def store(self):
        ty, lanes = self.item_type()
        self.store_at(self.output(ty, lanes=lanes, reach=self.pick([1, 3])), [self.own_index()])

    def store_tensor(self):
        array = self.output(self.pick(ITEMS), axes=self.axes())
        self.store_at(array, array.axes)

    def interleave(self):
        """Loads or stores of all or some of the fields of a record."""
        size = self.pick([2, 2, 3, 4, 4, 8])
        fields = self.random.sample(range(size), self.pick([size, self.random.randint(1, size)]))
        fields = sorted(fields) if self.chance(0.7) else fields
        if not self.helper and self.chance(0.5):
            array, start = self.output(self.pick(ITEMS), reach=size), self.own_index()
            for field in fields:
                value = self.number(array.type, VARYING, 0)
                self.store_at(array, [f"{size} * ({start}) + {field}"], value)
            return
        arrays = [array for array in self.visible(UNIFORM, "input", "shared") if not array.lanes]
        array, start = self.pick(arrays), self.pick([self.position(VARYING), self.linear(VARYING)])
        ty = self.pick(["i32", array.type.replace("bool_", "u8")])
        items = [self.read_at(array, [f"{size} * {start} + {field}"]) for field in fields]
        total = f"{ty}({items[0]})"
        for item in items[1:]:
            total = f"{ty}({item}) - ({total})"
        self.define(ty, VARYING, total)

    def define(self, ty, level, value, kind="number"):
        name = Name(self.fresh("v"), ty, max(level, self.level), kind)
        self.line(f"{name.text} = {value}")
        self.names.append(name._replace(lanes=self.lanes * (kind == "vector")))
        return self.names[-1]

    def declare(self):
        level, ty = self.some_level(), self.pick(NUMBERS)
        if self.chance(0.3):
            line = self.linear(level, ty="isize") if self.chance(0.5) else self.bent(level)
            self.define("isize", level, f"isize({line})", self.pick(["number", "fixed"]))
        elif self.chance(0.15):
            self.define("bool_", level, self.condition(level), "flag")
        elif self.chance(0.75) or ty in ("i8", "u8", "i16", "u16", "f16"):
            self.define(ty, level, self.number(ty, level))
        else:
            # A literal, which takes the type of what is assigned to it later.
            value, test = self.number(ty, level), self.condition(level)
            name = self.define(ty, level, f"{self.pick([0, 1, 7])}  # type: {ty}")
            header = self.pick([f"if {test}:", f"for {self.fresh('k')} in range(m):"])
            self.line(f"{header} {name.text} {self.pick(['=', '+='])} {value}")

    def assign(self):
        names = self.visible(VARYING, "number", "slice", "flag", "vector")
        names = [name for name in names if name.level >= self.level]
        if not names:
            self.declare()
            return
        name = self.pick(names)
        text, ty, level, kind = name[:4]
        twins = [other.text for other in names if other[1:] == name[1:] and other != name]
        if kind == "slice":
            self.line(f"{text} = {text}[{self.small(level)}:]")
        elif kind == "flag":
            self.line(f"{text} = {self.pick([self.condition(level), f'not {text}', 'True'])}")
        elif kind == "vector":
            self.assign_vector(name)
        elif twins and self.chance(0.4):
            other = self.pick(twins)
            self.line(f"{text}, {other} = {other}, {self.pick([text, f'{text} + {other}'])}")
        elif self.chance(0.15):
            self.line(f"if {self.condition(level)}: {text} = {self.literal(ty)}  # type: {ty}")
        elif self.chance(0.5):
            self.line(f"{text} = {self.number(ty, level)}")
        else:
            value = self.number(self.pick([ty, *NARROWER[ty]]), level, 1)
            self.line(f"{text} {self.pick(['+=', '-='])} {value}")

    def declare_vector(self):
        level, ty = self.some_level(), self.pick(LANES)
        self.define(ty, level, self.vector(ty, level), "vector")

    def assign_vector(self, name):
        symbol = self.pick(["=", "+="])
        if self.chance(0.5):
            value = self.number(name.type, name.level, 1)
            self.line(f"{name.text}[{self.lane(name.level)}] {symbol} {value}")
        else:
            self.line(f"{name.text} {symbol} {self.vector(name.type, name.level)}")

    def declare_array(self):
        text, kind = self.fresh("x"), self.pick(["local", "local", "local", "slice", "input"])
        if kind == "slice":
            level = self.some_level()
            whole = self.pick(self.visible(level, "input", "slice", "shared"))
            start, stop = (self.index(level) if self.chance(0.7) else "" for _ in range(2))
            name = Name(text, whole.type, level, kind, lanes=whole.lanes)
            value = f"{whole.text}[{start}:{stop}]"
        elif kind == "input":
            name = Name(text, self.pick(["i32", "i64", "u8", "f32"]), UNIFORM, kind, (6,))
            value = f"const_array({name.type}, {self.random.sample(range(99), 6)})"
        else:
            (ty, lanes), shape = (
                self.item_type(),
                self.pick([(1,), (4,), (4,), (7,), (40,), (2, 3)]),
            )
            name = Name(text, ty, VARYING, kind, shape, lanes=lanes)
            value = f"local_array({name.item}, {shape})"
        self.line(f"{text} = {value}")
        self.names.append(name)
        if kind == "local":
            self.store_local(name)

    def store_local(self, array=None):
        array = array or self.pick(self.visible(VARYING, "local"))
        if len(array.shape) > 1 or array.shape[0] > 7 or self.chance(0.7):
            self.store_at(array, self.indices(array, self.pick([UNIFORM, VARYING]), 1))
            return
        counter = Name(self.fresh("k"), "i32", self.level, "fixed")
        with self.block(f"for {counter.text} in range({array.shape[0]}):", self.level, counter):
            self.store_at(array, [counter.text])
