"""The declarations of a `Body` on the CPU, where its one thread has no other to wait for."""

from cubecl._backends.cpp.declarations import Declarations
from cubecl._backends.cpu.spelling import CpuSpelling
from cubecl.cpp import SharedMemory
from cubecl.cpp._declarations import alignment

_CACHE_LINE = 64


class CpuDeclarations(Declarations):
    spelling = CpuSpelling()
    table_qualifier = "static const"  # Or every call would copy the table to its stack.

    def shared_memory(self, memory: SharedMemory, start: int) -> str:
        align = max(_CACHE_LINE, 1 << (alignment(memory) - 1).bit_length())
        return f"alignas({align}) {self.array(memory)} = {{}};"
