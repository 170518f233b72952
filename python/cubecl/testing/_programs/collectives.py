"""Writes what the units of a random kernel do together: shared memory, planes and atomics.

Barriers stand only where control flow is uniform, and shared memory is written only between two
of them. No result depends on the order in which units reach an atomic.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from cubecl.testing._programs.statements import Statements
from cubecl.testing._programs.vocabulary import INTEGERS, LANES, PER_PLANE, UNIFORM, VARYING, Name

_ATOMIC_TYPES = ["i32", "i32", "u32", "i64", "u64", "f32", "f32", "f64"]
_PLANE_SIZE = "min(32, CUBE_DIM - PLANE_POS * 32)"


class Collectives(Statements):
    def barrier(self, scope: str = "cube") -> None:
        self.line(f"sync_{scope}()")

    def fill(self, array: Name, value: Callable[[], str]) -> None:
        """Have the cube store to every item of a new shared array, and bring it into scope."""
        counter = Name(self.fresh("j"), "isize", VARYING, "fixed")
        if self.helper:
            self.barrier()
        header = f"for {counter.text} in range(UNIT_POS, {array.shape[0]}, CUBE_DIM):"
        with self.block(header, VARYING, counter):
            self.line(f"{array.text}[{counter.text}] = {value()}")
        self.barrier()
        self.names.append(array)

    def declare_shared(self) -> None:
        ty, lanes = self.item_type()
        length = self.pick([self.units, self.units, 2 * self.units + 3, self.units // 2 + 1])
        array = Name(self.fresh("s"), ty, UNIFORM, "shared", (length,), lanes=lanes)
        self.line(f"{array.text} = shared_array({array.item}, {length})")
        self.fill(array, lambda: self.value(array, VARYING, 1))

    def store_shared(self) -> None:
        """Stores between two barriers: to each unit's own item, or a step of a tree reduction."""
        array = self.pick(self.visible(UNIFORM, "shared"))
        kind = "vector" if array.lanes else "flag" if array.type == "bool_" else "number"
        value = self.define(array.type, VARYING, self.value(array, VARYING), kind).text
        test, index = self.condition(VARYING), self.own_index("UNIT_POS")
        if self.chance(0.3):
            half = self.index(UNIFORM) if self.chance(0.5) else str(self.units // 2)
            half = self.define("isize", UNIFORM, f"isize({half})", "fixed").text
            test, index = f"UNIT_POS < {half}", "UNIT_POS"
            value = self.read_at(array, [f"UNIT_POS + {half}"])
        else:
            test = self.define("i32", VARYING, f"i32({test})").text if self.chance(0.4) else "True"
        self.barrier()
        with self.block(f"if {test}:", VARYING):
            self.store_at(array, [index], value)
        self.barrier()

    def declare_mailbox(self) -> None:
        """A shared array in which each plane touches only the items of its own units."""
        array = Name(self.fresh("s"), self.pick(LANES), UNIFORM, "mailbox")
        self.line(f"{array.text} = shared_array({array.type}, CUBE_DIM)")
        self.line(f"{array.text}[UNIT_POS] = {self.leaf(array.type, VARYING)}")
        self.names.append(array)

    def exchange_in_plane(self) -> None:
        array = self.pick(self.visible(UNIFORM, "mailbox"))
        self.barrier("plane")
        self.line(f"{array.text}[UNIT_POS] = {self.number(array.type, VARYING, 1)}")
        self.barrier("plane")
        lane = self.pick(["UNIT_POS + 1", "UNIT_POS ^ 16", "31 - UNIT_POS", self.source()])
        item = f"{array.text}[PLANE_POS * 32 + isize({lane}) % {_PLANE_SIZE}]"
        self.define(array.type, VARYING, item)

    def plane_operation(self) -> None:
        self.one_of((4, self.combine), (2, self.vote), (4, self.shuffle))

    def operand(self) -> tuple[str, str, str]:
        """A type, a value of it, and its kind."""
        if self.lanes and self.chance(0.2):
            ty = self.pick(LANES)
            return ty, self.vector(ty, VARYING, 0), "vector"
        ty = self.pick([*INTEGERS, *LANES])
        return ty, self.number(ty, VARYING, 1), "number"

    def combine(self) -> None:
        """A reduction or a scan over the plane."""
        ty, value, kind = self.operand()
        name = self.pick(["sum", "sum", "prod", "min", "max"])
        # Sums and products of floats must be exact, or their order would matter.
        if name == "sum" and ty[0] == "f":
            value = f"{ty}(i32({value}) % 32)"
        elif name == "prod":
            value = f"{ty}(1 - i32({value}) % 2 * 2)" if ty[0] == "f" else f"{value} | 1"
        if name in ("sum", "prod") and self.chance(0.5):
            name = f"{self.pick(['inclusive', 'exclusive'])}_{name}"
        self.define(ty, VARYING if "_" in name else PER_PLANE, f"plane_{name}({value})", kind)

    def vote(self) -> None:
        test = self.condition(VARYING)
        choices = [
            ("bool_", PER_PLANE, f"plane_{self.pick(['all', 'any'])}({test})", "flag"),
            ("bool_", VARYING, "plane_elect()", "flag"),
            ("u32", PER_PLANE, f"plane_ballot({test})[{self.pick([0, 0, 0, 0, 1, 3])}]", "number"),
        ]
        self.define(*self.pick(choices))

    def source(self) -> str:
        """The operand of a shuffle: a constant, the same for all units, or each one's own."""
        return self.one_of(
            (3, lambda: str(self.pick([0, 1, 1, 2, 3, 8, 16, 17, 31, 33]))),
            (2, lambda: self.pick(["m", "d", f"{self.leaf('i32', UNIFORM)} % 40"])),
            (2, lambda: f"{self.number('i32', VARYING, 1)} % 40"),
            (1, lambda: self.pick(["UNIT_POS_PLANE + 1", "31 - UNIT_POS_PLANE", "UNIT_POS // 4"])),
        )

    def shuffle(self) -> None:
        ty, value, kind = self.operand()
        moves = {"broadcast": "", "shuffle": "", "shuffle_xor": "^"}
        name, symbol = self.pick([*moves.items(), ("shuffle_up", "-"), ("shuffle_down", "+")])
        source = self.source() if name != "broadcast" else self.pick(["0", "5", "31", "m", "d"])
        call = f"plane_{name}({value}, {source})"
        all_take_part = self.level <= PER_PLANE and not self.returns_early
        if all_take_part and (symbol or self.units % 32 == 0):
            self.define(ty, PER_PLANE if name == "broadcast" else VARYING, call, kind)
            return
        # What comes from a unit that takes no part is unspecified, and so is dropped.
        got, present, lane = self.fresh("v"), self.fresh("v"), self.fresh("v")
        self.line(f"{got} = {call}")
        self.line(f"{present} = plane_ballot(UNIT_POS >= 0)[0]")
        test = f"({present} >> u32({lane})) & 1 == 1"
        if symbol:
            self.line(f"{lane} = UNIT_POS_PLANE {symbol} ({source})")
            test += f" or not 0 <= {lane} < {_PLANE_SIZE}"
        else:
            self.line(f"{lane} = isize({source}) % 32")
        zero = f"Vector[{ty}, {self.lanes}](0)" if kind == "vector" else f"{ty}(0)"
        self.define(ty, VARYING, f"{got} if {test} else {zero}", kind)

    def atomic(self) -> None:
        self.one_of(
            (5, self.accumulate),
            (2, self.update_own),
            (2, self.take_ticket),
            (1.5 * self.has_barriers(), self.accumulate_in_cube),
            # Upstream's atomics promise no order among themselves, which a lock needs.
            (0.5 * (not self.is_portable), self.lock),
        )

    def atomics(self, ty: str | None = None, **options: Any) -> Name:
        """A new array of atomics: by default a tiny one, a large one or one with an item a unit."""
        # Our CPU backend treats large ones differently. They would swell a report for upstream.
        lengths = [0, 0, 1, 4, 16, 256] + [20011, 70000] * (not self.is_portable)
        options = options or {"length": self.pick(lengths)}
        return self.output(ty or self.pick(_ATOMIC_TYPES), is_atomic=True, **options)

    def contended(self, array: Name) -> tuple[str, str | None]:
        """An item that any number of units may use at once, and its guard."""
        scattered = f"{self.number('isize', VARYING, 1)} * 7919 % len({array.text})"
        level = self.pick([UNIFORM, VARYING, VARYING])
        inside = self.inside(array.extents[0], level)
        return self.guarded(array, [self.pick(["0", scattered, inside, self.index(level)])])

    def addend(self, ty: str) -> str:
        """An operand of an atomic. A float is a small integer, so that sums are exact."""
        if ty[0] == "f":
            return f"{ty}({self.number('i32', VARYING, 1)} % 64 - 9)"
        return self.pick([f"{ty}(1)", self.leaf(ty, UNIFORM), *[self.number(ty, VARYING, 1)] * 3])

    def available(self, ty: str, calls: list[str]) -> list[str]:
        """Those of some atomic operations that may be used. Upstream compares no floats in one."""
        lacking = ("min", "max", "compare_exchange") * (self.is_portable and ty[0] == "f")
        return [call for call in calls if not call.partition("(")[0].endswith(lacking)]

    def commuting(self, ty: str) -> Callable[[], str]:
        """A function that writes calls such as `.fetch_add(3)`, whose order does not matter."""
        families = [["add"], ["add"], ["add", "sub"], ["sub"]]
        families += [[name] for name in self.available(ty, ["min", "max"])]
        family = self.pick(families + [["and"], ["or"], ["xor"]] * (ty[0] != "f"))
        if self.chance(0.15):
            call = self.pick(
                self.available(ty, [".store(7)", ".swap(7)", ".compare_exchange(3, 60)"])
            )
            return lambda: call
        return lambda: f".fetch_{self.pick(family)}({self.addend(ty)})"

    def accumulate(self) -> None:
        array = self.atomics()
        update = self.commuting(array.type)
        for _ in range(self.pick([1, 1, 2])):
            self.write(*self.contended(array), update())

    def update_own(self) -> None:
        """Old values are certain where no other unit has the same index."""
        array = self.atomics(reach=self.pick([1, 3]))
        item, guard = self.guarded(array, [self.own_index()])
        ty = array.type
        for _ in range(self.pick([1, 2, 3])):
            value = self.addend(ty)
            expected = self.pick([f"{item}.load()", f"{ty}(ABSOLUTE_POS % 50)"])
            calls = [".load()", f".swap({value})", f".compare_exchange({expected}, {value})"]
            calls += [*[self.commuting(ty)()] * 5, f".store({value})"]
            call = self.pick(self.available(ty, calls))
            if call.startswith(".store") or self.chance(0.4):
                self.write(item, guard, call)
            else:
                self.define(ty, VARYING, item + call + (f" if {guard} else {ty}(0)" * bool(guard)))

    def take_ticket(self) -> None:
        """Which unit gets which old value is open, but the values that are handed out are not."""
        array, tally, old = self.atomics(), self.atomics("i32", length=256), self.fresh("v")
        calls = [".fetch_add(1)"] * 3 + [".fetch_sub(2)", ".swap(7)", ".fetch_max(30)"]
        call = self.pick(self.available(array.type, [*calls, ".compare_exchange(3, 60)"]))
        item, guard = self.contended(array)
        self.line(f"{old} = {item}{call}" + f" if {guard} else {array.type}(0)" * bool(guard))
        count = f"{tally.text}[i64({old}) % 256].fetch_add(1)"
        self.line(self.pick([count, count, f"if {old} < 30: {count}"]))

    def accumulate_in_cube(self) -> None:
        """After a barrier, all units see the whole of what the cube has done to its own items."""
        if shared := self.visible(UNIFORM, "atomics"):
            array = self.pick(shared)
            place, read = self.contended(array), self.contended(array)
        else:
            array = self.atomics(length=64)
            items = [f"CUBE_POS * 4 + {self.inside(4, VARYING)}" for _ in range(2)]
            place, read = (self.guarded(array, [item]) for item in items)
        update = self.commuting(array.type)()
        self.barrier()
        with self.block(f"if {self.pick(['True', self.condition(VARYING)])}:", VARYING):
            self.write(*place, update)
        self.barrier()
        load = f"{read[0]}.load()" + f" if {read[1]} else {array.type}(0)" * bool(read[1])
        self.define(array.type, VARYING, load)

    def declare_shared_atomics(self) -> None:
        ty, length = self.pick(_ATOMIC_TYPES), self.pick([1, 4, 16, self.units])
        array = Name(self.fresh("s"), ty, UNIFORM, "atomics", (length,))
        self.line(f"{array.text} = shared_array(Atomic[{ty}], {length})")
        self.fill(array, lambda: self.addend(ty))

    def lock(self) -> None:
        """A load and a store that are safe only under a spin lock."""
        locks, totals = self.atomics("i32", length=4, is_zeroed=True), self.atomics(length=4)
        index, value = self.inside(4, VARYING), self.addend(totals.type)
        lock, total = f"{locks.text}[{index}]", f"{totals.text}[{index}]"
        attempt = f"{lock}.{self.pick(['compare_exchange(0, 1)', 'swap(1)'])}"
        if self.chance(0.5):
            self.line(f"while {attempt} != 0: pass")
        else:
            with self.block("while True:", VARYING):
                self.line(f"if {attempt} == 0: break")
        self.line(f"{total}.store({total}.load() + {value})")
        self.line(f"{lock}.store(0)")
