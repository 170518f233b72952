"""Kernels of arithmetic, casts and positions."""

from typing import TypeVar

import cubecl as cc
from cubecl import (
    ABSOLUTE_POS,
    UNIT_POS,
    Array,
    bf16,
    bitcast,
    bool_,
    cube,
    e4m3,
    e5m2,
    f16,
    f32,
    f64,
    i8,
    i32,
    i64,
    math,
    u8,
    u32,
    u64,
)
from cubecl._compiler.ir import ops

T = TypeVar("T")


@cube
def put(out, row, width, results):
    for column, result in enumerate(results):
        out[row * width + column] = result


@cube
def comparisons(a, b):
    low, high = a < b, a > b
    return [low, a <= b, high, a >= b, a == b, a != b, low ^ high, low == high, not low or high]


@cube
def integers(x: Array[T], y: Array[T], out: Array[T]):
    a, b = x[ABSOLUTE_POS], y[ABSOLUTE_POS]
    general = [a + b, a - b, a * b, a // b, a % b, a**b, a << b, a >> b, a & b, a | b, a ^ b]
    unary = [-a, ~a, abs(a), min(a, b), max(a, b), a if a < b else b + 1]
    literal = [a // 3, a % 7, a % 1, a % 0, a << 3, a >> 3, a << 64, 100 // a, 1 << a]
    proved = [(a & 63) // ((b & 3) + 1), (a & 63) % 5, a >> (b & 7), a - (b - a), (a + b) * b]
    tests = [T(test) for test in comparisons(a, b)]
    put(out, ABSOLUTE_POS, 40, [*general, *unary, *literal, *proved, *tests])


@cube
def floats(x: Array[T], y: Array[T], out: Array[T]):
    a, b = x[ABSOLUTE_POS], y[ABSOLUTE_POS]
    general = [a + b, a - b, a * b, a / b, a // b, a % b, min(a, b), max(a, b), -a, abs(a)]
    signs = [math.copysign(a, b), math.fmod(a, b), T(-0.0)]
    misfolded = [a * 0.0, 0.0 / a, a + 0.0, a - a, a % 1.0, math.rint(T(2.5))]
    tests = [T(test) for test in comparisons(a, b)]
    put(out, ABSOLUTE_POS, 28, [*general, *signs, *misfolded, *tests])


_BINARY = ("atan2", "copysign", "fmod", "hypot", "pow")
_UNARY = sorted({*ops.FUNCTIONS, "fabs"} - {*_BINARY, "fma"})


@cube
def functions(x: Array[T], out: Array[T]):
    v = x[UNIT_POS]
    unary = [T(getattr(math, name)(v)) for name in _UNARY]
    binary = [getattr(math, name)(v, 2.5) for name in _BINARY]
    put(out, UNIT_POS, 40, [*unary, *binary, math.fma(v, v, 1.0), math.exp(T(1))])


@cube
def casts(
    a: Array[f32], b: Array[f64], c: Array[i64], d: Array[u32], whole: Array[i64], real: Array[f64]
):
    values = [source[UNIT_POS] for source in (a, b, c, d)]
    types = (bool_, i8, u8, i32, u32, i64, u64)
    bits = [i64(bitcast(values[3], i32)), i64(i32(u8(values[2]))), i64(i8(values[3] > 2))]
    put(whole, UNIT_POS, 32, [*(i64(ty(v)) for v in values for ty in types), *bits])
    rounded = [f64(ty(v)) for v in [*values, i32(values[2])] for ty in (f16, bf16, f32, f64)]
    put(real, UNIT_POS, 32, [*rounded, f64(values[0] > 1), f64(f16(u8(values[3])))])


@cube
def narrow_floats(x: Array[f32], a: Array[bf16], b: Array[e4m3], c: Array[e5m2]):
    for ty, out in ((bf16, a), (e4m3, b), (e5m2, c)):
        narrow = ty(x[UNIT_POS])
        put(out, UNIT_POS, 3, [narrow, ty(f32(narrow) / 2), -1.5])


_POSITIONS = [
    *(f"{name}_{axis}" for name in ("UNIT_POS", "CUBE_POS", "ABSOLUTE_POS") for axis in "XYZ"),
    *("UNIT_POS", "CUBE_POS", "CUBE_COUNT", "CUBE_COUNT_Y", "PLANE_DIM", "PLANE_POS"),
    "UNIT_POS_PLANE",
]


@cube
def positions(out: Array[i64]):
    """Ours are signed, and `ABSOLUTE_POS` goes row by row."""
    i = ABSOLUTE_POS
    signed = [(i - 9) % 100, (UNIT_POS - 3) // 2, max(i - 5, 0), i32(i - 1 >= 0), len(out) - 9999]
    wrapping = [i32(i * 2**30 < 0), i32(i * 2**30 // 3 % 1000), i32(u32(UNIT_POS) - 3 > 9)]
    put(out, i, 24, [*(getattr(cc, name) for name in _POSITIONS), *signed, *wrapping])


@cube
def bits(x: Array[T], y: Array[T], out: Array[T]):
    a, b = x[ABSOLUTE_POS], y[ABSOLUTE_POS]
    counts = [math.count_ones(a), math.leading_zeros(a), math.trailing_zeros(a), a.bit_length()]
    results = [math.reverse_bits(a), math.mul_hi(a, b), math.mul_hi(3, a), math.clamp(a, b, 100)]
    results += [math.saturating_add(a, b), math.saturating_sub(a, b)]
    results += [math.div_trunc(a, b), math.rem_trunc(a, b)]
    put(out, ABSOLUTE_POS, 12, [*(T(count) for count in counts), *results])


@cube
def float_parts(x: Array[T], y: Array[T], out: Array[T]):
    a, b = x[ABSOLUTE_POS], y[ABSOLUTE_POS]
    (fraction, exponent), total = math.frexp(a), T(math.fsum((a, b, -a)))
    results = [fraction, T(exponent), math.ldexp(a, i32(b)), *math.modf(a), math.remainder(a, b)]
    put(out, ABSOLUTE_POS, 9, [*results, math.nextafter(a, b), math.ulp(a), total])


@cube
def gammas(x: Array[T], y: Array[T], out: Array[T]):
    a, b = x[ABSOLUTE_POS], y[ABSOLUTE_POS]
    put(out, ABSOLUTE_POS, 3, [math.gamma(a), math.lgamma(a), math.hypot(a, b, 1)])


@cube
def random_numbers(seed: u64, whole: Array[i64], fractions: Array[f64]):
    rng = cc.random.Philox(seed, ABSOLUTE_POS)
    for trip in range(ABSOLUTE_POS * 3, ABSOLUTE_POS * 3 + 3):
        put(whole, trip, 3, [rng.bits(), rng.below(trip), rng.below(3 << 40)])
        put(fractions, trip, 4, [rng.uniform(), rng.uniform(f64), rng.normal(), rng.normal(f64)])
