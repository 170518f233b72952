"""The frame of the kernel suite: a registry of its kernels, and the way that they are launched.

The tests in tests/kernels run on the CPU, or on a GPU with CUBECL_TEST_DEVICE=cuda. The compilers
of the other dialects get the same kernels from `entries()`.
"""

import functools
import importlib
import itertools
import os
from pathlib import Path
from typing import NamedTuple

import ml_dtypes
import numpy as np
from numpy.lib.stride_tricks import as_strided

from cubecl import bf16, bool_, cuda, e4m3, e5m2, f64
from cubecl._runtime.kernel import Kernel
from cubecl.types._nesting import Group, Nester
from cubecl.types._parameters import BufferParameter
from cubecl.types._structs import is_struct
from tests.support.cuda_views import DeviceView

DEVICE = os.environ.get("CUBECL_TEST_DEVICE", "cpu")
assert DEVICE in ("cpu", "cuda"), f"CUBECL_TEST_DEVICE is cpu or cuda, not {DEVICE!r}"

_LACKED_BY = {f64: {"metal"}, e4m3: {"hip", "metal"}, e5m2: {"hip", "metal"}}
_DTYPES = {
    bool_: np.bool_,
    bf16: ml_dtypes.bfloat16,
    e4m3: ml_dtypes.float8_e4m3fn,
    e5m2: ml_dtypes.float8_e5m2,
}


def dtype(ty):
    """NumPy's type for one of the language's."""
    return np.dtype(_DTYPES.get(ty) or f"{ty.name[0]}{ty.size}")


def edge_values(ty):
    """Values of a type at which arithmetic and conversions tend to go wrong."""
    if ty is bool_:
        return np.array([False, True])
    if ty.is_integer:
        bits, top = ty.size_bits, 1 << ty.size_bits - 1
        values = [0, 1, 2, 3, 7, 100, bits - 1, bits, top - 1, top, top + 1, -1, -2, -7, 16777219]
        return np.array([value % 2**64 for value in values], np.uint64).astype(dtype(ty))
    info = ml_dtypes.finfo(dtype(ty))
    values = [0, 0.1, 0.5, 1, 2.5, 3, 5, 255.5, 2**31, 2**63, 2**64, np.inf]
    values += map(float, (info.smallest_subnormal, info.smallest_normal, info.max))
    with np.errstate(all="ignore"):
        return np.array([*values, *(-float(v) for v in values), np.nan], float).astype(dtype(ty))


class Entry(NamedTuple):
    """A kernel with nothing left to bind: `kernel.emit(dialect, cube_dim)` gives its text."""

    name: str
    kernel: Kernel
    cube_dim: int | tuple[int, ...]
    # The dialects in which that raises a `CompileError`.
    refused_by: frozenset[str]


_entries = []
_registered = set()


def register(cube_dim, *, refused_by=(), **choices):
    """Enter a kernel, once for each combination of the choices for its bindings.

    A dialect that lacks a chosen type need not be listed in `refused_by`.
    """

    def enter(kernel):
        module = kernel.__module__.rpartition(".test_")[2]
        _registered.add(kernel.__wrapped__)
        for values in itertools.product(*choices.values()):
            shown = [value for value in values if not isinstance(value, tuple)]
            name = "-".join(map(str, (f"{module}.{kernel.__name__}", *shown)))
            bound = kernel.specialize(**dict(zip(choices, values, strict=True)))
            lacking = frozenset(refused_by).union(*(_LACKED_BY.get(v, ()) for v in values))
            _entries.append(Entry(name, bound, cube_dim, lacking))
        return kernel

    return enter


def entries():
    """Every kernel of the suite."""
    for path in sorted(Path(__file__).parents[1].glob("kernels/test_*.py")):
        importlib.import_module(f"tests.kernels.{path.stem}")
    return list(_entries)


@functools.cache
def _with_address_type(kernel, address_type):
    return Kernel(kernel._definition, address_type, kernel._bindings) if address_type else kernel


def launch(kernel, cube_count, cube_dim, *args, checked=True, address_type=None, **named):
    """Launch a registered kernel on the device under test. Results arrive in the NumPy arrays."""
    assert kernel.__wrapped__ in _registered, f"{kernel.__name__} needs @register"
    kernel = _with_address_type(kernel, address_type)
    run = kernel.launch if checked else kernel.launch_unchecked
    if DEVICE == "cpu":
        run(cube_count, cube_dim, *args, **named)
        return
    arrays, copies = {}, {}

    def on_device(annotation, value):
        """The argument, with a copy in place of each array that is a buffer."""
        entry = Nester("", kernel._bindings).entry(annotation, "", value)
        return replace_arrays(entry, value)

    def replace_arrays(entry, value):
        if isinstance(entry, Group) and (entry.type is tuple or is_struct(entry.type)):
            parts = [getattr(value, name) for name in entry.names] if entry.names else value
            return entry.instance([*map(replace_arrays, entry.parts, parts)])
        if not isinstance(entry, BufferParameter) or not isinstance(value, np.ndarray):
            return value
        if id(value) not in arrays:
            copy = cuda.to_device if value.flags.c_contiguous else DeviceView
            arrays[id(value)], copies[id(value)] = value, copy(value)
        return copies[id(value)]

    declared = {it.name: it.annotation for it in kernel._variants.parameters.free}
    named = {name: on_device(declared[name], value) for name, value in named.items()}
    run(cube_count, cube_dim, *map(on_device, declared.values(), args), stream=0, **named)
    cuda.synchronize()
    for key, array in arrays.items():
        if array.flags.writeable and array.size:
            _span(array)[:] = _span(copies[key].numpy())


def _span(array):
    """The memory from an array's first element to its last, gaps included."""
    reach = sum((n - 1) * stride for n, stride in zip(array.shape, array.strides, strict=True))
    raw = array.view(f"V{array.itemsize}")
    return as_strided(raw, (reach // array.itemsize + 1,), (array.itemsize,))


def assert_same(actual, expected, label=""):
    """The same values, with zeros of the same sign. Any NaN equals any other."""
    expected = np.broadcast_to(np.asarray(expected).astype(actual.dtype), actual.shape)
    if actual.dtype.kind in "biu":
        np.testing.assert_array_equal(actual, expected, err_msg=label)
        return
    with np.errstate(invalid="ignore"):
        actual, expected = actual.astype(np.float64), expected.astype(np.float64)
    np.testing.assert_array_equal(actual, expected, err_msg=label)
    signs = [np.signbit(side) & (side == 0) for side in (actual, expected)]
    np.testing.assert_array_equal(*signs, err_msg=f"{label}: the sign of zero")
