"""Sends a launch's memory through the runner, whose process keeps a kernel's faults from ours."""

import ctypes
import tempfile
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from cubecl._errors import DeviceError
from cubecl.abi._packer import Packer
from cubecl.abi._text import parsed
from cubecl.cuda._host.build import HostLibrary
from cubecl.types._structs import layout

_Bytes: TypeAlias = NDArray[np.uint8]
_ALIGNMENT = 32  # Of the start of each file, in the runner's memory.


class _Span(NamedTuple):
    """The memory of one buffer, from its first element to its last."""

    name: str
    start: int
    size: int

    def view(self) -> _Bytes:
        memory = (ctypes.c_char * self.size).from_address(self.start)
        return np.frombuffer(memoryview(memory), np.uint8)


class HostKernel:
    """Launches a library with upstream's parameter list. After a failure no array has changed."""

    def __init__(
        self, library: HostLibrary, packer: Packer, shared_bytes: int, readonly: Collection[str]
    ) -> None:
        self._library, self._packer = library, packer
        self._shared_bytes, self._readonly = shared_bytes, readonly

    def launch(
        self,
        cube_count: Sequence[int],
        cube_dim: Sequence[int],
        addresses: Sequence[int],
        info: bytes,
        dynamic_word: int | None,
    ) -> None:
        spans = list(self._spans(addresses, info))
        places = _places(spans)
        inputs = [span.view().copy() for span in spans]
        with tempfile.TemporaryDirectory(prefix="cubecl-launch-") as name:
            folder = Path(name)
            files = [folder / str(number) for number, _ in places]
            for data, file, (_, offset) in zip(inputs, files, places, strict=True):
                file.touch()
                with file.open("r+b") as opened:
                    opened.seek(offset)
                    opened.write(data.data)

            words = [str(n) for n in (*cube_count, *cube_dim, self._shared_bytes)]
            words += [f"{number}+{offset}" for number, offset in places]
            if dynamic_word is not None:
                (folder / str(len(spans))).write_bytes(info[8 * dynamic_word :])
                words.append(f"{len(spans)}+0")
            if info:
                (folder / str(len(spans) + 1)).write_bytes(info)
                words.append(str(len(spans) + 1))
            self._library.launch(words, folder)

            results = [
                np.fromfile(file, np.uint8, span.size, offset=offset)
                for span, file, (_, offset) in zip(spans, files, places, strict=True)
            ]
        self._write_back(spans, inputs, results)

    def _spans(self, addresses: Sequence[int], info: bytes) -> Iterator[_Span]:
        packer = self._packer
        arguments = zip(packer._parameters, packer._arguments(parsed(info)), strict=True)
        buffers = [(entry, spec) for entry, spec in arguments if entry.kind != "scalar"]
        for (entry, spec), address in zip(buffers, addresses, strict=True):
            size = layout(entry.element(packer._address_type)).size
            yield _Span(entry.name, address, spec.buffer_len * size)

    def _write_back(self, spans: list[_Span], inputs: list[_Bytes], results: list[_Bytes]) -> None:
        """Only what the kernel changed is written: another thread may be using a tensor's gaps."""
        written = [span for span in spans if span.name not in self._readonly]
        changes = [before != after for before, after in zip(inputs, results, strict=True)]
        for span, changed in zip(spans, changes, strict=True):
            if span.name in self._readonly and _outside(changed, span, written).any():
                raise DeviceError(
                    f"{self._library.name}: it wrote to '{span.name}', which is listed in readonly"
                )
        for span, result, changed in zip(spans, results, changes, strict=True):
            if span in written:
                np.copyto(span.view(), result, where=changed)


def _outside(marks: NDArray[np.bool_], span: _Span, others: list[_Span]) -> NDArray[np.bool_]:
    """Marks on the bytes of `span`, with those that lie in any of `others` cleared."""
    for other in others:
        first = other.start - span.start
        marks[max(first, 0) : max(first + other.size, 0)] = False
    return marks


def _places(spans: list[_Span]) -> list[tuple[int, int]]:
    """The number of each span's file, and its offset there.

    Spans that overlap share a file, and keep their distances and their alignments.
    """
    groups: list[list[int]] = []
    places = {number: (number, 0) for number in range(len(spans))}
    end = 0
    for number in sorted((n for n in places if spans[n].size), key=lambda n: spans[n].start):
        span = spans[number]
        if span.start >= end:
            groups.append([])
        groups[-1].append(number)
        end = max(end, span.start + span.size)
    for group in groups:
        base = spans[group[0]].start
        if spans[group[-1]].start != base:
            base -= base % _ALIGNMENT
        places.update({number: (group[0], spans[number].start - base) for number in group})
    return list(places.values())
