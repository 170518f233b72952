"""Runs the C++ helpers of emitted kernels over NumPy arrays."""

import ctypes
from typing import NamedTuple

import numpy as np

from cubecl._backends.cpp.helpers import helper_text
from cubecl._backends.cpu import toolchain

INTEGERS = [np.int8, np.int16, np.int32, np.int64, np.uint8, np.uint16, np.uint32, np.uint64]

SPELLINGS = {
    "float16": "f16",
    "bfloat16": "bf16",
    "float8_e4m3fn": "e4m3",
    "float8_e5m2": "e5m2",
    "float32": "float",
    "float64": "double",
}


def spell(dtype):
    name = np.dtype(dtype).name
    return SPELLINGS.get(name, name)


class Call(NamedTuple):
    """A call of a helper, such as `floor_div(a, b)`, on operands named a, b and c."""

    text: str
    operands: tuple
    result: type

    def __str__(self):
        return f"{self.text}-{spell(self.operands[0])}"

    @property
    def helper(self):
        return self.text.partition("(")[0].partition("<")[0]

    def loop(self, name, guard="true"):
        """One line of C++: a function that makes the call for each element that passes `guard`."""
        operands = list(zip("abc", map(spell, self.operands), strict=False))
        pointers = "".join(f"const {ty}* __restrict {a}s, " for a, ty in operands)
        loads = "".join(f"{ty} {a} = {a}s[i]; " for a, ty in operands)
        return (
            f'extern "C" void {name}({pointers}{spell(self.result)}* __restrict out, int64 n) {{ '
            f"for (int64 i = 0; i < n; ++i) {{ {loads}"
            f"if ({guard}) out[i] = cubecl::{self.text}; }} }}\n"
        )


class Library:
    """Calls, compiled together by the compiler that kernels would get."""

    def __init__(self, calls, dialect="cpu"):
        self.names = {call: f"loop_{index}" for index, call in enumerate(calls)}
        source = helper_text({call.helper for call in self.names}, dialect)
        source += "".join(call.loop(name) for call, name in self.names.items())
        self.library = toolchain.load_library(source, ctypes.CDLL)

    def __call__(self, call, *operands):
        arrays = [
            np.ascontiguousarray(operand, dtype)
            for operand, dtype in zip(operands, call.operands, strict=True)
        ]
        out = np.empty(arrays[0].size, call.result)
        pointers = [ctypes.c_void_p(array.ctypes.data) for array in (*arrays, out)]
        self.library[self.names[call]](*pointers, ctypes.c_int64(out.size))
        return out


def pairs(first, second):
    """Every pairing of two arrays' values."""
    return np.repeat(first, len(second)), np.tile(second, len(first))


def edge_integers(dtype):
    """Small values, those around every power of two, and the limits."""
    limits = np.iinfo(dtype)
    sizes = {*range(12), 100, *(2**k + d for k in range(65) for d in (-1, 0, 1))}
    values = {sign * size for size in sizes for sign in (1, -1)}
    return np.array(sorted(v for v in values if limits.min <= v <= limits.max), dtype)


def edge_floats(dtype):
    limits = np.finfo(dtype)
    sizes = [0, limits.smallest_subnormal, limits.tiny, 1e-10, 0.1, 0.5, 1, 1.5, 2, 2.5, 3, 5, 7.25]
    sizes += [100, 2**24, 1e20, limits.max, np.inf, np.nan]
    return np.array([*sizes, *(-float(size) for size in sizes)], dtype)


def assert_same(actual, expected):
    """Equal bit for bit, but that any NaN matches any other."""
    assert actual.dtype == expected.dtype
    bits = f"u{actual.itemsize}"
    if actual.tobytes() == expected.tobytes():
        return
    with np.errstate(invalid="ignore"):
        numbers = (actual == actual) | (expected == expected)
    actual, expected = actual.view(bits)[numbers], expected.view(bits)[numbers]
    np.testing.assert_array_equal(actual, expected)


def ulp_errors(actual, exact):
    """Errors against a wider type. An infinity, NaN or sign that differs is an infinite error."""
    limits = np.finfo(actual.dtype)
    with np.errstate(all="ignore"):
        rounded = exact.astype(actual.dtype)
        special = ~np.isfinite(rounded) | (exact == 0)
        exponent = np.maximum(np.frexp(exact)[1] - 1, limits.minexp) - limits.nmant
        errors = np.ldexp(np.abs(actual - np.where(special, 0, exact)), -exponent)
        errors = np.where(special, np.where(actual == rounded, 0, np.inf), errors)
        errors[np.isnan(actual) | (np.signbit(actual) != np.signbit(rounded))] = np.inf
        errors[np.isnan(actual) & np.isnan(rounded)] = 0
    return errors


def assert_within_ulp(x, actual, exact, bound):
    errors = ulp_errors(actual, exact)
    worst = np.argmax(errors)
    assert errors[worst] <= bound, f"{errors[worst]:.2f} ulp at {x[worst]!r}"
