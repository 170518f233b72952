"""Writes the branches, loops and jumps of a random kernel."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from cubecl.testing._programs.statements import ALL_UNITS, Statements
from cubecl.testing._programs.vocabulary import ITEMS, NUMBERS, PER_PLANE, UNIFORM, VARYING, Name


class Control(Statements):
    def branch(self) -> None:
        """An `if`, whose branches may all define one variable for use after it."""
        level, ty = self.some_level(), self.pick(NUMBERS)
        headers = ["if"] + ["elif"] * self.pick([0, 0, 0, 1])
        headers = [f"{word} {self.condition(level)}:" for word in headers]
        if level >= PER_PLANE and self.has_planes() and self.chance(0.1):
            headers[0] = f"if plane_{self.pick(['any', 'all'])}({self.condition(VARYING)}):"
        has_else = self.chance(0.4)
        joined = Name(self.fresh("v"), ty, level) if has_else and self.chance(0.5) else None
        for header in headers + ["else:"] * has_else:
            with self.block(header, level):
                self.statements()
                if joined:
                    self.line(f"{joined.text} = {self.number(ty, level, 1)}")
        self.names += [joined] if joined else []

    def jump(self) -> None:
        # In a loop that all units run together, they must all take a jump or none: the others
        # would go on to its barriers alone.
        if self.loop_level is None or self.level > self.loop_level:
            self.assign()
            return
        self.leave_if(self.loop_level, lambda: self.line(self.pick(["break", "continue"])))

    def early_return(self) -> None:
        self.leave_if(UNIFORM if self.returns_together() else self.some_level(), self.leave)

    def leave_if(self, level: int, leave: Callable[[], None]) -> None:
        header = f"if {self.condition(level)}:"
        if self.chance(0.2):
            with self.block(header, level):
                self.statements()
            header = "else:"
        with self.block(header, level):
            if self.chance(0.3):
                self.statements()
            leave()

    def leave(self) -> None:
        if self.helper:
            self.line(f"return h, {self.number(self.helper.result, VARYING, 1)}")
            return
        if self.hashes:
            self.line("hashes[ABSOLUTE_POS] = h")
        self.line("return")

    def bounds(self, level: int) -> tuple[str, str]:
        """The type of a loop's counter, and the arguments of its `range`."""
        ty = self.pick(["i32", "isize", "isize", "i64"])
        start, reach = self.linear(level, ty=ty), self.pick([3, 9, "m"])
        unit = "UNIT_POS" if level == VARYING else self.position(level)
        if self.is_tame() and self.chance(0.6):
            return self.pick([("i32", "3"), ("i32", "m"), ("i32", "1, m + 2"), ("i32", "5")])
        near = self.pick(["2147483647", "-2147483500", "edge", "n"])
        return self.pick(
            [
                ("i32", self.pick(["0", "1", "3", "4", "2, 11, 4", "5, -2, -3", "34"])),
                ("i32", f"i32({self.small(level)})"),
                (ty, f"{ty}({self.small(level)}), {ty}({self.small(level)}) + 3"),
                (ty, f"{start}, {start} + {reach}, {self.pick([1, 2, 4])}"),
                (ty, f"{start}, {start} - {reach}, {self.pick([-1, -2, -4])}"),
                (ty, f"{start}, {start} + {reach}, i32({self.small(level)})"),
                (
                    "isize",
                    f"{unit}, {self.pick(['n', 'len(a)', 90])}, CUBE_DIM + {self.pick([0, 20])}",
                ),
                (
                    "isize",
                    f"{unit} * 2 - m, n, {self.pick([30, 'm * 16', 'CUBE_DIM * CUBE_COUNT + 9'])}",
                ),
                ("isize", f"{near} - 99 + {unit}, {near}, {self.pick([32, 64, 'n + 20'])}"),
                ("isize", f"{unit} + {self.pick([0, 'edge', 'n'])}, {near}, 1073741824"),
                ("isize", f"n - {unit}, -1, {self.pick([-32, '-CUBE_DIM - 9', 'm * 16'])}"),
                ("u32", f"w - u32({self.small(level)}), w + 4, {self.pick([1, 3])}"),
                ("u32", f"u32({self.small(level)}) & 7, 0, {self.pick([-1, -3])}"),
            ]
        )

    def loop(self) -> None:
        level, name = self.some_level(), self.fresh("k")
        kind = self.pick(["for"] * 5 + ["while", "forever", "unroll", "strided", "strided"])
        if kind == "for" and not self.helper and self.chance(0.15):
            self.grid_stride(name)
            return
        if kind == "strided":
            self.strided_while(level, name)
            return
        test = self.condition(level)
        if kind == "for":
            ty, bounds = self.bounds(level)
            header, counter = f"for {name} in range({bounds}):", Name(name, ty, level, "fixed")
        elif kind == "unroll":
            header = f"for {name} in unroll(range({self.pick([1, 2, 3])})):"
            counter = Name(f"i32({name})", "i32", level, "fixed")
        else:
            counter = Name(name, "i32", level, "fixed")
            self.line(f"{name} = i32({self.pick(['CUBE_DIM % 16', self.small(level), 5])})")
            header = self.pick([f"while {name} > 0:", f"while {name} > 0 and ({test}):"])
            header = "while True:" if kind == "forever" else header
            self.names.append(counter)
        cursor, step = self.cursor(level) if self.chance(0.4) else (None, "")
        with self.loop_body(header, level, counter):
            if kind in ("while", "forever"):
                self.line(f"{name} {self.pick(['-= 1', '-= 2', '>>= 1'])}")
            if kind == "forever":
                last = self.define("i64", level, self.number("i64", level, 1))
                self.line(f"if {name} <= 0: break")
            if cursor:
                self.follow(cursor, step)
            else:
                self.statements()
            self.observe(counter.text)
        self.names += [last] if kind == "forever" else []
        if cursor and self.chance(0.5):
            self.observe(self.read_at(self.inputs[0], [cursor.text]))

    def cursor(self, level: int) -> tuple[Name, str]:
        """An index that a loop will advance, and its step, which is the same for all units."""
        if not self.helper and self.chance(0.3):
            start, step, level = "ABSOLUTE_POS", ALL_UNITS, VARYING
        else:
            level = max(level, self.pick([UNIFORM, VARYING, VARYING]))
            start = self.linear(level, ty="isize")
            tame = ["1", "1", "2", "16", "m", "d", "CUBE_DIM"]
            step = self.pick(tame if self.is_tame() else ["-1", "edge", str(2**30)])
        return self.define("isize", level, start, "fixed"), step

    def follow(self, cursor: Name, step: str) -> None:
        """A loop's body that reads at a cursor and advances it. A `continue` may skip the step."""
        array = self.pick(self.visible(UNIFORM, "input"))
        self.observe(self.read_at(array, [cursor.text]), array)
        if step == ALL_UNITS:
            self.store_at(self.output(self.pick(ITEMS), reach=5), [cursor.text])
        advance = f"{cursor.text} += {step}"
        if is_early := self.chance(0.3):
            self.line(advance)
        self.statements()
        if not is_early:
            self.line(advance)

    def grid_stride(self, name: str) -> None:
        """A loop that shares an array out among all units of the launch."""
        start, stop = self.pick(["", " - 3", " + m"]), self.pick(["n", "3 * n", "len(a)"])
        header = f"for {name} in range(ABSOLUTE_POS{start}, {stop}, {ALL_UNITS}):"
        with self.loop_body(header, VARYING, Name(name, "isize", VARYING, "fixed")):
            if self.chance(0.4):
                self.statements()
            self.store_at(self.output(self.pick(ITEMS), reach=4), [name])

    def strided_while(self, level: int, name: str) -> None:
        """A `while` whose counter may wrap around, or never arrive, on some arguments."""
        base = self.pick(["0", "0", "m"] if self.is_tame() else ["edge - 99", "2147483500"])
        step = self.pick(["CUBE_DIM + 30", f"{ALL_UNITS} + 9", "d + 40", 64, "n + 20", 2**30])
        counter = Name(name, "isize", level, "fixed")
        self.line(f"{name} = {self.position(level)} + {base}")
        stop = f"{base} + {self.pick(['n', 40, 'len(a)'])}"
        with self.loop_body(f"while {name} < {stop}:", level, counter):
            # A `continue` would skip the step.
            self.loop_level = None
            self.statements()
            self.observe(name)
            self.line(f"{name} += {step}")
        if self.chance(0.3):
            self.observe(name)

    @contextmanager
    def loop_body(self, header: str, level: int, counter: Name) -> Iterator[None]:
        outer, self.loop_level = self.loop_level, level
        self.loops += 1
        with self.block(header, level, counter):
            yield
        self.loop_level, self.loops = outer, self.loops - 1
