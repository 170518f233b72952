"""The declarations of a `Body` in CUDA, with dynamic shared memory and asynchronous copies."""

from collections.abc import Iterator

from cubecl._backends.cpp.declarations import Declarations
from cubecl._backends.cuda.spelling import CudaSpelling
from cubecl.cpp import Barrier, Body, Pipeline, SharedMemory
from cubecl.cpp._declarations import alignment

_UNIT_POS = "threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z)"
_CUBE_DIM = "blockDim.x * blockDim.y * blockDim.z"
_FENCE = "cuda::device::experimental::fence_proxy_async_shared_cta();"


class CudaDeclarations(Declarations):
    spelling = CudaSpelling()

    def shared_memories(self, body: Body) -> Iterator[str]:
        if body.shared_memories:
            widest = max(map(alignment, body.shared_memories))
            yield f"extern __shared__ __align__({widest}) uint8 dynamic_shared_mem[];"
        yield from super().shared_memories(body)

    def shared_memory(self, memory: SharedMemory, start: int) -> str:
        item = self.spelling.type_name(memory.item)
        return f"{item} *{memory.name} = reinterpret_cast<{item}*>(&dynamic_shared_mem[{start}]);"

    def pipeline(self, pipeline: Pipeline) -> str:
        return f"auto {pipeline.name} = cooperative_groups::this_thread();"

    def barrier(self, barrier: Barrier) -> Iterator[str]:
        name = barrier.name
        fence = [_FENCE] if barrier.fence else []
        if barrier.level == "Unit":
            yield f"cuda::barrier<cuda::thread_scope_thread> {name};"
            yield f"init(&{name}, 1);"
            yield from fence
            return
        if barrier.level == "CubeCoop":
            block = "cooperative_groups::this_thread_block()"
            yield f"cooperative_groups::thread_block block_{name} = {block};"
        yield f"__shared__ cuda::barrier<cuda::thread_scope_block> {name};"
        yield f"cuda::barrier<cuda::thread_scope_block>::arrival_token {name}_token;"
        yield f"if ({_UNIT_POS} == {barrier.elected_unit}) {{"
        yield from (f"    {line}" for line in [f"init(&{name}, {_CUBE_DIM});", *fence])
        yield "}"
        yield "__syncthreads();"
