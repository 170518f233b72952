"""Items of lists and dicts that are assigned under run-time control, at a compile-time index.

    acc = [0.0, 0.0]
    for v in x:           # var %acc = 0.0
        acc[1] += v       #     set %acc, add (get %acc), %v
    y[0] = sum(acc)       # acc[1] = get %acc

The first trace learns which statement has the control flow. In the next, the item lives in a
variable for the length of that statement. The list stays one Python object, so its aliases agree.
It always holds plain values, which any built-in can take: an item is read from its variable again
whenever its last value may be out of date.

A dataclass's field has a variable for all its life instead (see `structs`). An item cannot, as a
list may be resized, or be given to Python, before and after the statement.
"""

from __future__ import annotations

from collections.abc import Hashable, Set
from typing import Any, NamedTuple

from cubecl._compiler.frontend import slots
from cubecl._compiler.frontend.context import Context
from cubecl._compiler.frontend.conversion import is_settled
from cubecl._compiler.frontend.inference import Origin
from cubecl._compiler.frontend.mutation import Region
from cubecl._compiler.frontend.values import is_adaptable, literal, nodes_in, parts_of
from cubecl._compiler.ir.nodes import Node
from cubecl._errors import CompileError

_REPLACED = (
    "this item of a list is assigned under a run-time branch or loop, so what it holds cannot also "
    "be changed in place: assign it a new value"
)


class _Statement(NamedTuple):
    identity: Hashable  # The same in each trace.
    regions: int  # How many were open when it began.
    made: int  # How many objects the trace had made by then.
    items: list[tuple[int, Any]]  # Those that live in variables from its start to its end.


class _Item:
    """An item that lives in a variable."""

    def __init__(
        self, b: Context, name: str, owner: Any, key: Any, origins: tuple[Origin, ...]
    ) -> None:
        self.b = b
        self.owner = owner
        self.key = key
        self.origins = origins
        self.length = len(owner)
        self.value = owner[key]  # What the list holds.
        self.slot = slots.declare(b, name, [self.value], origins)
        # The innermost region and loop at the time that `value` was read.
        self.read_in: tuple[Region | None, Region | None] = (None, None)
        self.write(self.value)

    def write(self, value: Any) -> None:
        if is_settled(value):
            for origin in self.origins:
                self.b.inference.observe(origin, value.kind)
        self.slot.write(value)
        self.b.mutations.freeze(value, _REPLACED)
        self.read()

    def read(self) -> None:
        mutations = self.b.mutations
        is_there = len(self.owner) == self.length and _has(self.owner, self.key)
        if not is_there or self.owner[self.key] is not self.value:
            raise CompileError(
                "a list cannot be resized or rearranged in a statement that assigns its items "
                "under a run-time branch or loop: build it before"
            )
        self.value = self.owner[self.key] = self.slot.read()
        mutations.freeze(self.value, _REPLACED)
        self.read_in = mutations.innermost, mutations.loop


class Lists:
    """The statements that are being traced, and the items that live in variables during them."""

    def __init__(self, b: Context) -> None:
        self._b = b
        self._statements: list[_Statement] = []
        self._items: dict[tuple[int, Any], _Item] = {}
        self._former: dict[tuple[int, Any], _Item] = {}
        self._names: dict[tuple[int, Any], str] = {}  # Of each item that has been assigned.
        self._refreshed_in: Region | None = None

    def begin_statement(self) -> None:
        """The statement at the current location is about to be traced."""
        b, mutations = self._b, self._b.mutations
        identity = b.inference.occurrence((b.location, "statement"))
        own = {}
        for (owner_identity, key), name in b.inference.items_varying_in(identity).items():
            owner = mutations.made_as(owner_identity)
            if _has(owner, key) and (id(owner), key) not in self._items:
                own[id(owner), key] = _Item(b, name, owner, key, self._origins(owner, key))
                self._names[id(owner), key] = name
        self._items |= own
        self._statements.append(
            _Statement(identity, len(mutations.regions), mutations.made_count, list(own))
        )

    def end_statement(self, is_end_reached: bool) -> None:
        """Put the last values of its variables back into their lists."""
        for place in self._statements.pop().items:
            item = self._former[place] = self._items.pop(place)
            with self._b.inside(self._b.block if is_end_reached else []):
                item.read()
            self._b.mutations.note_new_items(item.owner)
            # A jump out of the statement may have taken some units past that read.
            if not self._b.mutations.is_unconditional(item.owner):
                self._note_change(item.owner, item.key)

    def _origins(self, owner: Any, key: Any) -> tuple[Origin, ...]:
        """An item that starts as a literal takes the type of what is assigned, as a local does."""
        b, value, former = self._b, owner[key], self._former.get((id(owner), key))
        if former and former.value is value:
            return former.origins
        is_number = is_adaptable(value) and not isinstance(literal(value), bool)
        return (b.inference.start((b.mutations.identity(owner), key), value),) if is_number else ()

    def refresh(self) -> None:
        """Bring the lists up to date, before the kernel's code can look at them."""
        if not self._items or self._b.mutations.innermost is self._refreshed_in:
            return
        mutations = self._b.mutations
        self._refreshed_in, loop = mutations.innermost, mutations.loop
        for item in self._items.values():
            region, its_loop = item.read_in
            if its_loop is not loop or (region and region not in mutations.regions):
                item.read()

    def parts(self, sequence: Any) -> list[Any]:
        """What a list or a tuple holds at the cursor, which may have gone back to an old block."""
        return [
            item.slot.read() if (item := self._items.get((id(sequence), key))) else part
            for key, part in enumerate(parts_of(sequence) or ())
        ]

    def can_assign(self, owner: Any, key: Any) -> bool:
        """Whether `owner[key]` is an item of a list or a dict that the kernel has made."""
        return _has(owner, key) and self._b.mutations.was_made(owner)

    def assign(self, owner: Any, key: Any, value: Any, name: str) -> None:
        """`owner[key] = value`, where the kernel calls the owner `name`."""
        key = int(key) % len(owner) if type(owner) is list else key
        self._names[id(owner), key] = f"{name}[{key!r}]"
        self._b.mutations.note_assignment(owner)
        if item := self._items.get((id(owner), key)):
            item.write(value)
        else:
            self._note_change(owner, key)
            owner[key] = value

    def _note_change(self, owner: Any, key: Any) -> None:
        """Find the statement that has the outermost condition on a change, for the next trace."""
        mutations = self._b.mutations
        age = mutations.age(owner)
        statements = [statement for statement in self._statements if statement.made > age]
        for region in mutations.entered_since(owner):
            position = mutations.regions.index(region)
            if around := [it for it in statements if it.regions <= position]:
                self._vary(around[-1], owner, key)
                return
        mutations.note_change(owner)

    def end_scope(self, region: Region, hidden: Set[Node]) -> None:
        """Code that has a jump to its end hides the values that it has put into lists.

        In the next trace they go through variables, if the current statement can hold those.
        """
        mutations = self._b.mutations
        for owner in region.containers.values():
            for key, part in owner.items() if isinstance(owner, dict) else enumerate(owner):
                place = id(owner), key
                if place in self._items or not any(node in hidden for node in nodes_in(part)):
                    continue
                mutations.note_hidden(owner)
                if place in self._names and self._statements[-1].made > mutations.age(owner):
                    self._vary(self._statements[-1], owner, key)

    def _vary(self, statement: _Statement, owner: Any, key: Any) -> None:
        identity, name = self._b.mutations.identity(owner), self._names[id(owner), key]
        self._b.inference.vary_item(statement.identity, identity, key, name)


def _has(owner: Any, key: Any) -> bool:
    if type(owner) is list:
        return isinstance(index := literal(key), int) and -len(owner) <= index < len(owner)
    return type(owner) is dict and isinstance(key, Hashable) and key in owner
