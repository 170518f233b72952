"""The inside of a kernel's braces: its declarations, then its statements."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import TypeVar

from cubecl._backends import ALL_DIALECTS, DIALECTS, Dialect, backend_of
from cubecl.cpp._declarations import (
    Barrier,
    ConstArray,
    Declaration,
    LocalArray,
    Pipeline,
    SharedMemory,
    alignment,
)
from cubecl.types._base import Frozen, check_choice

_T = TypeVar("_T")


class Body(Frozen):
    """Declarations and C++ statements, which `emit` joins in upstream's order."""

    instructions: tuple[str, ...]
    shared_memories: tuple[SharedMemory, ...]
    pipelines: tuple[Pipeline, ...]
    barriers: tuple[Barrier, ...]
    const_arrays: tuple[ConstArray, ...]
    local_arrays: tuple[LocalArray, ...]

    def __init__(
        self,
        instructions: Iterable[str] = (),
        shared_memories: Iterable[SharedMemory] = (),
        pipelines: Iterable[Pipeline] = (),
        barriers: Iterable[Barrier] = (),
        const_arrays: Iterable[ConstArray] = (),
        local_arrays: Iterable[LocalArray] = (),
    ) -> None:
        self._freeze(
            instructions=_entries("instructions", instructions, str),
            shared_memories=_entries("shared_memories", shared_memories, SharedMemory),
            pipelines=_entries("pipelines", pipelines, Pipeline),
            barriers=_entries("barriers", barriers, Barrier),
            const_arrays=_entries("const_arrays", const_arrays, ConstArray),
            local_arrays=_entries("local_arrays", local_arrays, LocalArray),
        )
        declared: list[Declaration] = [entry for group in self._arguments[1:] for entry in group]
        _refuse_repeats(f"{type(entry).__name__} index {entry.index}" for entry in declared)
        _refuse_repeats(f"the name {entry.name}" for entry in declared)

    @property
    def shared_offsets(self) -> dict[int, int]:
        """The byte offset of each shared memory by its index, in the order of placement."""
        return {memory.index: start for memory, start, _ in self._placement()}

    @property
    def shared_memory_size(self) -> int:
        """The bytes of shared memory that a launch needs, padding included."""
        return max((end for _, _, end in self._placement()), default=0)

    def emit(self, dialect: Dialect) -> str:
        """The text in `"cuda"`, `"hip"`, `"metal"` or `"cpu"`, unindented, with no braces around.

        A type that the dialect lacks raises a `CompileError`.
        """
        if dialect not in ALL_DIALECTS:  # Offer only those of C++.
            check_choice("dialect", dialect, DIALECTS)
        return backend_of(dialect).declarations().text(self)

    def _placement(self) -> Iterator[tuple[SharedMemory, int, int]]:
        """Each shared memory with its byte range: widest alignment first, ties last to first."""
        end = 0
        for memory in sorted(self.shared_memories, key=alignment)[::-1]:
            start = end + -end % alignment(memory)
            end = start + memory.length * memory.item.size
            yield memory, start, end


def _entries(argument: str, entries: Iterable[_T], kind: type[_T]) -> tuple[_T, ...]:
    if isinstance(entries, str) or not isinstance(entries, Iterable):
        raise TypeError(f"{argument} must be a list, not a single {type(entries).__name__}")
    checked = tuple(entries)
    for entry in checked:
        if not isinstance(entry, kind):
            raise TypeError(f"{argument} must hold only {kind.__name__}, not {entry!r}")
    return checked


def _refuse_repeats(labels: Iterable[str]) -> None:
    for label, count in Counter(labels).items():
        if count > 1:
            raise ValueError(f"{label} is declared {count} times in one body")
