import ctypes
import pickle
import struct
import threading
from types import SimpleNamespace

import numpy as np
import pytest

from cubecl import (
    AddressType,
    Array,
    DeviceError,
    Tensor,
    ToolchainError,
    Vector,
    cuda,
    f32,
    u8,
    u32,
    usize,
)
from cubecl.abi import Alias, Packer, TensorMap
from tests.support import cuda_api
from tests.support.cuda_driver import OUT_OF_MEMORY, OUT_OF_RESOURCES
from tests.support.cuda_views import DeviceView, address
from tests.support.dlpack import CUDA, READ_ONLY, Producer

pytestmark = pytest.mark.usefixtures("driver")


def idle(signature, pointers, info_bytes, bounds="", **options):
    """A kernel that does nothing with this many pointers and an info struct of this size."""
    parameters = [f"void* p{i}" for i in range(pointers)]
    parameters += ["const __grid_constant__ info_st info"] * bool(info_bytes)
    source = (
        f"struct info_st {{ char bytes[{info_bytes or 1}]; }};\n"
        f'extern "C" __global__ void {bounds} k({", ".join(parameters)}) {{}}'
    )
    return cuda.RawKernel(source, "k", signature, **options)


def pointer(value):
    return struct.pack("Q", value)


def words(data):
    return list(np.frombuffer(data, np.uint32))


def uploaded(launch, size):
    """What the last pointer of a launch points at. The stand-in's memory is the host's."""
    return ctypes.string_at(*struct.unpack("Q", launch.parameters[-2]), size)


@pytest.fixture
def flat():
    return idle({"a": f32, "x": Array[f32]}, 1, 16)


@pytest.fixture
def shaped():
    return idle({"t": Tensor[f32]}, 2, 24)


@pytest.fixture
def x():
    return cuda.empty(8, np.float32)


def test_the_driver_gets_the_grid_the_pointer_and_the_info(driver, x):
    kernel = idle({"a": f32, "x": Array[f32]}, 1, 16, shared_memory_size=60_000)
    with driver.recording() as calls:
        kernel.launch((2, 3, 4), (5, 6), x=x, a=1.5)
    launch = calls.only("cuLaunchKernel")
    assert (launch.extents, launch.shared, launch.stream) == ([2, 3, 4, 5, 6, 1], 60_000, 0)
    assert launch.parameters == [pointer(address(x)), struct.pack("f4xII", 1.5, 8, 8)]


@pytest.mark.parametrize(
    ("abi", "info"),
    [
        ("0.10", [0x3FC00000, 0, 9, 0, 7, 6, 7, 6, 2, 0, 2, 0]),
        ("0.11", [6, 2, 0x3FC00000, 0, 9, 0, 7, 6, 0, 2]),
    ],
)
def test_shapes_and_strides_go_behind_a_pointer_and_the_rest_by_value(driver, abi, info):
    kernel = idle([Array[f32], Tensor[f32], u32, f32], 3, 4 * len(info), abi=abi)
    array, tensor = cuda.empty(7, np.float32), DeviceView(np.zeros((3, 2), np.float32).T, offset=5)
    with driver.recording() as calls:
        kernel.launch(1, 1, array, tensor, 9, 1.5, stream=0x1234)
    launch = calls.only("cuLaunchKernel")
    assert launch.parameters[:2] == [pointer(address(array)), pointer(tensor.address)]
    assert words(uploaded(launch, 16)) == [2, 3, 1, 2]
    assert words(launch.parameters[3]) == info


@pytest.mark.parametrize("abi", ["0.10", "0.11"])
@pytest.mark.parametrize("address_type", AddressType)
def test_the_bytes_are_the_packers(driver, abi, address_type):
    signature = [u8, Tensor[Vector[f32, 2]], Array[u8], Tensor[f32]]
    packer = Packer(signature, abi, address_type)
    size = packer.info.dynamic_meta_offset
    kernel = idle(signature, 4, size, abi=abi, address_type=address_type)
    hosts = np.zeros((3, 8), np.float32)[:, :4], np.zeros(0, np.uint8), np.zeros(5, np.float32)
    with driver.recording() as calls:
        kernel.launch(1, 1, 200, *map(DeviceView, hosts))
    launch, packed = calls.only("cuLaunchKernel"), bytes(packer.pack(200, *hosts))
    assert launch.parameters[-1] + uploaded(launch, len(packed) - size) == packed


def test_tensors_of_rank_0_still_get_the_pointer_that_the_kernel_declares(driver, shaped):
    with driver.recording() as calls:
        shaped.launch(1, 1, cuda.empty((), np.float32))
    assert list(map(len, calls.only("cuLaunchKernel").parameters)) == [8, 8, 24]


def test_a_kernel_without_arrays_runs_on_the_first_device(driver):
    with driver.recording() as calls:
        idle([], 0, 0).launch(1, 1)
        idle([u32], 0, 4).launch(1, 1, 7)
    launches = [(it.context, it.parameters) for it in calls if it.name == "cuLaunchKernel"]
    first = cuda_api.primary_context(0)
    assert launches == [(first, []), (first, [struct.pack("I", 7)])]


@pytest.mark.parametrize(
    "stream",
    [
        0x1234,
        SimpleNamespace(cuda_stream=0x1234),
        SimpleNamespace(ptr=0x1234),
        SimpleNamespace(__cuda_stream__=lambda: (0, 0x1234)),
    ],
)
def test_a_stream_arrives_as_its_handle(driver, flat, x, stream):
    with driver.recording() as calls:
        flat.launch(1, 1, 0.0, x, stream=stream)
    assert calls.only("cuLaunchKernel").stream == 0x1234


def test_a_launch_is_in_its_arrays_context_and_restores_the_callers(driver, flat):
    x = cuda.empty(8, np.float32, device=1)
    with driver.recording() as calls:
        flat.launch(1, 1, 0.0, x)
        assert cuda_api.current_context() == 0
        with cuda_api.on_device(0):
            flat.launch(1, 1, 0.0, x)
            assert cuda_api.current_context() == cuda_api.primary_context(0)
            driver.fail_once("cuLaunchKernel", OUT_OF_RESOURCES)
            with pytest.raises(DeviceError, match=r"cuLaunchKernel failed with .*OUT_OF_RESOURCES"):
                flat.launch(1, 1, 0.0, x)
            assert cuda_api.current_context() == cuda_api.primary_context(0)
        thread = threading.Thread(target=flat.launch, args=(1, 1, 0.0, x))
        thread.start()
        thread.join()
    contexts = [call.context for call in calls if call.name == "cuLaunchKernel"]
    assert contexts == [cuda_api.primary_context(1)] * 4


def test_a_warm_launch_is_two_calls(driver, flat, x):
    flat.launch(1, 1, 0.0, x)
    with cuda_api.on_device(), driver.recording() as calls:
        flat.launch(1, 1, 0.0, x)
    assert calls.names == ["cuCtxGetCurrent", "cuLaunchKernel"]


def test_new_shapes_are_uploaded_on_the_stream_with_no_allocation_or_wait(driver, shaped):
    tensors = [cuda.empty(shape, np.float32) for shape in [(2,), (3, 4), (3, 4), (1,) * 32]]
    stream = cuda_api.new_stream()
    shaped.launch(1, 1, tensors[-1], stream=stream)
    with driver.recording() as calls:
        for tensor in tensors:
            shaped.launch(1, 1, tensor, stream=stream)
    queries = ("cuCtxGet", "cuCtxPush", "cuCtxPop", "cuStreamIsCapturing", "cuStreamGetId")
    work = [(call.name, call.stream) for call in calls if not call.name.startswith(queries)]
    copy, launch = ("cuMemcpyHtoDAsync", stream), ("cuLaunchKernel", stream)
    assert work == [copy, launch, copy, launch, launch, copy, launch]


def test_streams_do_not_share_an_upload(driver, shaped):
    with driver.recording() as calls:
        for extent in 3, 5:
            shaped.launch(1, 1, cuda.empty(extent, np.float32), stream=cuda_api.new_stream())
    launches = [call for call in calls if call.name == "cuLaunchKernel"]
    assert [words(uploaded(launch, 8)) for launch in launches] == [[3, 1], [5, 1]]


def test_uploads_stay_bounded_however_many_streams_come_and_go(driver, shaped, x):
    before = driver.allocations()
    for stream in range(0x1000, 0x1000 + 3000):
        shaped.launch(1, 1, x, stream=stream)
    assert driver.allocations() - before <= 1024


def test_an_upload_grows_to_hold_many_axes(driver, shaped, x):
    stream, tensor = cuda_api.new_stream(), cuda.empty((1,) * 32, np.float32)
    shaped.launch(1, 1, x, stream=stream)
    with driver.recording() as calls:
        idle([Tensor[f32]] * 20, 21, 400).launch(1, 1, *[tensor] * 20, stream=stream)
    assert words(uploaded(calls.only("cuLaunchKernel"), 5120)) == [1] * 1280


@pytest.mark.parametrize("function", ["cuMemAlloc_v2", "cuMemcpyHtoDAsync_v2", "cuLaunchKernel"])
def test_the_launch_after_a_failed_one_is_whole(driver, shaped, x, function):
    stream = cuda_api.new_stream()
    driver.fail_once(function, OUT_OF_MEMORY)
    with pytest.raises(DeviceError, match=function.removesuffix("_v2")):
        shaped.launch(1, 1, x, stream=stream)
    with driver.recording() as calls:
        shaped.launch(1, 1, x, stream=stream)
    assert words(uploaded(calls.only("cuLaunchKernel"), 8)) == [8, 1]


def test_a_failed_compile_is_reported_each_time_and_harms_no_other_kernel(driver, flat, x):
    broken = cuda.RawKernel("not CUDA", "k", [Array[f32]])
    with driver.recording() as calls:
        for _ in range(2):
            with pytest.raises(ToolchainError, match=r"k\.cu\(1\)"):
                broken.launch(1, 1, x)
        flat.launch(1, 1, 0.0, x)
    assert calls.names.count("cuLaunchKernel") == 1


@pytest.mark.parametrize("count", [0, (4, 0, 1), (0, 70_000)])
def test_an_empty_grid_makes_no_call(driver, shaped, x, count):
    shaped.launch(1, 1, x)
    with driver.recording() as calls:
        shaped.launch(count, 1, x)
    assert calls == []


@pytest.mark.parametrize(
    ("count", "dim", "message"),
    [
        (2**31, 1, "cube count is 2147483648 along x, and Stand-in 0 allows at most 2147483647"),
        ((65536, 65536), 1, "cube count is 65536 along y"),
        ((1, 1, 65536), 1, "cube count is 65536 along z"),
        (1, (1, 1, 65), "cube dim is 65 along z, and Stand-in 0 allows at most 64"),
        (1, (16, 9), "cube of 144 units is too large.* at most 128"),
    ],
)
def test_limits_are_checked_before_any_call(driver, x, count, dim, message):
    kernel = idle([Array[f32]], 1, 8, bounds="__launch_bounds__(128)")
    kernel.launch((2**31 - 1, 65535, 1), (2, 1, 64), x)
    with driver.recording() as calls, pytest.raises(ValueError, match=f"^k: .*{message}"):
        kernel.launch(count, dim, x)
    assert calls == []


@pytest.mark.parametrize(("pointers", "info_bytes"), [(0, 16), (2, 16), (1, 0), (1, 8), (1, 24)])
def test_a_signature_that_is_not_the_kernels_is_refused(driver, x, pointers, info_bytes):
    kernel = idle([f32, Array[f32]], pointers, info_bytes)
    with driver.recording() as calls, pytest.raises(ValueError, match=r"k: .*\[8, 16\].*abi"):
        kernel.launch(1, 1, 0.0, x)
    assert "cuLaunchKernel" not in calls.names


def test_a_vector_buffer_must_be_aligned_to_the_whole_vector():
    kernel, host = idle({"v": Array[Vector[f32, 4]]}, 1, 8), np.zeros(8, np.float32)
    kernel.launch(1, 1, DeviceView(host, offset=4))
    with pytest.raises(ValueError, match=r"k: argument 'v': .*aligned to 16 bytes"):
        kernel.launch(1, 1, DeviceView(host, offset=2))


def test_arrays_must_be_on_one_cuda_device(x):
    kernel = idle({"x": Array[f32], "y": Array[f32]}, 2, 16)
    host = np.zeros(8, np.float32)
    for other in host, cuda.to_device(host, device=1):
        with pytest.raises(ValueError, match=r"k: argument 'y': .*cuda:0"):
            kernel.launch(1, 1, x, other)


def read_only(array):
    return Producer(address(array), array.shape, device_type=CUDA, flags=READ_ONLY)


@pytest.mark.parametrize("readonly", [["x"], (1,), iter("x")])
def test_buffers_count_as_written_unless_named(x, readonly):
    kernel = idle({"n": u32, "x": Array[f32], "y": Array[f32]}, 2, 24, readonly=readonly)
    kernel.launch(1, 1, 0, read_only(x), x)
    with pytest.raises(ValueError, match=r"argument 'y': the kernel writes to it"):
        kernel.launch(1, 1, 0, x, read_only(x))


def test_it_pickles_with_its_options(driver, x):
    options = {"abi": "0.11", "address_type": AddressType.U64, "shared_memory_size": 64}
    kernel = pickle.loads(pickle.dumps(idle({"x": Array[f32]}, 1, 8, readonly=["x"], **options)))
    assert repr(kernel) == "<RawKernel k(x: Array[f32])>"
    with driver.recording() as calls:
        kernel.launch(1, 1, read_only(x))
    launch = calls.only("cuLaunchKernel")
    assert (launch.shared, launch.parameters[1]) == (64, struct.pack("Q", 8))


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"source": b""}, TypeError, "source must be a str"),
        ({"source": "a\0b"}, ValueError, "NUL"),
        ({"name": "k()"}, ValueError, "identifier"),
        ({"abi": "0.9"}, ValueError, "0.10 or 0.11"),
        ({"shared_memory_size": -1}, ValueError, "shared_memory_size"),
        ({"signature": [Array[f32], Alias(0)]}, TypeError, "'arg1': an Alias"),
        ({"signature": [TensorMap[f32]]}, TypeError, "'arg0'.*TensorMap"),
        ({"readonly": "x"}, TypeError, r"such as \['x'\]"),
        ({"readonly": ["a"]}, ValueError, r"'a', which is none of the buffers \['x'\]"),
        ({"readonly": [2]}, ValueError, "2, which is none"),
    ],
)
def test_a_bad_description_is_refused(change, error, message):
    good = {"source": "", "name": "k", "signature": {"a": f32, "x": Array[f32]}}
    with pytest.raises(error, match=message):
        cuda.RawKernel(**good | change)


@pytest.mark.parametrize("address_type", AddressType)
def test_an_array_of_usize_holds_the_address_types_integers(driver, address_type):
    source = f"""
        struct info_st {{ char slots[{2 * address_type.size}]; }};
        extern "C" __global__ void k(void*, info_st) {{}}
    """
    kernel = cuda.RawKernel(source, "k", [Array[usize]], address_type=address_type)
    indices = cuda.empty(3, address_type.unsigned_type)
    with driver.recording() as calls:
        kernel.launch(1, 1, indices)
    info = Packer([Array[usize]], address_type=address_type).pack(indices)
    assert calls.only("cuLaunchKernel").parameters[1] == bytes(info)
