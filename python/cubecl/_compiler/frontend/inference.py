"""The types that depend on what comes later in a kernel.

A local that starts as a literal takes the type of what is assigned to it later, and a loop may
widen a variable that started with a default type. So the kernel is traced until what was learnt in
one trace holds in the next. Types only widen, which bounds the number of traces.
"""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from typing import NamedTuple

from cubecl._compiler.frontend.promotion import promote_kinds
from cubecl._compiler.frontend.values import UNTYPED_FLOAT, Kind, literals_in
from cubecl.types import f32, i32, isize, u32, usize


class Origin(NamedTuple):
    """One assignment of a literal that starts a local. It is equal from trace to trace."""

    place: Hashable
    occurrence: int
    is_float: bool
    is_negative: bool


class Inference:
    """What has been learnt about each origin and each variable of a loop."""

    def __init__(self) -> None:
        self._carried: dict[Hashable, Kind] = {}
        self._kinds: dict[Origin, Kind] = {}
        self._defaults: dict[Origin, Kind] = {}
        self.observed: set[Origin] = set()  # Those that run-time values are assigned to.
        self._varying: set[Hashable] = set()
        self._varying_items: dict[Hashable, dict[tuple[Hashable, Hashable], str]] = {}
        self._occurrences: Counter[Hashable] = Counter()
        self._learnt = False

    def occurrence(self, place: Hashable) -> tuple[Hashable, int]:
        """A name for this visit to a place, which is the same in the next trace."""
        self._occurrences[place] += 1
        return place, self._occurrences[place]

    def start(self, place: Hashable, value: object) -> Origin:
        """Note that a local starts, here, as a literal or a choice of literals."""
        numbers = list(literals_in(value))
        is_float = any(isinstance(number, float) for number in numbers)
        return Origin(*self.occurrence(place), is_float, any(n < 0 for n in numbers))

    def kind(self, origin: Origin) -> Kind | None:
        """The local's type, if it is known."""
        if (kind := self._kinds.get(origin)) is None:
            return None
        scalar = kind.narrow or kind.scalar
        if scalar not in (isize, usize) and scalar.size < 4:
            is_signed = scalar.is_signed or origin.is_negative
            scalar = f32 if scalar.is_float else i32 if is_signed else u32
        if kind.narrow:  # A sum of `int(byte)` is an `i32` that may be stored as a `u32`.
            return (
                Kind(scalar, kind.lanes) if scalar is kind.scalar else kind._replace(narrow=scalar)
            )
        return kind._replace(scalar=scalar)

    def observe(self, origin: Origin, kind: Kind) -> bool:
        """Note the assignment of a run-time value. False if no type suits the local and it."""
        before = self._kinds.get(origin)
        if before is None and not (kind.scalar.is_integer or kind.scalar.is_float):
            return False
        after = promote_kinds(before or (UNTYPED_FLOAT if origin.is_float else kind), kind)
        if after is None:
            return False
        visible = self.kind(origin)
        self._kinds[origin] = after
        self._learnt |= self.kind(origin) != visible or origin not in self.observed
        self.observed.add(origin)
        return True

    def require(self, origin: Origin, is_float: bool) -> None:
        """Note that the local must get a type, even if only literals are assigned to it."""
        if origin not in self._kinds and (is_float or origin not in self._defaults):
            self._defaults[origin] = UNTYPED_FLOAT if is_float or origin.is_float else Kind(i32)

    def carried_kind(self, variable: Hashable) -> Kind | None:
        """The type that a loop's variable has turned out to need, if not its first value's."""
        return self._carried.get(variable)

    def carry_as(self, variable: Hashable, kind: Kind) -> None:
        self._carried[variable] = kind
        self._learnt = True

    def varies(self, field: Hashable) -> bool:
        """Whether a field has turned out to need a variable, or a method to need tracing."""
        return field in self._varying

    def vary(self, fields: Iterable[Hashable]) -> None:
        count = len(self._varying)
        self._varying.update(fields)
        self._learnt |= len(self._varying) > count

    def items_varying_in(self, statement: Hashable) -> Mapping[tuple[Hashable, Hashable], str]:
        """By list and index, the names of the items that need a variable. See `lists`."""
        return self._varying_items.get(statement, {})

    def vary_item(self, statement: Hashable, owner: Hashable, key: Hashable, name: str) -> None:
        items = self._varying_items.setdefault(statement, {})
        if (owner, key) not in items:
            items[owner, key] = name
            self._learnt = True

    def advance(self) -> bool:
        """End a trace. Tells whether another is needed."""
        again = self._learnt or bool(self._defaults)
        if not self._learnt:
            self._kinds |= self._defaults
        self._defaults, self._learnt = {}, False
        self._occurrences.clear()
        return again
