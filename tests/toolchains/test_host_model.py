"""The host's model of CUDA: under other compilers, against NVIDIA's headers, and on our suite."""

import ctypes
import os
import subprocess
import sys

import numpy as np
import pytest

from cubecl import Array, u64
from tests.support.cuda_driver import load_library
from tests.support.host import raw
from tests.toolchains.test_running import ROOT, ZIG


def run(*arguments, **environment):
    command = [sys.executable, "-m", *arguments, "-q", "-p", "no:cacheprovider"]
    done = subprocess.run(
        command, cwd=ROOT, env=os.environ | environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("compiler", ["clang++", ZIG], ids=["clang", "zig"])
def test_other_compilers_build_it(compiler):
    run("pytest", "tests/host", CXX=compiler)


def test_our_cuda_text_for_copies_matrices_structs_and_views():
    names = "copies", "matrices", "parameters", "records", "views"
    files = [f"tests/kernels/test_{name}.py" for name in names]
    chosen = ["-k", "not u64 and not unchecked"]
    run("tests.support.cuda_driver", "pytest", *files, *chosen, CUBECL_TEST_DEVICE="cuda")


HEADERS = "#include <cuda_fp16.h>\n#include <cuda_bf16.h>\n#include <cuda_fp8.h>\n"
# `h` and `g` are halves, and `f`, `d` and `n` a float, a double and an integer.
OF_EACH_HALF = ["H(f)", "H(d)", "H(n)", "H(int(n))", "H((unsigned long long)n)", "float(h)"]
OF_EACH_HALF += ["h + g", "h - g", "h * g", "-h", "h < g", "h != g", "bool(h)", "__habs(h)"]
OF_EACH_HALF += ["__hmin(h, g)", "__hmax(h, g)", "__hmin_nan(h, g)", "__hisinf(h)", "__hne(h, g)"]
OF_EACH_HALF += [f"h == h ? ({ty})h : 0" for ty in ("int", "unsigned", "short", "unsigned char")]
OF_EACH_HALF += ["h == h ? (long long)h : 0"]
EXPRESSIONS = [(half, text) for half in ("__half", "__nv_bfloat16") for text in OF_EACH_HALF]
# An 8-bit float is widened again, because its NaNs have several codes.
WIDENED = "__half(__nv_cvt_fp8_to_halfraw({}, {}))".format
EXPRESSIONS += [
    (half, WIDENED(f"__nv_cvt_{source}_to_fp8({value}, {saturation}, {ty})", ty))
    for half, source, value in [
        ("__half", "float", "f"),
        ("__half", "double", "d"),
        ("__half", "halfraw", "h"),
        ("__nv_bfloat16", "bfloat16raw", "h"),
    ]
    for saturation in ("__NV_NOSAT", "__NV_SATFINITE")
    for ty in ("__NV_E4M3", "__NV_E5M2")
]
EXPRESSIONS += [("__half", WIDENED("n", ty)) for ty in ("__NV_E4M3", "__NV_E5M2")]
COUNT = 2**16
HELPERS = """
template <class T, class U> T as(U from) { T to; memcpy((void*)&to, &from, sizeof to); return to; }
template <class T> unsigned long long code(T x) {
    unsigned long long bits = 0;
    return memcpy(&bits, &x, sizeof x), x != x ? ~0ull : bits;
}
"""


def test_narrow_floats_agree_with_nvidias_headers():
    cases = [
        f"{{ typedef {half} H; H h = as<H>(short(i)), g = as<H>(short(in[i] >> 20)); "
        f"out[{row * COUNT} + i] = code({text}); }}"
        for row, (half, text) in enumerate(EXPRESSIONS)
    ]
    # Most numbers are at a tie of some narrow float, or next to one.
    body = f"""for (int i = 0; i < {COUNT}; ++i) {{
        float f = as<float>(unsigned(i << 16 | (in[i] & 0xf000)) + int(in[i] % 3) - 1);
        double d = f * (1 + (int(in[i] % 5) - 2) * 1e-15);
        long long n = (long long)(in[i] >> 54 << 54) >> i % 64 ^ in[i] % 2;
        {" ".join(cases)}
    }}"""
    given = np.random.default_rng(0).integers(0, 2**64, COUNT, np.uint64)
    ours, theirs = np.zeros((2, len(EXPRESSIONS), COUNT), np.uint64)
    words = Array[u64], "unsigned long long"
    raw(body, {"in": words, "out": words}, head=HEADERS + HELPERS).launch(1, 1, given, ours)
    entry = f'extern "C" void k(unsigned long long* in, unsigned long long* out) {{ {body} }}'
    pointers = (ctypes.c_void_p(it.ctypes.data) for it in (given, theirs))
    load_library(f"#include <string.h>\n{HEADERS}{HELPERS}{entry}", "-w").k(*pointers)
    wrong = [
        (*case, hex(i), hex(a[i]), hex(b[i]))
        for case, a, b in zip(EXPRESSIONS, ours, theirs, strict=True)
        for i in np.flatnonzero(a != b)[:1]
    ]
    assert wrong == []
