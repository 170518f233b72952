import importlib.util
import math
import re
from pathlib import Path

import numpy as np
import pytest

from cubecl._backends.cpp.helpers import helper_text
from cubecl._backends.cpu import toolchain
from tests.support.helpers import (
    Call,
    Library,
    assert_same,
    assert_within_ulp,
    edge_floats,
    pairs,
)

FLOATS = [np.float32, np.float64]
erf = np.vectorize(math.erf, otypes=[float])
erfc = np.vectorize(math.erfc, otypes=[float])

EXACT = {
    **{
        f"{name}(a)": getattr(np, name)
        for name in ["abs", "sqrt", "floor", "ceil", "trunc", "rint"]
    },
    **{f"{name}(a, b)": getattr(np, name) for name in ("fmod", "copysign")},
    "floor_div(a, b)": np.floor_divide,
    "floor_mod(a, b)": np.mod,
    "min(a, b)": lambda a, b: np.where(a == b, a, np.minimum(a, b)),
    "max(a, b)": lambda a, b: np.where(a == b, a, np.maximum(a, b)),
}
PREDICATES = {f"{name}(a)": getattr(np, name) for name in ("isnan", "isinf", "isfinite")}
POLYNOMIALS = {
    **{
        name: getattr(np, name)
        for name in ["exp", "exp2", "expm1", "log", "log2", "log1p", "tanh", "sin", "cos"]
    },
    "erf": erf,
}
ROUNDED = {
    **{f"{name}(a)": reference for name, reference in POLYNOMIALS.items()},
    **{f"{name}(a)": getattr(np, name) for name in ["cbrt", "log10", "tan", "sinh", "cosh"]},
    **{
        f"a{name}(a)": getattr(np, f"arc{name}")
        for name in ["sin", "cos", "tan", "sinh", "cosh", "tanh"]
    },
    "rsqrt(a)": lambda a: 1 / np.sqrt(a),
    "erfc(a)": erfc,
    "atan2(a, b)": np.arctan2,
    "hypot(a, b)": np.hypot,
    "power(a, b)": np.power,
}

# Among the floats that are nearest to a multiple of pi/2, for their size.
NEAR_ZEROS = [16367173 * 2.0**72, 16367173 * 2.0**73, 252.89821, 505.79642, 2.1999385e10]
# Where exp, tanh, sin and cos are furthest from the truth.
WORST = [56.9847603, -4.55403948, 0.78139782, 0.786206484, 2.52291757e38, 1.26145879e38]


def call_of(text, ty):
    operands = (ty,) * (text.count(",") + 1)
    return Call(text, operands, np.bool_ if text in PREDICATES else ty)


def edge_operands(call):
    edges = edge_floats(call.operands[0])
    return pairs(edges, edges) if len(call.operands) == 2 else (edges,)


@pytest.fixture(autouse=True)
def quiet():
    with np.errstate(all="ignore"):
        yield


@pytest.fixture(scope="module")
def library():
    texts = [*EXACT, *PREDICATES, *ROUNDED, "fma(a, b, c)"]
    return Library(call_of(text, ty) for text in texts for ty in FLOATS)


@pytest.fixture(scope="module")
def samples():
    """Floats from the whole range, and more of them where the functions curve."""
    spread = np.arange(0, 2**32, 32749, dtype=np.uint32).view(np.float32)
    dense = [np.linspace(-end, end, 50_001) for end in (1.5, 10, 160)]
    overflow = [88.72283, 88.72284, 127.99999, 128, -103.97207, -103.97208, -149, -150]
    with np.errstate(invalid="ignore"):
        parts = [spread, *dense, edge_floats(np.float32), overflow, NEAR_ZEROS, WORST]
        return np.concatenate(parts).astype(np.float32)


@pytest.mark.parametrize("ty", FLOATS)
@pytest.mark.parametrize("text", [*EXACT, *PREDICATES])
def test_exact_functions_give_numpys_bits(library, text, ty):
    call = call_of(text, ty)
    operands = edge_operands(call)
    assert_same(library(call, *operands), (EXACT | PREDICATES)[text](*operands))


@pytest.mark.parametrize("ty", FLOATS)
@pytest.mark.parametrize("text", ROUNDED)
def test_rounded_functions_agree_with_numpy(library, text, ty):
    call = call_of(text, ty)
    operands = edge_operands(call)
    expected = ROUNDED[text](*(operand.astype(np.float64) for operand in operands)).astype(ty)
    limits = np.finfo(ty)
    np.testing.assert_allclose(
        library(call, *operands), expected, rtol=4 * limits.eps, atol=limits.smallest_subnormal
    )


@pytest.mark.parametrize("ty", FLOATS)
def test_fma_rounds_once(library, ty):
    eps = np.finfo(ty).eps
    assert library(call_of("fma(a, b, c)", ty), [1 + eps], [1 - eps], [-1]) == [-eps * eps]


@pytest.fixture(scope="module")
def unfused_library():
    compiler = toolchain.find_compiler()
    unfused = compiler._replace(flags=(*compiler.flags, "-ffp-contract=off"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(toolchain, "find_compiler", lambda: unfused)
        return Library(call_of(f"{name}(a)", np.float32) for name in POLYNOMIALS)


@pytest.mark.parametrize("name", POLYNOMIALS)
def test_polynomials_are_within_2_ulp_fused_or_not(library, unfused_library, samples, name):
    call = call_of(f"{name}(a)", np.float32)
    exact = POLYNOMIALS[name](samples.astype(np.float64))
    assert_within_ulp(samples, library(call, samples), exact, 2)
    assert_within_ulp(samples, unfused_library(call, samples), exact, 2)


def test_the_constants_are_those_that_the_script_derives():
    path = Path(__file__).parents[2] / "tools" / "fit_polynomials.py"
    spec = importlib.util.spec_from_file_location(path.stem, path)
    script = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(script)
    text = helper_text(POLYNOMIALS, "cpu") + helper_text(["erfc"], "metal")
    numbers = re.findall(r"-?0x[\da-f.]+p-?\d+|-?\d+\.\d+", text)
    found = np.array([float.fromhex(n) if "x" in n else float(n) for n in numbers])
    assert set(script.turns_per_radian()) <= set(found)
    for name, fit in script.FITS.items():
        windows = np.lib.stride_tricks.sliding_window_view(found, fit.terms)
        assert np.isclose(windows, script.solve(fit)[0], rtol=1e-3, atol=0).all(1).any(), name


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
namespace precise {
inline float exp(float x) { return __builtin_expf(x); }
inline float sqrt(float x) { return __builtin_sqrtf(x); }
inline float pow(float a, float b) { return __builtin_powf(a, b); }
}}
"""


def test_the_functions_that_metal_lacks_are_within_6_ulp(tmp_path, monkeypatch, samples):
    (tmp_path / "metal_stdlib").write_text(METAL_ON_THE_HOST)
    monkeypatch.setenv("CPATH", str(tmp_path))
    calls = [call_of(text, np.float32) for text in ("cbrt(a)", "erfc(a)", "hypot(a, b)")]
    library = Library(calls, "metal")
    for call in calls:
        operands = [samples, np.roll(samples, 300)][: len(call.operands)]
        operands = list(map(np.append, operands, edge_operands(call)))
        exact = ROUNDED[call.text](*(operand.astype(np.float64) for operand in operands))
        assert_within_ulp(operands[0], library(call, *operands), exact, 6)


def test_loops_vectorize_even_under_a_condition(tmp_path):
    """By the compiler's own report, on x86 for both AVX2 and AVX-512."""
    texts = [f"{name}(a)" for name in (*POLYNOMIALS, "floor")] + ["min(a, b)", "max(a, b)"]
    guarded = [call_of(text, np.float32) for text in texts]
    guarded += [Call("saturate<int32>(a)", (np.float32,), np.int32)]
    guarded += [Call(f"floor_{op}(a, 7)", (np.int32,), np.int32) for op in ("div", "mod")]
    # Before AVX-512 there are no conditional stores of one or two bytes.
    plain = [Call(f"f32_to_{ty}(a)", (np.float32,), np.uint16) for ty in ("f16", "bf16", "e4m3")]
    plain += [Call("f16_to_f32(a)", (np.float16,), np.float32)]

    compiler = toolchain.find_compiler()
    is_x86 = "-mprefer-vector-width=512" in compiler.flags
    source = helper_text({call.helper for call in guarded + plain}, "cpu")
    calls = {}
    for index, call in enumerate(guarded + plain):
        calls[source.count("\n") + 1] = call.text
        source += call.loop(f"loop_{index}", "a != 3" if is_x86 and call in guarded else "true")
    path = tmp_path / "loops.cpp"
    path.write_text(source)

    is_clang = "clang" in compiler.run(["--version"])
    ask = "-Rpass=loop-vectorize" if is_clang else "-fopt-info-vec-optimized"
    avx2 = ["-march=haswell"]
    for target in [avx2, [*avx2, "-mavx512f", "-mavx512vl", "-mavx512bw"]] if is_x86 else [[]]:
        output = ["-o", str(path.with_suffix(".so"))]
        report = compiler.run([*compiler.flags, *target, ask, str(path), *output])
        lines = re.findall(r":(\d+):\d+: .*(?:loop vectorized|vectorized loop)", report)
        assert [text for line, text in calls.items() if str(line) not in lines] == [], target
