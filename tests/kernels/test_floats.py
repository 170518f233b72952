"""Floats: IEEE arithmetic in every width, run and folded, math functions, and literals."""

import math
from typing import TypeVar

import ml_dtypes
import numpy as np
import pytest

import cubecl.math
from cubecl import ABSOLUTE_POS, Array, bf16, bitcast, cube, f16, f32, f64, i8, i32, i64, u8, u32
from cubecl._compiler.ir import ops
from tests.support.suite import assert_same, dtype, edge_values, register

T = TypeVar("T")
FLOATS = [f16, bf16, f32, f64]


# Being made of operators alone, this is a NumPy program too.
@cube
def operators(a, b):
    return {
        "+": a + b,
        "-": a - b,
        "*": a * b,
        "/": a / b,
        "//": a // b,
        "%": a % b,
        "neg": -a,
        "abs": abs(a),
        "**2": a**2,
        "+0": a + 0,
        "*0": a * 0,
        "0-": 0 - a,
        "<": a < b,
        "<=": a <= b,
        ">": a > b,
        ">=": a >= b,
        "==": a == b,
        "!=": a != b,
        "self-": a - a,
        "self==": a == a,
    }


@cube
def results(a, b):
    return [*operators(a, b).values(), not a < b, bool(a), min(a, b), max(a, b)]


RESULTS = 24


def check_results(out, a, b):
    wide = np.promote_types(a.dtype, np.float32)
    a, b = a.astype(wide), b.astype(wide)
    expected = operators.__wrapped__(a, b) | {"not <": ~(a < b), "bool": a != 0}
    for actual, (name, values) in zip(out.T[:-2], expected.items(), strict=True):
        assert_same(actual, values, name)
    # Which zero is the lesser is left open.
    np.testing.assert_array_equal(out.T[-2:].astype(wide), [np.minimum(a, b), np.maximum(a, b)])


@register(64, T=FLOATS)
@cube
def run(a: Array[T], b: Array[T], out: Array[T]):
    for n, result in enumerate(results(a[ABSOLUTE_POS], b[ABSOLUTE_POS])):
        out[ABSOLUTE_POS * RESULTS + n] = T(result)


@pytest.mark.parametrize("ty", FLOATS, ids=str)
def test_operators_follow_numpy(launch, ty):
    a, b = (grid.ravel() for grid in np.meshgrid(edge_values(ty), edge_values(ty)))
    out = np.zeros((len(a), RESULTS), dtype(ty))
    launch(run, len(a) // 64 + 1, 64, a, b, out)
    check_results(out, a, b)


def constant_pairs(ty):
    info, inf = ml_dtypes.finfo(dtype(ty)), math.inf
    pairs = [(-5, 3), (0.1, 3), (-0.0, 0), (1, -0.0), (inf, inf), (math.nan, 1), (1, math.nan)]
    pairs += [(float(info.max), float(info.max)), (float(info.smallest_subnormal), -2)]
    return np.array(pairs).astype(dtype(ty))


@register(1, T=FLOATS)
@cube
def fold(out: Array[T]):
    for row, (a, b) in enumerate(constant_pairs(T).astype(float)):
        for n, result in enumerate(results(T(a), T(b))):
            out[row * RESULTS + n] = T(result)


@pytest.mark.parametrize("ty", FLOATS, ids=str)
def test_folded_operators_follow_numpy(launch, ty):
    a, b = constant_pairs(ty).T
    out = np.zeros((len(a), RESULTS), dtype(ty))
    launch(fold, 1, 1, out, checked=False)
    check_results(out, a, b)


@register(1)
@cube
def literal_arithmetic(x: Array[f32], out: Array[f32]):
    results = [-5.0 % 3.0, f32(-5.0) % 3.0, x[0] % x[1], bitcast(u32(0xFF800000), f32)]
    results += [1.0 / 0, -1 / 0.0, 0.0 / 0, 1.0 % 0, -1.0 // 0, 7.5 // -2]
    results += [min(1.0, math.nan), max(1.0, math.nan), min(math.nan, 1.0), max([2, math.nan, 3])]
    for n, result in enumerate(results):
        out[n] = result


def test_literals_compute_as_run_time_values_do(any_launch):
    out, inf, nan = np.zeros(14, np.float32), math.inf, math.nan
    any_launch(literal_arithmetic, 1, 1, np.array([-5, 3], np.float32), out)
    assert_same(out, [1, 1, 1, -inf, inf, -inf, nan, nan, -inf, -4, nan, nan, nan, nan])


@register(1, refused_by=["metal"])
@cube
def literal_types(out: Array[f64], x: f64, y: f32, h: f16, n: i32, big: i64, byte: u8):
    results = [f64(math.pi), math.pi, x * 0.1, y * 0.1, h * 0.1, y + x, h + y, n + y, n + h]
    results += [n * 0.1, byte + h, big + x, big + y, n / y, f32(n) / 2, 0.1 if n > 0 else 0.2]
    results += [float(n), float(x), int(y), math.sqrt(n), round(y - 0.5), y * (0.1 if n else 2)]
    results += [min(0.1, 0.2, x), sum([0.1, 0.2, x - 3])]
    for i, result in enumerate(results):
        out[i] = result


def test_literals_and_mixed_operands_keep_their_precision(launch):
    out, n, big = np.zeros(24), 2**24 + 1, 2**40 + 1
    launch(literal_types, 1, 1, out, 3.0, 3.0, 3.0, n, big, 255)
    assert out[:2].view(np.uint64).tolist() == [0x400921FB54442D18] * 2
    single, half = np.float32, np.float16
    assert out[2:].tolist() == [
        *(3 * 0.1, single(3) * single(0.1), half(3) * half(0.1), 6, 6),
        *(single(n) + single(3), single(n) + single(3), n * 0.1, 258),
        *(big + 3, 2**40, single(n) / single(3), 2**23, 0.1),
        *(n, 3, 3, math.sqrt(n), 2, single(3) * single(0.1)),
        *(0.1, 0.1 + 0.2),
    ]


@register(1, T=[f16, f64, i8, i64])
@cube
def accumulate(x: Array[T], out: Array[f32]):
    total, scaled, largest = 0, 0.0, -1
    for i in range(len(x)):
        total += x[i]
        scaled = scaled + x[i]
        if x[i] > largest:
            largest = x[i]
    out[0], out[1], out[2] = f32(total % 1000), f32(scaled % 1000), f32(largest % 1000)


@pytest.mark.parametrize(
    ("ty", "values", "integer_total", "float_total"),
    [
        (f16, [2048, 1], np.float32, np.float32),
        (f64, [2**40, 1], np.float64, np.float64),
        (i8, [127, 127], np.int32, np.float32),
        (i64, [2**40, 1], np.int64, np.float32),
    ],
    ids=["f16", "f64", "i8", "i64"],
)
def test_a_local_that_starts_as_a_literal_takes_the_type_assigned_to_it(
    launch, ty, values, integer_total, float_total
):
    out = np.zeros(3, np.float32)
    launch(accumulate, 1, 1, np.array(values, dtype(ty)), out)
    totals = [np.array(values, total).sum() for total in (integer_total, float_total)]
    assert_same(out, np.array([*totals, values[0]], np.float64) % 1000)


NUMPY_NAMES = {"pow": "power"} | {
    f"a{name}": f"arc{name}" for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh", "tan2")
}
OTHER_REFERENCES = {
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "erf": np.vectorize(math.erf),
    "erfc": np.vectorize(math.erfc),
    "fma": lambda a, b, c: a.astype(np.longdouble) * b + c,
}
ARITIES = {"atan2": 2, "copysign": 2, "fmod": 2, "hypot": 2, "pow": 2, "fma": 3}
# Those that are operations of the IR. test_bits.py and test_math.py have the others.
FUNCTIONS = sorted([*ops.FUNCTIONS, "fabs", "pow"])
EXACT = ["ceil", "copysign", "fabs", "floor", "fmod", "isfinite", "isinf", "isnan", "rint", "trunc"]


@register(64, T=[f16, f32, f64])
@cube
def apply_functions(x: Array[T], y: Array[T], out: Array[T]):
    operands = x[ABSOLUTE_POS], y[ABSOLUTE_POS], T(0.25)
    for n, name in enumerate(FUNCTIONS):
        # The standard module's function, where it has one.
        function = getattr(math if hasattr(math, name) and n % 2 else cubecl.math, name)
        out[ABSOLUTE_POS * len(FUNCTIONS) + n] = T(function(*operands[: ARITIES.get(name, 1)]))


@pytest.mark.parametrize("ty", [f16, f32, f64], ids=str)
def test_math_functions(launch, ty):
    specials = [0.0, -0.0, 0.5, -1.5, 2.5, 1, -1, np.inf, -np.inf, np.nan]
    rng = np.random.default_rng(0)
    x = np.concatenate([np.repeat(specials, 10), rng.normal(0, 2, 156)]).astype(dtype(ty))
    y = np.concatenate([np.tile(specials, 10), rng.normal(0, 2, 156)]).astype(dtype(ty))
    out = np.zeros((256, len(FUNCTIONS)), dtype(ty))
    launch(apply_functions, 4, 64, x, y, out)
    info = np.finfo(out.dtype)
    for actual, name in zip(out.T, FUNCTIONS, strict=True):
        function = OTHER_REFERENCES.get(name) or getattr(np, NUMPY_NAMES.get(name, name))
        operands = (x.astype(np.float64), y.astype(np.float64), 0.25)[: ARITIES.get(name, 1)]
        expected = function(*operands).astype(out.dtype)
        if name in EXACT:
            assert_same(actual, expected, name)
        else:
            np.testing.assert_allclose(actual, expected, 4 * info.eps, info.tiny, err_msg=name)
