"""The Launcher's CUDA branch: devices, streams and parameters, as the driver receives them."""

import struct
import sys
from types import ModuleType, SimpleNamespace

import numpy as np
import pytest

from cubecl import Array, _core, f32
from cubecl._backends.cuda.toolchain import load_cuda_kernel
from cubecl.abi import Packer
from tests.support import dlpack
from tests.support.dlpack import ExchangeProducer, Producer
from tests.support.probe import Handmade, floats

ADDRESS = 0x7000_0000


class OnCuda(Handmade):
    """Takes two buffers and nothing else."""

    def __init__(self, kind="array f32", **options):
        super().__init__(f"x: {kind}", f"y: {kind}", **options)

    def load(self, may_overlap):
        variant = self.variants[-1]
        words = 10 + variant.dynamic_slots if variant.dynamic_slots else 4
        source = f"""
            struct info_st {{ unsigned words[{words}]; }};
            extern "C" __global__ void probe(float*, float*, const __grid_constant__ info_st) {{}}
        """
        return load_cuda_kernel(source, "probe", variant.device, 0)


def on_cuda(kind=Producer, shape=(8,), **fields):
    return kind(ADDRESS, shape, **{"device_type": dlpack.CUDA} | fields)


def launched(driver, kernel, *args, **kwargs):
    with driver.recording() as calls:
        kernel.launch((3, 2), 64, *args, **kwargs)
    return calls.only("cuLaunchKernel")


def test_pointers_and_shapes_go_by_value(driver):
    kernel = OnCuda("tensor f32")
    x, y = on_cuda(shape=(2, 3), byte_offset=16), on_cuda(device_type=dlpack.CUDA_MANAGED)
    call = launched(driver, kernel, x, y)
    static, dynamic = [6, 8, 6, 8, 2, 1, 0, 2, 3, 5], [2, 3, 8, 3, 1, 1, *[0] * 26]
    assert call.extents == [3, 2, 1, 64, 1, 1]
    assert call.parameters == [
        struct.pack("Q", ADDRESS + 16),
        struct.pack("Q", ADDRESS),
        struct.pack("42I", *static, *dynamic),
    ]


def test_variants_differ_by_device_and_room_for_shapes(driver):
    kernel = OnCuda("tensor f32")
    previous = _core.set_sanitize(True)
    try:
        for device, rank in [(0, 0), (0, 8), (0, 9), (0, 16), (1, 1)]:
            x = on_cuda(shape=(1,) * rank, device_id=device)
            kernel.launch(0, 1, x, x)
    finally:
        _core.set_sanitize(previous)
    found = [(it.device, it.dynamic_slots, it.sanitize) for it in kernel.variants]
    assert found == [(0, 32, False), (0, 64, False), (1, 32, False)]


class Protocol:
    def __cuda_stream__(self):
        return 0, 0x1234


@pytest.mark.parametrize(
    "stream",
    [
        0x1234,
        np.uint64(0x1234),
        Protocol(),
        SimpleNamespace(cuda_stream=0x1234),
        SimpleNamespace(ptr=0x1234),
    ],
)
def test_a_given_stream_reaches_the_producer_and_the_driver(driver, monkeypatch, stream):
    monkeypatch.setitem(ExchangeProducer.current_streams, (dlpack.CUDA, 0), 0x9999)
    x = on_cuda()
    assert launched(driver, OnCuda(), x, on_cuda(ExchangeProducer), stream=stream).stream == 0x1234
    assert x.streams == [0x1234]


@pytest.mark.parametrize("first", [Producer, ExchangeProducer])
def test_the_current_stream_of_any_argument_is_the_default(driver, monkeypatch, first):
    monkeypatch.setitem(ExchangeProducer.current_streams, (dlpack.CUDA, 1), 0x5678)
    x, y = on_cuda(first, device_id=1), on_cuda(ExchangeProducer, device_id=1)
    assert launched(driver, OnCuda(), x, y).stream == 0x5678
    assert x.streams == ([0x5678] if first is Producer else [])


def test_cupys_current_stream(driver, monkeypatch):
    cupy, cuda = ModuleType("cupy"), ModuleType("cupy.cuda")
    cupy.ndarray = type("ndarray", (Producer,), {})
    cuda.get_current_stream = lambda device_id: SimpleNamespace(ptr=0x4320 + device_id)
    for module in (cupy, cuda):
        monkeypatch.setitem(sys.modules, module.__name__, module)
    x = on_cuda(cupy.ndarray, device_id=1)
    assert launched(driver, OnCuda(), x, x).stream == 0x4321
    assert x.streams == [0x4321] * 2


def test_a_packer_asks_for_no_synchronization_but_of_jax_which_cannot_be_asked(monkeypatch):
    jax = ModuleType("jax")
    jax.Array = type("Array", (Producer,), {})
    monkeypatch.setitem(sys.modules, "jax", jax)
    x, y = on_cuda(jax.Array), on_cuda()
    Packer([Array[f32], Array[f32]]).pack(x, y)
    assert (x.streams, y.streams) == ([1], [-1])


def test_dlpack_calls_the_default_stream_1(driver):
    x = on_cuda()
    assert launched(driver, OnCuda(), x, x).stream == 0
    assert x.streams == [1, 1]


@pytest.mark.parametrize(
    ("x", "y", "stream", "error", "message"),
    [
        (on_cuda(), floats(8), None, ValueError, "'y': .* on cuda:0, where 'x' is, .* on the CPU"),
        (on_cuda(), on_cuda(device_id=1), None, ValueError, "'y': .* got one on cuda:1"),
        (on_cuda(), on_cuda(byte_offset=8), None, ValueError, "'y': .* aligned to 16 bytes"),
        (floats(8), floats(8), 0, ValueError, "stream: .* these are on the CPU"),
        (on_cuda(), on_cuda(), "default", TypeError, "stream: expected a CUDA stream"),
        (on_cuda(), on_cuda(), True, TypeError, "stream: expected a CUDA stream"),
        (on_cuda(), on_cuda(), -1, OverflowError, "stream: -1 does not fit"),
    ],
)
def test_refused_before_compiling(x, y, stream, error, message):
    kernel = OnCuda("array f32 4")
    with pytest.raises(error, match=f"^probe: .*{message}"):
        kernel.launch(1, 1, x, y, stream=stream)
    assert kernel.variants == []


def test_a_stream_sends_a_kernel_without_arrays_to_cuda():
    kernel = Handmade()
    kernel.launch(0, 1)
    kernel.launch(0, 1, stream=0)
    assert [variant.device for variant in kernel.variants] == [None, 0]
