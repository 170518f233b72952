"""Keeps track of the lists, dicts, iterators and dataclasses that a kernel changes.

A trace goes through each branch once, so it makes a change whatever the run-time condition:

    for k in (0, 1, 2):
        if x[k] == 0:
            continue
        kept.append(k)

That is right for the code which runs under the same condition. After it, the object is stale: it
holds what only some units would have put there, and reading it is an error.

A list or a dataclass that goes through a variable, as in `p = a if c else b`, comes out as a copy.
The copy and what it may be in Python are twins: changing one makes the others stale.
"""

import sys
from collections import Counter, deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence, Sized
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from cubecl._compiler.frontend.values import Runtime, parts_of
from cubecl._errors import CompileError, Location

MUTABLE = (list, dict, set, deque, bytearray, np.ndarray)


class _Stale(NamedTuple):
    value: object  # Kept alive, so that no other object gets its id.
    reason: str
    location: Location | None  # Of the change.
    owner: Hashable = None  # The one name that may still read it.


class Region:
    """A run-time branch or loop, or code that jumps may skip the rest of."""

    def __init__(self, *, is_loop: bool = False, jumps: Sized | None = None) -> None:
        self.is_loop = is_loop
        self.jumps = jumps
        self.changed: dict[int, _Stale] = {}
        # By id, how to rewind each iterator whose first item was taken in it.
        self.rewinds: dict[int, Callable[[], None]] = {}
        self.fields: set[Hashable] = set()  # Those that it assigns, of structs from outside it.
        # By id, the lists and dicts from outside it that it changes.
        self.containers: dict[int, Any] = {}
        self.read: set[int] = set()  # In a loop, the ids of the twins that it has read.

    @property
    def conditions(self) -> int:
        """How many run-time conditions it has put on the code that is being traced."""
        return 1 if self.jumps is None else len(self.jumps)


def _advice(value: object) -> str:
    if isinstance(value, Iterator):
        return (
            "an iterator cannot be advanced under a run-time branch or loop, and be used outside "
            "it: make a tuple of it first"
        )
    return (
        f"a compile-time {type(value).__name__} cannot be changed under a run-time branch or loop, "
        "and be used outside it: use a local_array, or build it with a comprehension"
    )


def _contents(value: Any) -> object:
    """What tells whether a mutable object has changed, without comparing its items."""
    if isinstance(value, np.ndarray | bytearray):
        return bytes(value)
    parts = value if (inner := parts_of(value)) is None else inner
    return list(map(id, [*value, *parts] if isinstance(value, dict) else parts))


def is_mutable_struct(value: object) -> bool:
    """Whether a value is a dataclass whose fields can be assigned."""
    options = getattr(type(value), "__dataclass_params__", None)
    return options is not None and not options.frozen


def _within(values: list[object]) -> Iterator[object]:
    """The containers and structs among some values, and within those."""
    pending, seen = list(values), set()
    while pending:
        parts = parts_of(value := pending.pop())
        if (parts is not None or isinstance(value, MUTABLE)) and id(value) not in seen:
            seen.add(id(value))
            pending += parts or ()
            yield value


def dataclasses_in(values: list[object]) -> Iterator[tuple[int, object]]:
    """The mutable ones among some values and within them, each after its id."""
    return ((id(value), value) for value in _within(values) if is_mutable_struct(value))


def _with_iterators(value: object) -> Iterator[object]:
    """A container or a struct, and the containers, structs and iterators within it."""
    for container in _within([value]):
        yield container
        yield from (it for it in parts_of(container) or () if isinstance(it, Iterator))


class Mutations:
    """The regions around the cursor, and what was made or changed in which of them."""

    def __init__(self, locate: Callable[[], Location | None]) -> None:
        self._locate = locate
        self._regions: list[Region] = []
        self._last = Region()  # The last one to have ended.
        # By id: each object that the trace made, and the conditions that it was made under.
        self._made: dict[int, tuple[object, dict[Region, int]]] = {}
        self._maybe_stored: set[int] = set()
        # By id: the originals that a copy may be, and all that may be an original.
        self._originals: dict[int, dict[int, object]] = {}
        self._twins: dict[int, dict[int, object]] = {}
        # By id, a name for each struct, list and dict that is the same in each trace.
        self._identities: dict[int, Hashable] = {}
        self._by_identity: dict[Hashable, object] = {}
        self._ages: dict[int, int] = {}
        self._made_here: Counter[Location | None] = Counter()
        self._assigned: set[int] = set()
        self._frozen: dict[int, tuple[object, str]] = {}
        self._stale: dict[int, _Stale] = {}
        self._missed: dict[int, _Stale] = {}  # Those of them that a twin's change has made stale.

    @property
    def is_conditional(self) -> bool:
        return any(region.conditions for region in self._regions)

    @property
    def loop(self) -> Region | None:
        """The innermost run-time loop."""
        return next((region for region in reversed(self._regions) if region.is_loop), None)

    @property
    def regions(self) -> Sequence[Region]:
        """Those around the cursor, the outermost first."""
        return self._regions

    @property
    def innermost(self) -> Region | None:
        return self._regions[-1] if self._regions else None

    @property
    def made_count(self) -> int:
        return len(self._made)

    def age(self, value: object) -> int:
        """How many objects the trace had made before a list or a dict."""
        return self._ages[id(value)]

    def made_as(self, identity: Hashable) -> object:
        """The list or the dict that has an identity, if it has been made yet."""
        return self._by_identity.get(identity)

    @contextmanager
    def inside(self, region: Region) -> Iterator[None]:
        self._regions.append(region)
        yield
        self._last = self._regions.pop()
        self._stale |= self._last.changed

    @contextmanager
    def otherwise(self) -> Iterator[None]:
        """Trace the alternative to the branch that has just ended, with its iterators rewound."""
        first = self._last
        for key, rewind in first.rewinds.items():
            rewind()
            del self._stale[key]
        yield
        self._stale |= first.changed

    def note_start(self, iterator: object, rewind: Callable[[], None]) -> None:
        for region in self.entered_since(iterator):
            region.rewinds[id(iterator)] = rewind

    def note_made(self, value: object) -> None:
        """Note an expression's result, if it is a new object that can change."""
        if isinstance(value, (*MUTABLE, Iterator)) and id(value) not in self._made:
            if isinstance(value, list | dict):
                self._made_here[location := self._locate()] += 1
                identity = self._identities[id(value)] = location, self._made_here[location]
                self._by_identity[identity], self._ages[id(value)] = value, len(self._made)
            self._note_made(value)

    def _note_made(self, value: object) -> None:
        self._made[id(value)] = value, {region: region.conditions for region in self._regions}

    def note_struct(self, struct: object, identity: Hashable) -> None:
        """Note a new dataclass."""
        self._note_made(struct)
        self._identities[id(struct)] = identity

    def identity(self, struct: object) -> Hashable:
        return self._identities.get(id(struct))

    def _mutable_parts(self, values: list[object]) -> Iterator[object]:
        """What can change among some values and within them. Dataclasses from outside cannot."""
        for part in _within(values):
            if isinstance(part, MUTABLE) or (is_mutable_struct(part) and self.was_made(part)):
                yield part

    def has_mutable_parts(self, value: object) -> bool:
        return any(True for _ in self._mutable_parts([value]))

    def run(self, compute: Callable[[], Any]) -> Any:
        """Give the result of Python code, and note it as made if nothing else refers to it."""
        result, unshared = compute(), object()
        is_view = isinstance(result, np.ndarray) and result.base is not None
        if sys.getrefcount(result) <= sys.getrefcount(unshared) and not is_view:
            self.note_made(result)
        elif isinstance(result, Iterator) and id(result) not in self._made:
            # It may be a stored one, or be new and held by a profiler. Allow for both.
            self.note_made(result)
            self._maybe_stored.add(id(result))
        return result

    def was_made(self, value: object) -> bool:
        return id(value) in self._made and id(value) not in self._maybe_stored

    def originals(self, value: object) -> dict[int, object]:
        """The objects that a value may be in Python, by id."""
        return self._originals.get(id(value)) or {id(value): value}

    def note_copy(self, copy: object, sources: Iterable[object]) -> None:
        """Note a list or a dataclass that in Python would be one of `sources`."""
        originals = self._originals[id(copy)] = {id(copy): copy}
        for source in sources:
            originals |= self.originals(source)
        for key, original in originals.items():
            self._twins.setdefault(key, {key: original})[id(copy)] = copy

    def require_no_missed_change(self, value: object) -> None:
        """Refuse to copy an object whose twin has changed."""
        if stale := self._missed.get(id(value)):
            raise CompileError(stale.reason, stale.location)

    def freeze(self, value: object, reason: str) -> None:
        """Refuse later changes to a value's lists and dataclasses, and those of the next trip."""
        for part in self._mutable_parts([value]):
            if self.is_from_outside_a_loop(part) and self.was_changed(part):
                raise CompileError(reason)
            self._frozen[id(part)] = part, reason

    def was_changed(self, value: object) -> bool:
        return id(value) in self._assigned

    def regions_since(self, value: object) -> list[Region]:
        """The regions that have begun since an object was made."""
        _, before = self._made.get(id(value), (None, {}))
        return [region for region in self._regions if region not in before]

    def is_from_outside_a_loop(self, value: object) -> bool:
        return any(region.is_loop for region in self.regions_since(value))

    def is_unconditional(self, value: object) -> bool:
        """Whether no run-time condition has been added since an object was made."""
        return not self.entered_since(value)

    def note_field(self, struct: object, field: Hashable) -> None:
        """Note that a field has been given a value, and is no variable."""
        for region in self.regions_since(struct):
            region.fields.add(field)

    def entered_since(self, value: object) -> list[Region]:
        """The regions that have put a run-time condition on the code since an object was made."""
        _, before = self._made.get(id(value), (None, {}))
        return [region for region in self._regions if region.conditions != before.get(region, 0)]

    def can_change_freely(self, value: object) -> bool:
        """Whether the trace made an object, under the very conditions that hold now."""
        is_own = self.was_made(value) and id(value) not in self._frozen
        return is_own and self.is_unconditional(value)

    def note_change(self, value: object) -> None:
        """Refuse a change that could be seen without reading the object again, or else note it.

        A loop's next trip would see it, and a view of an array or an iterator over a list would.
        """
        for region in self.entered_since(value):
            if region.is_loop or (region.jumps is None and not isinstance(value, Iterator)):
                raise CompileError(_advice(value))
            region.changed[id(value)] = _Stale(value, _advice(value), self._locate())
        self.note_assignment(value)

    def note_new_items(self, container: object) -> None:
        for region in self.regions_since(container):
            region.containers[id(container)] = container

    def note_hidden(self, container: object) -> None:
        """Note that a container holds values which were computed in a scope that has ended."""
        self._stale[id(container)] = _Stale(container, _advice(container), self._locate())

    def note_assignment(self, value: object) -> None:
        """Note a change that holds for the right units, unless it misses a twin."""
        for key in self.originals(value).keys() & self._frozen.keys():
            raise CompileError(self._frozen[key][1])
        self._assigned.add(id(value))
        if isinstance(value, list | dict):
            self.note_new_items(value)
        name = type(value).__name__
        reason = f"this {name} may be one that is read later under another name: change a copy"
        for original in self.originals(value):
            for key, twin in self._twins.get(original, {}).items():
                if twin is not value:
                    if any(key in region.read for region in self.regions_since(twin)):
                        raise CompileError(reason)
                    self._stale[key] = self._missed[key] = _Stale(twin, reason, self._locate())

    @contextmanager
    def watching(self, values: list[object]) -> Iterator[None]:
        """Note the changes that Python code makes to any of `values`."""
        is_watched = self.is_conditional or self._twins or self._frozen
        watched = [(it, _contents(it)) for it in self._mutable_parts(values if is_watched else [])]
        yield
        for value, before in watched:
            if _contents(value) != before:
                self.note_change(value)

    def note_replaced(self, value: object, owner: Hashable) -> None:
        """Note that `owner += ...` made a new object, where Python would have changed `value`."""
        reason = (
            f"this would also change the {type(value).__name__} under another name, which a kernel "
            "cannot do here: write `a = a + b` for `a += b`"
        )
        self._stale[id(value)] = _Stale(value, reason, self._locate(), owner)

    def require_current(self, value: object, reader: Hashable = None) -> None:
        """Refuse a value that is stale, or has a stale part."""
        if not (self._stale or self._twins) or isinstance(value, Runtime):
            return
        for part in [value] if parts_of(value) is None else _with_iterators(value):
            stale = self._stale.get(id(part))
            if stale and (reader is None or reader != stale.owner or part is not value):
                raise CompileError(stale.reason, stale.location)
            if id(part) in self._twins:
                for region in self._regions:
                    if region.is_loop:
                        region.read.add(id(part))
