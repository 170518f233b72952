"""The result of emitting a kernel."""

from collections.abc import Iterable
from typing import Any, Self

from cubecl.abi import Info
from cubecl.types._base import Frozen


class KernelSource(Frozen):
    """A translation unit with one kernel. `str()` gives its text.

    `name` is the symbol to launch, `info` the layout of the info buffer that it reads, and
    `shared_memory_size` the bytes of shared memory that a cube uses. Each of `notes` starts with
    `file:line:`, and names something on that line of the kernel that will be slow.
    """

    _text: str
    name: str
    info: Info
    shared_memory_size: int
    notes: tuple[str, ...] = ()

    def __init__(self, text: str, name: str, info: Info, shared_memory_size: int) -> None:
        self._freeze(_text=text, name=name, info=info, shared_memory_size=shared_memory_size)

    def _with_notes(self, notes: Iterable[str]) -> Self:
        vars(self)["notes"] = tuple(notes)
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return *super().__reduce__(), {"notes": self.notes}

    def __str__(self) -> str:
        return self._text

    def __repr__(self) -> str:
        return f"<KernelSource {self.name}, {len(self._text.splitlines())} lines>"
