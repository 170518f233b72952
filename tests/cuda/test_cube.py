"""`kernel.launch` on device arrays. What it shares with `RawKernel` is tested there."""

import struct
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis.extra.numpy import array_shapes

from cubecl import (
    ABSOLUTE_POS,
    UNIT_POS,
    AddressType,
    Array,
    DeviceError,
    Tensor,
    ToolchainError,
    Vector,
    complex128,
    cube,
    cuda,
    dtype_of,
    f16,
    f32,
    f64,
    shared_array,
    sync_cube,
    u8,
)
from cubecl._backends.cuda import toolchain as nvrtc
from cubecl.abi import Packer
from tests.support import cuda_api
from tests.support.cuda_driver import OUT_OF_MEMORY, OUT_OF_RESOURCES, stand_in
from tests.support.cuda_views import DeviceView, address

pytestmark = pytest.mark.usefixtures("driver")


@cube
def saxpy(a: f32, x: Array[f32], y: Array[f32]):
    if len(y) > ABSOLUTE_POS:
        y[ABSOLUTE_POS] += a * x[ABSOLUTE_POS]


def measure(a: u8, t: Tensor[f32], b: f16, out: Tensor[f64], c: f64):
    out.buffer[0] = f64(t.size) + f64(a) + f64(b) + c


MEASURE = {width: cube(address_type=width)(measure) for width in AddressType}


@pytest.fixture
def x():
    return cuda.to_device(np.ones(8, np.float32))


def test_the_driver_gets_the_pointers_and_the_info_by_value(driver, x):
    y = cuda.empty((2, 3), np.float32)
    with driver.recording() as calls:
        saxpy.launch((2, 3), (4, 1, 2), 1.5, x, y, stream=0x1234)
    launch = calls.only("cuLaunchKernel")
    assert (launch.extents, launch.stream) == ([2, 3, 1, 4, 1, 2], 0x1234)
    assert launch.context == cuda_api.primary_context(0)
    assert launch.parameters == [
        struct.pack("Q", address(x)),
        struct.pack("Q", address(y)),
        struct.pack("f4x4I", 1.5, 8, 6, 8, 6),
    ]


@pytest.mark.parametrize("width", AddressType)
@settings(max_examples=25)
@given(shape=array_shapes(min_dims=0, max_dims=20, min_side=0, max_side=2))
def test_the_struct_is_the_packers_blob_padded_to_its_compiled_size(width, shape):
    packer = Packer([u8, Tensor[f32], f16, Tensor[f64], f64], address_type=width)
    t, out = np.zeros(shape, np.float32).T, np.zeros((3, 4))[:, ::2]
    with stand_in().recording() as calls:
        MEASURE[width].launch(1, 1, 255, DeviceView(t), 42.0, DeviceView(out), 0.1)
    # The stand-in copies as many bytes as the cubin says that the parameter has.
    info = calls.only("cuLaunchKernel").parameters[2]
    slots = 32 if t.ndim + 2 <= 16 else 64
    assert len(info) == packer.info.dynamic_meta_offset + slots * width.size
    assert info == bytes(packer.pack(255, t, 42.0, out, 0.1)).ljust(len(info), b"\0")


def test_a_warm_launch_is_two_calls_however_the_shapes_change(driver):
    kernel, out = MEASURE[AddressType.U32], cuda.empty(1, np.float64)
    tensors = [cuda.empty(shape, np.float32) for shape in [(), (5,), (3, 0), (2,) * 9]]
    kernel.launch(1, 1, 0, tensors[0], 0, out, 0)
    with cuda_api.on_device(), driver.recording() as calls:
        for tensor in tensors:
            kernel.launch(1, 1, 0, tensor, 0, out, 0)
    assert calls.names == ["cuCtxGetCurrent", "cuLaunchKernel"] * 4


def test_one_kernel_runs_on_the_cpu_and_on_each_device(driver):
    host = np.ones(8, np.float32)
    saxpy.launch(1, 8, 2.0, host, host)
    with driver.executing():
        for device in 1, 0:
            x = cuda.to_device(host, device=device)
            saxpy.launch(1, 8, 2.0, x, x)
            host = x.numpy()
    np.testing.assert_array_equal(host, 27)


def test_a_kernel_without_arrays_goes_to_the_device_when_given_a_stream(driver):
    @cube
    def nothing():
        pass

    with driver.recording() as calls:
        nothing.launch(1, 1, stream=0)
    assert calls.only("cuLaunchKernel").parameters == []


@pytest.mark.parametrize("count", [0, (4, 0, 1)])
def test_an_empty_grid_launches_nothing(driver, x, count):
    saxpy.launch(1, 8, 2.0, x, x)
    with driver.recording() as calls:
        saxpy.launch(count, 8, 2.0, x, x)
    assert calls == []


def with_shared(size):
    @cube
    def rotate(x: Array[f32]):
        tile = shared_array(f32, size)
        tile[UNIT_POS] = x[UNIT_POS]
        sync_cube()
        x[UNIT_POS] = tile[(UNIT_POS + 1) % len(x)]

    return rotate


def test_shared_memory_is_opted_in_to_and_held_to_each_devices_limit(driver, x):
    kernel = with_shared(50_000)
    with pytest.raises(DeviceError, match=r"200000 bytes of shared memory.* at most 166912"):
        kernel.launch(1, 8, x)
    with driver.recording() as calls:
        kernel.launch(1, 8, cuda.empty(8, np.float32, device=1))
    assert calls.only("cuFuncSetAttribute").value == calls.only("cuLaunchKernel").shared == 200_000


def test_limits_and_alignment_are_checked_before_the_launch(driver):
    @cube
    def clear(v: Array[Vector[f32, 4]]):
        v[ABSOLUTE_POS] = v[0]

    host = np.zeros(8, np.float32)
    with driver.recording() as calls:
        with pytest.raises(ValueError, match=r"clear: argument 'v': .*aligned to 16 bytes"):
            clear.launch(1, 2, DeviceView(host, offset=2))
        with pytest.raises(ValueError, match="clear: the cube count is 65536 along y"):
            clear.launch((1, 65536), 2, DeviceView(host))
    assert "cuLaunchKernel" not in calls.names


def test_a_launch_works_after_a_failed_compile_load_and_launch(driver, x, monkeypatch):
    @cube
    def recovers(x: Array[f32]):
        x[ABSOLUTE_POS] += 1.0

    with monkeypatch.context() as patch:
        patch.setattr(nvrtc._nvrtc(), "options", ["--no-such-option"])
        with pytest.raises(ToolchainError, match="no-such-option"):
            recovers.launch(1, 8, x)
    with driver.executing():
        for function, status in (
            ("cuModuleLoadData", OUT_OF_MEMORY),
            ("cuLaunchKernel", OUT_OF_RESOURCES),
        ):
            driver.fail_once(function, status)
            with pytest.raises(DeviceError, match=function):
                recovers.launch(1, 8, x)
        recovers.launch(1, 8, x)
    np.testing.assert_array_equal(x.numpy(), 2)


def test_emitted_text_has_the_parameters_that_a_raw_kernel_passes(driver):
    source = MEASURE[AddressType.U32].emit("cuda", 1)
    raw = cuda.RawKernel(str(source), source.name, [u8, Tensor[f32], f16, Tensor[f64], f64])
    out = cuda.empty(1, np.float64)
    with driver.executing():
        raw.launch(1, 1, 255, cuda.empty((3, 5), np.float32), 42.0, out, 0.5)
    assert out.numpy() == 15 + 255 + 42.5


class Sample(NamedTuple):
    tag: u8
    value: complex128


class Arrays(NamedTuple):
    samples: Array[Sample]
    points: Array[Vector[f32, 3]]
    out: Array[complex128]


@cube
def gather(arrays: Arrays):
    arrays.out[0] = arrays.samples[1].value + f64(arrays.points[0][2])


def test_records_and_odd_vectors_on_a_device(driver):
    samples = cuda.to_device(np.array([(1, 1j), (2, 2j)], dtype_of(Sample)))
    assert (samples.shape, samples.dtype) == ((2,), cuda.empty(2, Sample).dtype)
    # Three lanes are loaded one by one, so they need only the alignment of one.
    points, out = DeviceView(np.ones(3, np.float32), offset=1), cuda.empty(1, complex128)
    interface = np.zeros(2, samples.dtype).__array_interface__
    interface |= {"data": (address(samples), False)}
    as_bytes = DeviceView(samples.numpy())
    for passed in samples, as_bytes, SimpleNamespace(__cuda_array_interface__=interface):
        with driver.recording() as calls:
            gather.launch(1, 1, Arrays(passed, points, out))
        assert calls.only("cuLaunchKernel")
    other = cuda.empty(2, np.dtype([("tag", "i1"), ("value", "c16")], align=True))
    with pytest.raises(TypeError, match=r"'arrays\.samples': .* field 'tag' is int8, not u8"):
        gather.launch(1, 1, Arrays(other, points, out))
