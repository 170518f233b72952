"""The declarations of a `Body` in Metal."""

from cubecl._backends.cpp.declarations import Declarations
from cubecl._backends.metal.spelling import MetalSpelling
from cubecl.cpp import SharedMemory


class MetalDeclarations(Declarations):
    spelling = MetalSpelling()
    sync_cube = "threadgroup_barrier(mem_flags::mem_threadgroup)"

    def shared_memory(self, memory: SharedMemory, start: int) -> str:
        return self.array_in("threadgroup", memory)
