import ctypes
import gc
import struct

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra import numpy as arrays

from cubecl import DeviceError, bf16, bool_, cuda, f16, i8, u64, usize
from tests.support import cuda_api
from tests.support.cuda_driver import ILLEGAL_ADDRESS, OUT_OF_MEMORY
from tests.support.cuda_views import capsule_pointer
from tests.support.probe import Handmade

pytestmark = pytest.mark.usefixtures("driver")

DTYPES = (
    arrays.boolean_dtypes()
    | arrays.integer_dtypes(endianness="=")
    | arrays.unsigned_integer_dtypes(endianness="=")
    | arrays.floating_dtypes(endianness="=")
    | arrays.complex_number_dtypes(endianness="=")
    | arrays.array_dtypes(arrays.integer_dtypes(), allow_subarrays=True)
)


@given(arrays.arrays(DTYPES, arrays.array_shapes(min_dims=0, min_side=0)))
def test_any_view_comes_back_as_it_went(host):
    for view in host, host.T, np.flip(host), np.broadcast_to(host, (2, *host.shape)):
        array = cuda.to_device(view)
        assert (array.shape, array.dtype, array.device) == (view.shape, view.dtype, 0)
        assert array.numpy().tobytes() == view.tobytes()


def test_empty_allocates_its_size_on_its_device_and_frees_it_there(driver):
    with driver.recording() as calls:
        array = cuda.empty((3, 5), ml_dtypes.bfloat16, device=1)
        assert repr(array) == "DeviceArray(shape=(3, 5), dtype=bfloat16, device=1)"
        del array
    assert calls.only("cuMemAlloc").size == 30
    assert calls.only("cuMemAlloc").context == cuda_api.primary_context(1)
    assert calls.only("cuMemFree").context == cuda_api.primary_context(1)


def test_empty_takes_the_scalar_types_that_numpy_has():
    dtypes = [cuda.empty(3, ty).dtype for ty in (f16, i8, u64, bool_)]
    assert dtypes == [np.float16, np.int8, np.uint64, np.bool_]


def test_copies_are_ordered_against_every_stream(driver):
    with driver.recording() as calls:
        (array := cuda.to_device(np.ones(3))).numpy()
    del array
    order = [name for name in calls.names if "Memcpy" in name or "Synchronize" in name]
    assert order == ["cuMemcpyHtoD", "cuStreamSynchronize", "cuCtxSynchronize", "cuMemcpyDtoH"]


def test_a_free_first_waits_for_the_default_stream(driver):
    array = cuda.empty(3, np.int8)
    with driver.recording() as calls:
        del array
    assert calls.only("cuStreamSynchronize").stream == 0
    assert calls.names.index("cuStreamSynchronize") < calls.names.index("cuMemFree")


def test_a_free_is_put_off_while_the_default_stream_is_unusable(driver):
    gc.collect()
    before = driver.allocations()
    with cuda_api.Graph(cuda_api.BLOCKING):
        cuda.empty(3, np.int8)
        assert driver.allocations() == before + 1
    with driver.recording() as calls:
        array = cuda.empty(3, np.int8)
    assert calls.names.index("cuMemFree") < calls.names.index("cuMemAlloc")
    del array
    assert driver.allocations() == before


def test_synchronize_waits_for_each_device_in_use_and_reports_a_fault(driver):
    contexts = [cuda_api.primary_context(device) for device in (0, 1)]
    with driver.recording() as calls:
        cuda.synchronize(device=1)
        cuda.synchronize(device=0)
        cuda.synchronize()
    waits = [call.context for call in calls if call.name == "cuCtxSynchronize"]
    assert waits == contexts[::-1] + contexts
    driver.fail_once("cuCtxSynchronize", ILLEGAL_ADDRESS)
    with pytest.raises(DeviceError, match=r"ILLEGAL_ADDRESS.*launched earlier has faulted"):
        cuda.synchronize()


def test_a_status_that_the_driver_cannot_name_is_given_as_a_number(driver):
    driver.fail_once("cuCtxSynchronize", 4242)
    with pytest.raises(DeviceError, match=r"^cuCtxSynchronize failed with status 4242$"):
        cuda.synchronize(device=0)


@pytest.mark.parametrize("function", ["cuMemAlloc_v2", "cuMemcpyHtoD_v2", "cuStreamSynchronize"])
def test_a_failed_copy_leaks_neither_memory_nor_the_context(driver, function):
    gc.collect()
    before = driver.allocations()
    driver.fail_once(function, OUT_OF_MEMORY)
    with pytest.raises(DeviceError, match="OUT_OF_MEMORY"):
        cuda.to_device(np.ones(3))
    assert (driver.allocations(), cuda_api.current_context()) == (before, 0)


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda: cuda.empty(-1, np.float32), ValueError, "negative"),
        (lambda: cuda.empty(2.5, np.float32), TypeError, "float"),
        (lambda: cuda.empty((2**40, 2**40), np.float32), ValueError, "too"),
        (lambda: cuda.empty(2**40, np.float32), DeviceError, "OUT_OF_MEMORY"),
        (lambda: cuda.empty(3, object), TypeError, "empty: .*object"),
        (lambda: cuda.empty(3, bf16), TypeError, "NumPy has no bf16; .*ml_dtypes"),
        (lambda: cuda.empty(3, usize), TypeError, "NumPy has no usize"),
        (lambda: cuda.empty(3, (np.float32, 3)), TypeError, "shape"),
        (lambda: cuda.empty(3, np.float32, device=2), DeviceError, "no CUDA device 2: .* sees 2"),
        (lambda: cuda.empty(3, np.float32, device=-1), ValueError, "device"),
        (lambda: cuda.empty(3, np.float32, device="cuda"), TypeError, "device"),
        (lambda: cuda.to_device(np.ones(3, "M8[s]")), TypeError, "to_device: .*datetime64"),
        (lambda: cuda.to_device(np.zeros(3, "f4,O")), TypeError, "to_device: .*'O'"),
        (lambda: cuda.to_device(np.ones(3, ">f4")), TypeError, "byte order"),
        (lambda: cuda.to_device(np.ma.ones(3)), TypeError, "masked"),
        (lambda: np.asarray(cuda.empty(3, np.float32)), TypeError, r"cuda:0.*\.numpy\(\)"),
    ],
)
def test_refusals(make, error, message):
    with pytest.raises(error, match=message):
        make()


set_name = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_SetName", ctypes.pythonapi)
)


def read(layout, address):
    return struct.unpack(layout, ctypes.string_at(address, struct.calcsize(layout)))


# The offsets of the tensor and of the deleter are those of dlpack.h.
@pytest.mark.parametrize(
    ("max_version", "name", "used", "tensor_at", "deleter_at"),
    [
        (None, b"dltensor", b"used_dltensor", 0, 56),
        ((0, 8), b"dltensor", b"used_dltensor", 0, 56),
        ((2, 0), b"dltensor_versioned", b"used_dltensor_versioned", 32, 16),
    ],
)
def test_an_export_describes_the_memory_and_keeps_it_until_its_deleter_runs(
    driver, max_version, name, used, tensor_at, deleter_at
):
    host = np.arange(6).astype(ml_dtypes.bfloat16).reshape(2, 3)
    capsule = cuda.to_device(host, device=1).__dlpack__(max_version=max_version)
    managed = capsule_pointer(capsule, name)
    set_name(capsule, used)
    with driver.recording() as calls:
        del capsule
    assert calls == []

    data, *fields, shape, strides, offset = read("QiiiBBHQQQ", managed + tensor_at)
    assert (fields, offset) == ([2, 1, 2, 4, 16, 1], 0)
    assert (read("2q", shape), read("2q", strides)) == ((2, 3), (3, 1))
    assert ctypes.string_at(data, 12) == host.tobytes()
    if tensor_at:
        assert read("IQ", managed)[0] == 1
        assert read("Q", managed + 24) == (0,)

    deleter = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(*read("Q", managed + deleter_at))
    with driver.recording() as calls:
        deleter(managed)
    assert calls.names.count("cuMemFree") == 1


def with_the_gil(deleter, managed):
    ctypes.PYFUNCTYPE(None, ctypes.c_void_p)(deleter)(managed)


def without_the_gil(deleter, managed):
    ctypes.CFUNCTYPE(None, ctypes.c_void_p)(deleter)(managed)


def inside_a_launch(deleter, managed):
    """PyO3 then believes that the thread has the GIL."""

    class Deleting:
        def __index__(self):
            without_the_gil(deleter, managed)
            return 0

    Handmade("a: scalar i32").launch(0, 1, Deleting())


def on_a_foreign_thread(deleter, managed):
    libc, thread = ctypes.CDLL(None), ctypes.c_void_p()
    arguments = map(ctypes.c_void_p, (None, deleter, managed))
    assert libc.pthread_create(ctypes.byref(thread), *arguments) == 0
    assert libc.pthread_join(thread, None) == 0


@pytest.mark.parametrize(
    "call", [with_the_gil, without_the_gil, inside_a_launch, on_a_foreign_thread]
)
def test_a_consumers_deleter_frees_without_the_gil_however_it_is_called(driver, call):
    capsule = cuda.empty(3, np.int8).__dlpack__()
    managed = capsule_pointer(capsule, b"dltensor")
    set_name(capsule, b"used_dltensor")
    with driver.recording() as calls:
        call(*read("Q", managed + 56), managed)
    assert not calls.only("cuMemFree").has_gil


@pytest.mark.parametrize("max_version", [None, (1, 0)])
def test_an_export_that_no_one_takes_is_freed(driver, max_version):
    with driver.recording() as calls:
        cuda.empty(3, np.int8).__dlpack__(max_version=max_version)
    assert calls.names.count("cuMemFree") == 1


def test_a_consumers_stream_waits_for_the_default_stream_and_the_host_does_not(driver):
    array = cuda.empty(3, np.int8)
    with driver.recording() as calls:
        for stream in None, -1, 1:
            array.__dlpack__(stream=stream)
    assert calls == []
    with driver.recording() as calls:
        array.__dlpack__(stream=0x1234)
    record, wait = calls.only("cuEventRecord"), calls.only("cuStreamWaitEvent")
    assert (record.stream, wait.stream) == (0, 0x1234)
    assert record.event == wait.event == calls.only("cuEventDestroy").event
    assert not any("Synchronize" in name for name in calls.names)


def test_exporting_allocating_and_freeing_leave_a_capture_intact():
    with cuda_api.Graph() as graph:
        cuda.empty(3, np.int8).__dlpack__(stream=graph.stream)
    graph.replay()
    with pytest.raises(AssertionError, match="901"), cuda_api.Graph(), cuda_api.on_device():
        cuda_api.library().cuMemAlloc_v2(ctypes.byref(cuda_api.Handle()), ctypes.c_size_t(8))


@pytest.mark.parametrize(
    ("dtype", "options", "error"),
    [
        (np.int8, {"copy": True}, BufferError),
        (np.int8, {"dl_device": (1, 0)}, BufferError),
        (np.int8, {"stream": -2}, ValueError),
        (ml_dtypes.float6_e2m3fn, {}, BufferError),
    ],
)
def test_an_export_that_cannot_be_made_is_refused(dtype, options, error):
    with pytest.raises(error):
        cuda.empty(3, dtype).__dlpack__(**options)
