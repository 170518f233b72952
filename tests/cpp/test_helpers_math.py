import numpy as np
import pytest

from tests.support.helpers import Call, Library, assert_same, assert_within_ulp, edge_floats, pairs
from tests.support.math_functions import (
    CALLS,
    FLOATS,
    FUNCTIONS,
    ROUNDED,
    Build,
    call_of,
    cases_for,
    check,
    operands_for,
    truth,
)

COMPARISONS = {
    "min(a, b)": lambda a, b: np.where(a == b, a, np.minimum(a, b)),
    "max(a, b)": lambda a, b: np.where(a == b, a, np.maximum(a, b)),
}
PREDICATES = {f"{name}(a)": getattr(np, name) for name in ("isnan", "isinf", "isfinite")}


@pytest.fixture(autouse=True)
def quiet():
    with np.errstate(all="ignore"):
        yield


@pytest.fixture(scope="module")
def build():
    return Build()


@pytest.mark.parametrize("call", CALLS, ids=str)
def test_each_function_is_exact_or_within_2_ulp(build, call):
    check(build, call, *cases_for(call))


@pytest.mark.parametrize("call", FUNCTIONS, ids=str)
def test_a_lane_does_not_depend_on_its_neighbours(build, call):
    """Special values send their whole register down a branch that ordinary ones do not take."""
    random, ty = np.random.default_rng(0), call.result
    ordinary = random.uniform(0.1, 3, (len(call.operands), 2048)).astype(ty)
    mixed = ordinary.copy()
    mixed[:, ::2] = random.choice(edge_floats(ty), mixed[:, ::2].shape)
    assert_same(build(call, *mixed)[1][1::2], build(call, *ordinary)[1][1::2])


@pytest.mark.parametrize("ty", FLOATS)
def test_round_results_are_exact(build, ty):
    limits = np.finfo(ty)
    n = np.arange(limits.minexp - limits.nmant, limits.maxexp)
    twos, even, small = np.ldexp(1.0, n), n[n % 2 == 0], np.arange(1.0, 200)
    for text, operands, expected in [
        ("exp2(a)", [n], twos),
        ("log2(a)", [twos], n),
        ("log10(a)", [[10**k for k in range(11)]], range(11)),
        ("rsqrt(a)", [np.ldexp(1.0, even)], np.ldexp(1.0, -even // 2)),
        ("cbrt(a)", [small * small * small], small),
        ("hypot(a, b)", [3 * small, 4 * small], 5 * small),
        ("power(a, b)", [np.full(n.size, 2), n], twos),
        ("power(a, b)", [-small, np.full(small.size, 3)], -small * small * small),
        ("power(a, b)", [small * small, np.full(small.size, 0.5)], small),
        *((f"{name}(a)", [[0]], [1]) for name in ("exp", "cos", "cosh", "erfc")),
        *((f"{name}(a)", [[30, np.inf, -np.inf]], [1, 1, -1]) for name in ("tanh", "erf")),
        *((f"{name}(a)", [[-np.inf]], [y]) for name, y in [("expm1", -1), ("erfc", 2)]),
    ]:
        for form in build(call_of(text, ty), *operands):
            np.testing.assert_array_equal(form, np.array(expected, ty), text)


@pytest.mark.parametrize("ty", FLOATS)
def test_fma_rounds_once(build, ty):
    eps = np.finfo(ty).eps
    assert build(call_of("fma(a, b, c)", ty), [1 + eps], [1 - eps], [-1]) == [-eps * eps] * 2


@pytest.mark.parametrize("ty", FLOATS)
def test_comparisons_give_numpys_bits(ty):
    calls = {call_of(text, ty): reference for text, reference in COMPARISONS.items()}
    calls |= {Call(text, (ty,), np.bool_): reference for text, reference in PREDICATES.items()}
    library = Library(calls)
    for call, reference in calls.items():
        operands = pairs(edge_floats(ty), edge_floats(ty))[: len(call.operands)]
        assert_same(library(call, *operands), reference(*operands))


METAL_ON_THE_HOST = """
typedef unsigned char uchar; typedef unsigned short ushort;
typedef unsigned uint; typedef unsigned long ulong;
template <class To, class From> To as_type(From x) { To y; __builtin_memcpy(&y, &x, 4); return y; }
namespace metal {
inline float fabs(float x) { return __builtin_fabsf(x); }
inline float copysign(float a, float b) { return __builtin_copysignf(a, b); }
inline float fma(float a, float b, float c) { return __builtin_fmaf(a, b, c); }
inline bool isinf(float x) { return __builtin_isinf(x); }
inline bool isfinite(float x) { return __builtin_isfinite(x); }
inline float floor(float x) { return __builtin_floorf(x); }
inline int ctz(int x) { return __builtin_ctz(x); }
namespace precise {
inline float fmod(float a, float b) { return __builtin_fmodf(a, b); }
inline float exp(float x) { return __builtin_expf(x); }
inline float sqrt(float x) { return __builtin_sqrtf(x); }
inline float pow(float a, float b) { return __builtin_powf(a, b); }
}}
"""


def test_the_functions_that_metal_lacks_are_close(tmp_path, monkeypatch):
    (tmp_path / "metal_stdlib").write_text(METAL_ON_THE_HOST)
    monkeypatch.setenv("CPATH", str(tmp_path))
    bounds = {"cbrt": 6, "erfc": 6, "hypot": 6, "expm1": 2, "log1p": 2, "erf": 2}
    calls = [call_of(text, np.float32) for text in ROUNDED if text.partition("(")[0] in bounds]
    library = Library(calls, "metal")
    for call in calls:
        operands = operands_for(call, 25_000)
        exact = truth(call, operands)
        assert_within_ulp(operands[0], library(call, *operands), exact, bounds[call.helper])


def test_the_remainders_of_the_gpus_give_numpys_bits(tmp_path, monkeypatch):
    (tmp_path / "metal_stdlib").write_text(METAL_ON_THE_HOST)
    monkeypatch.setenv("CPATH", str(tmp_path))
    calls = [call_of(f"floor_{name}(a, b)", np.float32) for name in ("div", "mod")]
    library = Library(calls, "metal")
    for call in calls:
        operands = operands_for(call, 100)
        assert_same(library(call, *operands), truth(call, operands))
