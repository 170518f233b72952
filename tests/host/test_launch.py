"""`RawKernel` on CPU arrays: memory goes in and comes back, and a fault is an error."""

import os
import signal
import subprocess
import sys

import numpy as np
import pytest

from cubecl import (
    ABSOLUTE_POS_X,
    ABSOLUTE_POS_Y,
    AddressType,
    Array,
    DeviceError,
    Tensor,
    ToolchainError,
    cube,
    f32,
    i32,
)
from cubecl.cuda import RawKernel
from cubecl.cuda._host.build import HostLibrary
from tests.support.host import raw
from tests.support.pages import ROOT

INTS = (Array[i32], "int")


@cube(address_type=AddressType.U64)
def scale(a: f32, x: Tensor[f32], y: Tensor[f32]):
    y[ABSOLUTE_POS_Y, ABSOLUTE_POS_X] = a * x[ABSOLUTE_POS_Y, ABSOLUTE_POS_X]


def test_emitted_text_runs_on_strided_tensors():
    kernel = RawKernel(str(scale.emit("cuda", (4, 2))), "scale", scale, readonly=["x"])
    x, whole = np.arange(15, dtype=np.float32).reshape(3, 5), np.full((5, 6), -1, np.float32)
    x.flags.writeable = False
    kernel.launch((2, 2), (4, 2), 2.0, x, whole[:, ::2].T)
    assert (whole[:, ::2].T == 2 * x).all() and (whole[:, 1::2] == -1).all()
    kernel.launch(1, (4, 2), 2.0, x[:0], whole[:0])

    with pytest.raises(ValueError, match=r"scale: its parameters have \[8, 8, 8, \d+\] bytes"):
        RawKernel(str(scale.emit("cuda", (4, 2))), "scale", [Array[f32]]).launch(1, 1, x[0].copy())


def test_buffers_that_overlap_see_each_other():
    kernel = raw("y[0] = 7; y[1] = x[1] + x[0];", {"x": INTS, "y": INTS}, readonly=["x"])
    whole = np.arange(1, 5, dtype=np.int32)
    kernel.launch(1, 1, whole[:2], whole[1:])
    assert whole.tolist() == [1, 7, 8, 4]
    x, y = np.array([1, 2], np.int32), np.zeros(2, np.int32)
    kernel.launch(1, 1, x, y)
    assert y.tolist() == [7, 3]


FAULTS = {
    "x[8 + t] = 1": r"thread \(0, 0, 0\) .* byte 32 of the memory of parameter 0, which has 32",
    "x[0] = y[1 << 20]": "accessed byte 4194304 of the memory of parameter 1, which has 12",
    "x[-1] = 1": "wrote to byte -4 of the memory of parameter 0",
    "y[3] = 1": "wrote to byte 12 of the memory of parameter 1",
    "y[2] = 1": "it wrote to 'y', which is listed in readonly",
    "s[4] = 1": "wrote to byte 16 of dynamic shared memory, which has 16",
    "x[0] = s[10000]": "accessed byte 40000 of dynamic shared memory",
    "x[0] = *(volatile int*)size_t(y[0])": "accessed an illegal",
    "x[0] = deep(1 << 30)": "bytes of stack",
    "if (blockIdx.x) assert(t < 1)": r"\(1, 0, 0\) of block \(1, 0, 0\) found `t < 1` false.* line",
    "__trap()": "trapped",
    "__syncwarp(1)": r"thread \(1, 0, 0\) .* is not in its own mask",
    "if (t < 40) __syncthreads()": r"waits in __syncthreads on line \d+, but thread \(40, 0, 0\) "
    r"of block \(0, 0, 0\) has ended without an early `return`",
    "if (t % 2) __syncthreads(); else __syncthreads()": r"but thread \(1, 0, 0\) .* __syncthreads",
    "if (t == 5) __syncthreads(); else __syncwarp()": r"mask 0xffffffff, but thread \(5, 0, 0\)",
    "if (t < 16) x[0] = __shfl_down_sync(~0u, t, 16)": r"but thread \(16, 0, 0\) .* has ended",
    "if (t) __any_sync(~0u, 1); else __all_sync(~0u, 1)": "__all_sync .* but .* __any_sync",
    "init(&gate, 65); __syncthreads(); gate.arrive_and_wait()": "waits in barrier::wait on line",
}


@pytest.fixture(scope="module")
def faulty():
    cases = "\n".join(f"case {n}: {{ {text}; }} break;" for n, text in enumerate(FAULTS))
    head = """#include <cuda/barrier>
    int deep(int n) { volatile int room[99] = {n}; return n ? deep(n - 1) + room[0] : 0; }"""
    body = f"""extern __shared__ int s[]; __shared__ cuda::barrier<cuda::thread_scope_block> gate;
    x[1] = 1; switch (x[7]) {{ {cases} }}"""
    return raw(body, {"x": INTS, "y": INTS}, head=head, readonly=["y"], shared_memory_size=16)


@pytest.mark.parametrize("text", FAULTS)
def test_a_fault_is_an_error_and_changes_nothing(faulty, text):
    x, y = np.full(8, list(FAULTS).index(text), np.int32), np.zeros(3, np.int32)
    before = x.copy()
    with pytest.raises(DeviceError, match=f"^k: .*({FAULTS[text]})"):
        faulty.launch(2, 64, x, y)
    assert (x == before).all() and not y.any()


@pytest.mark.parametrize(
    ("head", "body", "named"),
    [
        ("int lanes() { return __activemask(); }", "", "__activemask_outside_a_kernel"),
        ("#include <cuda_fp4.h>", "", "cuda_fp4.h"),
        ("", "x[0] = __nanosleep(1);", r"kernel.cu:3:.*__nanosleep.*\n    x\[0\] = __nanosleep"),
        ("", 'asm("ldmatrix.sync.x1 {%0}, [%1];"\n: "=r"(t) : "l"(x));', "ldmatrix_sync_x1"),
    ],
)
def test_what_the_model_lacks_is_named(head, body, named):
    with pytest.raises(ToolchainError, match=f"k: cannot compile it for the host.*\n.*{named}"):
        raw(body, head=head).launch(1, 1, np.zeros(1, np.int32))


def test_what_a_device_would_refuse_is_refused(faulty):
    arrays = np.zeros((2, 8), np.int32)
    with pytest.raises(DeviceError, match="at most 64 along z"):
        faulty.launch(1, (1, 1, 128), *arrays)
    with pytest.raises(DeviceError, match="at most 65535 along y and z"):
        faulty.launch((1, 70_000), 1, *arrays)
    source, name, signature = faulty._arguments
    kernel = RawKernel(source, name, signature, shared_memory_size=2**20)
    with pytest.raises(DeviceError, match="asks for 1048576 bytes of shared memory"):
        kernel.launch(1, 1, *arrays)


def test_what_another_thread_writes_during_a_launch_stays(monkeypatch):
    x, launch = np.zeros(2, np.int32), HostLibrary.launch

    def launch_while_written(*arguments):
        x[1] = 7
        launch(*arguments)

    monkeypatch.setattr(HostLibrary, "launch", launch_while_written)
    raw("x[0] = 1;").launch(1, 1, x)
    assert x.tolist() == [1, 7]


ENDLESS = """
import signal
import numpy as np
from tests.support.host import raw
signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job inherits it as ignored.
kernel = raw('printf("%9000d", 1); while (!*(volatile int*)x) {}')
kernel.launch(1, 1, np.zeros(1, np.int32))
"""


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_an_endless_kernel_ends_with_its_caller(ending, tmp_path):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    variables = os.environ | {"TMPDIR": str(tmp_path)}
    caller = subprocess.Popen([sys.executable, "-c", ENDLESS], cwd=ROOT, env=variables, **pipes)
    try:
        assert caller.stdout.read(1) == b" "
        caller.send_signal(ending)
        _, errors = caller.communicate(timeout=60)  # The runner holds the pipe open too.
    finally:
        caller.kill()
    assert (b"KeyboardInterrupt" in errors) == (ending == signal.SIGINT)
