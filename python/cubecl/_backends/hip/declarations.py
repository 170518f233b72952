"""The declarations of a `Body` in HIP."""

from cubecl._backends.cpp.declarations import Declarations
from cubecl._backends.hip.spelling import HipSpelling
from cubecl.cpp import SharedMemory


class HipDeclarations(Declarations):
    spelling = HipSpelling()
    sync_cube = "__syncthreads()"
    method_qualifier = "__device__ "
    last_lines = ("uint wmmaLane = uint(threadIdx.x % 16);",)

    def shared_memory(self, memory: SharedMemory, start: int) -> str:
        return self.array_in("__shared__", memory)
