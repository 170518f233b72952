"""Host time per CUDA launch and saxpy's bandwidth, beside the bare driver, CuPy and Triton.

    python -m benches.gpu [--quick] [--no-peers]

It exits with 1 if a target is missed. `--quick` only shows that it runs, and judges nothing.
"""

import argparse
import ctypes
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from cubecl import ABSOLUTE_POS, Array, Vector, _core, cube, cuda, f32
from cubecl._backends.cuda import toolchain as nvrtc
from tests.support.cuda_api import Handle, call, create, library, on_device

UNITS = 256

SAXPY = """
struct info_st { float scalars_float[2]; unsigned static_meta[4]; };
extern "C" __global__ void saxpy(const float* x, float* y, const __grid_constant__ info_st info) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < info.static_meta[3]) y[i] += info.scalars_float[0] * x[i];
}
"""

# The floor: the same launch from a C loop, with its parameters packed beforehand.
BARE_LOOP = """
typedef unsigned u32;
typedef int Launch(void*, u32, u32, u32, u32, u32, u32, u32, void*, void**, void**);
extern "C" int repeat(Launch* launch, void* kernel, u32 units, void** parameters, int n) {
    int status = 0;
    while (n--) status |= launch(kernel, 1, 1, 1, units, 1, 1, 0, 0, parameters, 0);
    return status;
}
"""


@cube
def saxpy(a: f32, x: Array[f32], y: Array[f32]):
    if len(y) > ABSOLUTE_POS:
        y[ABSOLUTE_POS] += a * x[ABSOLUTE_POS]


@cube
def saxpy_by_four(a: f32, x: Array[Vector[f32, 4]], y: Array[Vector[f32, 4]]):
    if len(y) > ABSOLUTE_POS:
        y[ABSOLUTE_POS] += a * x[ABSOLUTE_POS]


def upload(array):
    size = ctypes.c_size_t(array.nbytes)
    address = Handle(create("cuMemAlloc_v2", size))
    call("cuMemcpyHtoD_v2", address, Handle(array.ctypes.data), size)
    return address


def download(address, count):
    array = np.empty(count, np.float32)
    call("cuMemcpyDtoH_v2", Handle(array.ctypes.data), address, ctypes.c_size_t(array.nbytes))
    return array


# A contender is a pair of functions: one does its work n times, and one fetches the result.


def bare_driver():
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "loop.so")
        command = ["c++", "-O2", "-shared", "-fPIC", "-xc++", "-", "-o", path]
        subprocess.run(command, input=BARE_LOOP, text=True, check=True)
        repeat = ctypes.CDLL(str(path)).repeat
    _, (major, minor) = _core.cuda_device(0)
    module = create("cuModuleLoadData", nvrtc.compile_cubin(SAXPY, "saxpy", f"sm_{major}{minor}"))
    kernel = Handle(create("cuModuleGetFunction", Handle(module), b"saxpy"))
    x, y = upload(np.ones(UNITS, np.float32)), upload(np.zeros(UNITS, np.float32))
    info = (ctypes.c_uint32 * 6)(int(np.float32(2).view(np.uint32)), 0, *[UNITS] * 4)

    def run(n):
        parameters = (Handle * 3)(*map(ctypes.addressof, (x, y, info)))
        assert repeat(library().cuLaunchKernel, kernel, UNITS, parameters, n) == 0

    return run, lambda: download(y, UNITS)


def ours(kernel, to_device, to_host, size=UNITS, width=1):
    x, y = to_device(np.ones(size, np.float32)), to_device(np.zeros(size, np.float32))
    count = size // width // UNITS

    def run(n):
        for _ in range(n):
            kernel.launch(count, UNITS, 2.0, x, y)

    return run, lambda: to_host(y)


def cupy_kernel(cupy):
    source = """extern "C" __global__ void saxpy(float a, const float* x, float* y, int n) {
        int i = blockIdx.x * blockDim.x + threadIdx.x;
        if (i < n) y[i] += a * x[i];
    }"""
    kernel, a, size = cupy.RawKernel(source, "saxpy"), np.float32(2), np.int32(UNITS)
    x, y = cupy.ones(UNITS, np.float32), cupy.zeros(UNITS, np.float32)

    def run(n):
        for _ in range(n):
            kernel((1,), (UNITS,), (a, x, y, size))

    return run, y.get


def triton_kernel(torch):
    global tl  # Triton looks up a kernel's names in its module.
    import triton
    import triton.language as tl

    @triton.jit
    def kernel(a, x, y, n, BLOCK: tl.constexpr):
        i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
        inside = i < n
        tl.store(y + i, tl.load(y + i, mask=inside) + a * tl.load(x + i, mask=inside), mask=inside)

    x, y = torch.ones(UNITS, device="cuda"), torch.zeros(UNITS, device="cuda")

    def run(n):
        for _ in range(n):
            kernel[(1,)](2.0, x, y, UNITS, BLOCK=UNITS)

    return run, lambda: y.cpu().numpy()


def device_copy(size):
    x, y = upload(np.ones(size, np.float32)), upload(np.zeros(size, np.float32))

    def run(n):
        for _ in range(n):
            call("cuMemcpyDtoDAsync_v2", y, x, ctypes.c_size_t(4 * size), None)

    return run, lambda: download(y, size)


def best_times(contenders, rounds, batch, wait):
    """Seconds per call, from the best of interleaved batches. The first round also compiles."""
    best = dict.fromkeys(contenders, float("inf"))
    for _ in range(rounds):
        for name, (run, _) in contenders.items():
            cuda.synchronize(device=0)
            start = time.perf_counter()
            run(batch)
            if wait:
                cuda.synchronize(device=0)
            best[name] = min(best[name], (time.perf_counter() - start) / batch)
    cuda.synchronize(device=0)
    for name, (_, result) in contenders.items():
        np.testing.assert_array_equal(result(), 1 if name == "copy" else 2 * rounds * batch, name)
    return best


def launch_targets(quick, peers):
    raw = cuda.RawKernel(SAXPY, "saxpy", [f32, Array[f32], Array[f32]], readonly=[1])
    contenders = {
        "cuLaunchKernel": bare_driver(),
        "launch, DeviceArray": ours(saxpy, cuda.to_device, cuda.DeviceArray.numpy),
        "RawKernel, DeviceArray": ours(raw, cuda.to_device, cuda.DeviceArray.numpy),
    }
    if peers:
        import cupy
        import torch

        contenders |= {
            "launch, torch": ours(
                saxpy, lambda x: torch.from_numpy(x).cuda(), lambda y: y.cpu().numpy()
            ),
            "launch, CuPy": ours(saxpy, cupy.asarray, cupy.asnumpy),
            "CuPy's RawKernel": cupy_kernel(cupy),
            "Triton": triton_kernel(torch),
        }
    # A batch is too short to fill the driver's queue, so the host never waits for the device.
    times = best_times(contenders, *((2, 5) if quick else (200, 200)), wait=False)
    floor = times["cuLaunchKernel"]
    print(f"\n{'host time per launch':26}{'us':>8}{'over the driver':>18}")
    for name, seconds in times.items():
        print(f"{name:26}{seconds * 1e6:8.2f}{(seconds - floor) * 1e6:18.2f}")
    targets = {
        f"{name}: within 1 us of cuLaunchKernel": seconds - floor <= 1e-6
        for name, seconds in times.items()
        if name.startswith("launch")
    }
    if peers:
        for name, peer in ("launch, CuPy", "CuPy's RawKernel"), ("launch, torch", "Triton"):
            targets[f"{name}: faster than {peer}"] = times[name] < times[peer]
    return targets


def bandwidth_targets(quick):
    size = 1 << (12 if quick else 26)  # Far beyond the L2 cache.
    transfers = cuda.to_device, cuda.DeviceArray.numpy
    contenders = {
        "copy": device_copy(size),
        "saxpy": ours(saxpy, *transfers, size),
        "saxpy, Vector[f32, 4]": ours(saxpy_by_four, *transfers, size, width=4),
    }
    times = best_times(contenders, *((2, 2) if quick else (10, 50)), wait=True)
    # A copy reads one array and writes one; saxpy reads two and writes one.
    rates = {name: (2 if name == "copy" else 3) * 4 * size / t for name, t in times.items()}
    print(f"\n{f'{size} floats':26}{'GB/s':>8}{'of a copy':>18}")
    for name, rate in rates.items():
        print(f"{name:26}{rate / 1e9:8.1f}{rate / rates['copy']:18.0%}")
    copy = rates.pop("copy")
    return {f"{name}: 90% of a copy's rate": rate >= 0.9 * copy for name, rate in rates.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--quick", action="store_true", help="tiny sizes, and no verdict")
    parser.add_argument("--no-peers", action="store_true", help="without torch, CuPy and Triton")
    options = parser.parse_args()
    for name, value in nvrtc.describe():
        print(f"{name}: {value}")
    with on_device():
        targets = launch_targets(options.quick, not options.no_peers)
        targets |= bandwidth_targets(options.quick)
    if options.quick:
        return 0
    print()
    for target, met in targets.items():
        print(f"{'met' if met else 'MISSED':8}{target}")
    return 0 if all(targets.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
