"""NumPy's functions and types in kernels. Each helper here is a NumPy program too."""

import ml_dtypes
import numpy as np

from cubecl import (
    ABSOLUTE_POS,
    UNIT_POS,
    Array,
    bitcast,
    complex64,
    cube,
    f32,
    f64,
    i32,
    local_array,
    shared_array,
)
from tests.support.suite import assert_same, register

SHARED = """
    add subtract multiply divide floor_divide mod fmod minimum maximum fmin fmax equal not_equal
    less less_equal greater greater_equal logical_and logical_or logical_xor isclose
"""
UNARY = "abs negative positive square sign conj real imag logical_not"
OF_FLOATS = """
    sqrt cbrt exp exp2 expm1 log log2 log10 log1p sin cos tan arcsin arccos arctan sinh cosh tanh
    arcsinh arccosh arctanh floor ceil trunc rint round fabs isnan isinf isfinite degrees radians
    rad2deg deg2rad
"""


def named(names):
    return tuple(getattr(np, name) for name in names.split())


BINARY_OF_ALL, UNARY_OF_ALL, UNARY_OF_FLOATS = map(named, (SHARED, UNARY, OF_FLOATS))
BINARY_OF_FLOATS = named("arctan2 hypot copysign power float_power nextafter")
BINARY_OF_INTEGERS = named("bitwise_and bitwise_or bitwise_xor left_shift right_shift")


@cube
def of_all(a, b):
    choices = [np.where(a < b, a, b), np.clip(a, -1, 2), np.clip(a, None, b), np.clip(a, b, None)]
    results = [*(f(a, b) for f in BINARY_OF_ALL), *(f(a) for f in UNARY_OF_ALL)]
    return [*results, *choices, *np.divmod(a, b)]


@cube
def of_floats(a, b):
    parts = [*np.frexp(a), *np.modf(a), np.ldexp(a, 3)]
    return [*(f(a) for f in UNARY_OF_FLOATS), *(f(a, b) for f in BINARY_OF_FLOATS), *parts]


@cube
def everything(a, b, m, n):
    bits = [*(f(m, n) for f in BINARY_OF_INTEGERS), np.invert(m), np.bitwise_count(m)]
    return [*of_all(a, b), *of_floats(a, b), *of_all(m, n), *bits]


@register(1)
@cube
def ufuncs(x: Array[f32], y: Array[f32], m: Array[i32], n: Array[i32], out: Array[f32]):
    i = ABSOLUTE_POS
    for row, result in enumerate(everything(x[i], y[i], m[i], n[i])):
        out[row * len(x) + i] = np.float32(result)


def test_functions_give_what_numpy_does(launch, monkeypatch):
    x, y = np.float32([[0.5, -2.5, 3, np.nan, 0, 1.25], [2, 0.75, 3, 1, -1, np.nan]])
    m, n = np.int32([[7, -7, 0, 12, -1, 5], [2, 3, 4, 12, 1, 0]])
    with monkeypatch.context() as plain:
        for helper in (of_all, of_floats):
            plain.setitem(globals(), helper.__name__, helper.__wrapped__)
        expected = np.array(everything.__wrapped__(x, y, m, n), np.float32)
    out = np.zeros_like(expected)
    launch(ufuncs, 6, 1, x, y, m, n, out)
    np.testing.assert_allclose(out, expected, rtol=1e-6)


@cube
def of_complex(z, w):
    parts = [np.abs(z), np.angle(z), np.real(z), np.imag(z), np.isnan(z), np.equal(z, w)]
    results = [np.exp(z), np.sqrt(z), np.log(z), np.conj(z), np.square(z), np.negative(z)]
    both = [np.add(z, w), np.multiply(z, 2), np.divide(z, w), np.where(z.real > 0, z, w)]
    return [*(np.float32(part) for part in parts), *results, *both]


@register(1)
@cube
def complex_ufuncs(a: f32, b: f32, out: Array[f32]):
    for n, result in enumerate(of_complex(complex(a, b), np.complex64(b))):
        z = complex64(result)
        out[2 * n], out[2 * n + 1] = z.real, z.imag


def test_functions_of_complex_numbers(launch):
    out = np.zeros(16, np.complex64)
    launch(complex_ufuncs, 1, 1, -1.5, 0.5, out.view(np.float32))
    expected = of_complex.__wrapped__(np.complex64(-1.5 + 0.5j), np.complex64(0.5))
    np.testing.assert_allclose(out, expected, rtol=1e-6)


@cube
def third(v: np.float64) -> np.float64:
    return v / 3


@register(1, refused_by={"metal"})
@cube
def types(x: Array[f32], out: Array[f64]):
    tile, own = shared_array(np.float16, 1), local_array(ty=np.dtype("u1"), shape=1)
    tile[UNIT_POS], own[0] = np.float16(x[0]), np.uint8(np.int32(x[1]))
    tenth: np.float64 = 0.1
    out[0], out[1], out[2] = tile[0], own[0], bitcast(x[0], np.uint32)
    out[3], out[4], out[5] = tenth, third(x[1]), ml_dtypes.bfloat16(x[0])


def test_types(launch):
    x, out = np.float32([0.1, 301]), np.zeros(6)
    launch(types, 1, 1, x, out)
    bits, narrow = x.view(np.uint32)[0], float(ml_dtypes.bfloat16(x[0]))
    assert_same(out, [float(np.float16(x[0])), 45, bits, 0.1, 301 / 3, narrow])
