"""The functions of `cubecl.math` that are written in the kernel language, against Python's."""

import math
from typing import TypeVar

import ml_dtypes
import numpy as np
import pytest

import cubecl.math
from cubecl import ABSOLUTE_POS, UNIT_POS, Array, Vector, bf16, cube, f16, f32, f64, i32, i64
from tests.support.suite import assert_same, dtype, edge_values, register

T = TypeVar("T")
FLOATS = [f16, bf16, f32, f64]


def numbers(ty, count, seed=0):
    """Of any exponent, subnormal ones too."""
    bits = np.random.default_rng(seed).bytes(count * ty.size)
    return np.frombuffer(bits, dtype(ty))


def each(function, *arrays):
    """What `cubecl.math` gives in Python, in `f64`."""
    columns = (a.tolist() if a.dtype.kind == "i" else a.astype(float).tolist() for a in arrays)
    return np.array(list(map(function, *columns)), float)


def ulps(actual, exact, least=0.0):
    """The greatest error, in last places of the exact results, or of `least` if that is more."""
    rounded = exact.astype(actual.dtype)
    is_finite = np.isfinite(rounded)
    assert_same(actual[~is_finite], rounded[~is_finite])
    size = np.maximum(abs(rounded), np.asarray(least, actual.dtype))
    return (abs(actual - exact) / np.spacing(size))[is_finite].max()


@register(8, T=FLOATS)
@cube
def exact(x: Array[T], y: Array[T], powers: Array[i64], out: Array[T], exponents: Array[i32]):
    i = ABSOLUTE_POS
    a, b = x[i], y[i]
    fraction, exponents[i] = math.frexp(a)
    results = [fraction, math.ldexp(a, powers[i]), *math.modf(a), math.remainder(a, b)]
    results += [math.nextafter(a, b), math.ulp(a), cubecl.math.clamp(a, b, 3)]
    for n, result in enumerate([*results, T(math.isclose(a, b, rel_tol=0.25, abs_tol=0.125))]):
        out[n * len(x) + i] = result


def python_remainder(a, b):
    return math.nan if math.isinf(a) or b == 0 else math.remainder(a, b)


@pytest.mark.parametrize("ty", FLOATS, ids=str)
def test_exact_functions(launch, ty):
    edges = [grid.ravel() for grid in np.meshgrid(edge_values(ty), edge_values(ty))]
    x, y = (np.concatenate([edges[n], numbers(ty, 2048 - len(edges[n]), n)]) for n in (0, 1))
    info = ml_dtypes.finfo(dtype(ty))
    powers = np.random.default_rng(2).integers(2 * info.minexp, 2 * info.maxexp, len(x))
    powers[::50], powers[1::50] = 2**40, -(2**63)
    out, exponents = np.zeros((9, len(x)), x.dtype), np.zeros(len(x), np.int32)
    launch(exact, len(x) // 8, 8, x, y, powers, out, exponents, checked=False)

    a, b = x.astype(float), y.astype(float)
    assert_same(np.stack([out[0].astype(float), exponents]), each(math.frexp, x).T, "frexp")
    assert_same(out[1], np.ldexp(a, np.clip(powers, -5000, 5000)), "ldexp")
    assert_same(out[2:4], each(math.modf, x).T, "modf")
    assert_same(out[4], each(python_remainder, x, y), "remainder")
    assert_same(out[5], np.where(x == y, y, np.nextafter(x, y)), "nextafter")
    last_bit = np.maximum(
        each(math.ulp, x) * 2.0 ** (52 - info.nmant), float(info.smallest_subnormal)
    )
    assert_same(out[6], last_bit, "ulp")
    np.testing.assert_array_equal(out[7].astype(float), np.minimum(np.maximum(a, b), 3))
    is_close = each(lambda a, b: math.isclose(a, b, rel_tol=0.25, abs_tol=0.125), x, y)
    assert_same(out[8], is_close, "isclose")
    # The same functions in Python, where they do not raise.
    assert_same(each(cubecl.math.remainder, x, y), each(python_remainder, x, y))
    assert_same(each(cubecl.math.ldexp, x, powers), np.ldexp(a, np.clip(powers, -5000, 5000)))


@register(8, T=[f32, f64])
@cube
def rounded(x: Array[T], y: Array[T], out: Array[T]):
    i = ABSOLUTE_POS
    a, b = x[i], y[i]
    results = [math.gamma(a), math.lgamma(a), math.degrees(a), math.radians(a), math.log(a, b)]
    for n, result in enumerate([*results, math.hypot(a, b, 3), math.dist((a, 2), (1, b))]):
        out[n * len(x) + i] = result


def exact_gamma(x):
    """`gamma` and `lgamma` of a positive number, by Stirling's series in long doubles."""
    x = x.astype(np.longdouble)
    far, steps = x + 40, x[:, None] + np.arange(40)
    series = [(1, 12), (-1, 360), (1, 1260), (-1, 1680), (1, 1188), (-691, 360360)]
    tail = sum(top / (bottom * far ** (2 * k + 1)) for k, (top, bottom) in enumerate(series))
    root = np.sqrt(8 * np.arctan(np.longdouble(1)))
    return far ** (far - 0.5) * np.exp(-far) * np.exp(tail) * root / steps.prod(axis=1)


@pytest.mark.parametrize("ty", [f32, f64], ids=str)
def test_accuracy(launch, ty):
    random = np.random.default_rng(3)
    parts = [random.uniform(-end, end, 2000) for end in (1, 4, 30, 45, 190)]
    x = np.concatenate(
        [edge_values(ty), np.arange(-5, 25), numbers(ty, 179), *parts], dtype=dtype(ty)
    )
    y, out = random.uniform(0.1, 20, len(x)).astype(x.dtype), np.zeros((7, len(x)), x.dtype)
    launch(rounded, len(x) // 8, 8, x, y, out, checked=False)

    # Python's own functions are a few places off, so they judge only what is special or huge.
    gamma, lgamma = (
        each(f, x).astype(np.longdouble) for f in (cubecl.math.gamma, cubecl.math.lgamma)
    )
    is_plain = (abs(x) < 1000) & (x != np.rint(x))
    a = abs(x[is_plain]).astype(np.longdouble)
    pi, n = 4 * np.arctan(np.longdouble(1)), np.rint(a)
    reflected = -pi / (a * np.sin(pi * (a - n)) * (-1) ** n * exact_gamma(a))
    gamma[is_plain] = np.where(x[is_plain] > 0, exact_gamma(a), reflected)
    lgamma[is_plain] = np.log(abs(gamma[is_plain]))
    assert ulps(out[0], gamma) <= 10
    is_positive = x > 0
    assert ulps(out[1, is_positive], lgamma[is_positive], least=0.01) <= 10
    assert ulps(out[1, ~is_positive], lgamma[~is_positive], least=8) <= 4
    factorials = [math.factorial(n) for n in range(23 if ty is f64 else 14)]
    assert out[0, 37 : 37 + len(factorials)].tolist() == factorials

    a, b = x.astype(np.longdouble), y.astype(np.longdouble)
    assert max(ulps(out[2], np.degrees(a)), ulps(out[3], np.radians(a))) <= 2
    assert ulps(out[4], np.log(a) / np.log(b)) <= 5
    assert ulps(out[5], np.hypot(np.hypot(a, b), 3)) <= 4
    assert ulps(out[6], np.hypot(a - 1, 2 - b)) <= 4


@register(1, refused_by={"metal"})
@cube
def folds(x: Array[f32], v: Array[Vector[f32, 2]], n: i32, out: Array[f64]):
    out[0], out[1] = math.fsum(x), math.fsum((x[0], x[1], x[2]))
    out[2], out[3] = math.prod((n, n, 2), start=3), math.prod(x[1:2])
    out[4], out[5] = cubecl.math.sumprod((n, 2), (x[1], n)), math.dist(v[0], v[1])
    # Untyped floats, which are computed in 64 bits here, and in 32 in the last line.
    out[6], out[7] = math.gamma(n * 0.1), math.nextafter(n, math.inf)
    out[8], out[9] = math.log(n, 10), math.ldexp(1, -n * 100)
    out[10] = math.hypot(-n) + cubecl.math.gamma(5) + cubecl.math.hypot() + math.tau
    fractions, exponents = math.frexp(v[UNIT_POS + 1])
    v[0] = math.ldexp(fractions, exponents + 1)
    x[0] = math.ulp(n)


def test_sequences_vectors_and_untyped_floats(launch):
    x, v, out = np.float32([1e8, 1.5, -1e8]), np.float32([1, 2, 4, 6]), np.zeros(11)
    launch(folds, 1, 1, x, v, 7, out)
    assert out[:6].tolist() == [1.5, 1.5, 294, 1.5, 24.5, 5]
    np.testing.assert_allclose(out[[6, 8]], [math.gamma(7 * 0.1), math.log(7, 10)], rtol=2e-15)
    assert out[[7, 9, 10]].tolist() == [math.nextafter(7, 8), 2.0**-700, 31 + math.tau]
    assert (v.tolist(), x[0]) == ([8, 12, 4, 6], 2.0**-21)


def test_python_follows_ieee_754():
    m = cubecl.math
    assert (m.gamma(-0.0), m.gamma(200), m.lgamma(-2)) == (-math.inf, math.inf, math.inf)
    assert (m.ldexp(1, 10**30), m.log(0, 2), m.log(8, 2)) == (math.inf, -math.inf, 3)
    assert all(map(math.isnan, (m.gamma(-1), m.remainder(1, 0), m.clamp(1, math.nan, 2))))
    assert (m.hypot(2, 3, 6), m.dist((1, 2), (4, 6)), m.fsum([1e30, 1, -1e30])) == (7, 5, 1)
    assert (m.select(0, 1, 2), m.clamp(9, 0, 5), m.prod([2, 3]), m.frexp(8)) == (2, 5, 6, (0.5, 4))
    with pytest.raises(TypeError, match=r"sqrt\(\): too many"):
        m.sqrt(1, 2)
