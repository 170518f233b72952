"""What the host's model of CUDA computes, against CUDA's documented results."""

import numpy as np

from cubecl import Array, f32, i64
from tests.support.host import raw

T = np.arange(40)
LANE, FIRST = T % 32, T // 32 * 32


def rows(expressions, before="", threads=40, **options):
    """The value of each expression in each thread."""
    stores = "\n".join(f"x[{n * threads} + t] = {text};" for n, text in enumerate(expressions))
    x = np.zeros((len(expressions), threads), np.int64)
    raw(before + stores, {"x": (Array[i64], "long long")}, **options).launch(1, threads, x)
    return dict(zip(expressions, x, strict=True))


def check(expected, **options):
    for text, found in rows(expected, **options).items():
        np.testing.assert_array_equal(found, expected[text], text)


def by_warp(first, second):
    return np.where(T < 32, first, second)


def test_warp_operations_and_barriers_that_vote():
    check(
        {
            "__shfl_sync(~0u, t, 35)": FIRST + 3,
            "__shfl_sync(~0u, t, 5, 4)": T // 4 * 4 + 1,
            "__shfl_up_sync(~0u, t, 2)": np.where(LANE < 2, T, T - 2),
            "__shfl_down_sync(~0u, t, 3, 8)": np.where(T % 8 < 5, T + 3, T),
            "__shfl_xor_sync(~0u, 1e10 * t, 6)": (T ^ 6) * 10**10,
            "__shfl_sync(~0u, t, 20)": by_warp(20, 0x7F7F7F7F),
            "__ballot_sync(~0u, t % 2)": by_warp(0xAAAAAAAA, 0xAA),
            "__ballot_sync(0x55555555u << t % 2, t < 4)": (T < 32) * (5 << T % 2),
            "__any_sync(~0u, t == 33)": T >= 32,
            "__all_sync(~0u, t != 33)": T < 32,
            "__match_any_sync(~0u, t / 4)": 15 << LANE // 4 * 4,
            "__reduce_add_sync(~0u, t)": by_warp(496, 284),
            "__reduce_min_sync(~0u, -t)": by_warp(-31, -39),
            "__syncthreads_count(t % 3)": 26,
            "__syncthreads_and(t < 40) + 2 * __syncthreads_and(t)": 1,
            "__syncthreads_or(t == 39) + 2 * __syncthreads_or(0)": 1,
        }
    )


def test_lanes_come_together_after_branches_and_trips():
    before = """unsigned odd = 0, top = ~0u, inner = 0, last = 0;
    if (t == 39) return;
    if (t % 2) odd = __activemask();
    for (int trip = 0; trip < 3 + (t % 32 == 1); ++trip) {
        if (trip < 3) top &= __activemask(); else last = __activemask();
        if (t % 32 < 4) continue;
        inner = __activemask();
    }
    __syncthreads();"""
    live = by_warp(2**32 - 1, 127) * (T != 39)
    expected = {"odd": T % 2 * (live & 0xAAAAAAAA), "top": live, "last": (LANE == 1) * 2}
    check({**expected, "inner": (LANE >= 4) * (live & ~15), "__activemask()": live}, before=before)


def test_atomics_and_inline_ptx():
    before = r"""__shared__ unsigned wraps, sum; __shared__ long long least; __shared__ float half;
    extern __shared__ __align__(16) int one[]; extern __shared__ char other[];
    if (t == 0) wraps = sum = least = half = 0, one[0] = 0x0102;
    __syncthreads();
    unsigned old, lane; int capped; long long low; float ignored;
    atomicInc(&wraps, 6u);
    asm volatile("atom.relaxed.add.u32 %0, [%1], %2;" : "=r"(old) : "l"(&sum), "r"(t+1) : "memory");
    asm("atom.relaxed.gpu.min.s64 %0, [%2], %1;" : "=l"(low) : "l"(-1ll - t), "l"(&least));
    asm("atom.add.f32 %0, [%1], %2;" : "=f"(ignored) : "l"(&half), "f"(0.5f));
    asm("mov.u32 %0, %%laneid;\n\t"  // asm("no");
        "add.sat.s32 %1, %2, 20;" : "=r"(lane), "=r"(capped) : "r"(2147483617 + t / 2));
    #if __CUDA_ARCH__ >= 900
    asm("{ .reg .pred p; }");
    #endif
    __syncthreads();"""
    expected = {"wraps": 40 % 7, "sum": 820, "old": T * (T + 1) // 2, "least": -40, "half": 20}
    expected |= {"lane": LANE, "capped": np.minimum(2147483637 + T // 2, 2**31 - 1), "other[1]": 1}
    expected |= {'sizeof("return; asm(1)")': 15, "__LINE__": 26}
    check(expected, before=before, shared_memory_size=4)


def test_floats_saturate_on_their_way_to_integers():
    head = "typedef int int32_t; typedef unsigned uint32_t; typedef long long int64_t;"
    expected = {"int32_t(big)": 2**31 - 1, "int32_t(-big)": -(2**31), "int32_t(nan)": 0}
    expected |= {"uint32_t(-big)": 0, "uint32_t(big)": 2**32 - 1, "int64_t(big)": 2**63 - 1}
    expected |= {"int32_t(t - 2.5f)": np.trunc(T - 2.5), "__float2int_rd(t - 2.5f)": T - 3}
    expected |= {"uint32_t(-t)": -T % 2**32, "fminf(nan, t)": T}
    expected |= {"0 < int32_t(big)": 1, "255 & int32_t(*&big)": 255, "(float)int32_t(big)": 2**31}
    check(expected, before="volatile float big = 1e30f, nan = big * big * 0;", head=head)


def test_every_way_to_leave_early_counts_as_reaching_a_barrier():
    head = """#define GUARD(c) \\
        if (!(c)) return
    __device__ void body(int* x, int t) { if (t == 2) return; x[t] = __syncthreads_count(1); }"""
    body = """bool flag = true, *inv_return_flag_v1 = &flag;
    GUARD(t != 0);
    if (t == 1) { *inv_return_flag_v1 = false; }
    if (t != 3) { if (flag) body(x, t); } else return;"""
    x = np.zeros(6, np.int32)
    raw(body, head=head).launch(1, 6, x)
    assert x.tolist() == [0, 0, 0, 0, 2, 2]


def test_the_usual_declarations_of_shared_memory():
    before = """static __shared__ int a[2]; __shared__ alignas(64) volatile int b[2];
    extern __shared__ int rows[][2], flat[]; __shared__ extern volatile half halves[];
    extern volatile __shared__ char bytes[];
    auto block = cooperative_groups::this_thread_block();
    if (t == 0) a[1] = 1, b[1] = 2, rows[1][0] = 3, halves[0] = half(4);
    sync(block);
    half h = halves[0]; h++;"""
    expected = {"a[1] + b[1]": 3, "size_t(b) % 64": 0, "flat[2]": 3, "((int*)&flat)[2]": 3, "h": 5}
    expected |= {"bytes[8]": 3, "dim3(blockDim).x + block.thread_index().x": 40 + T}
    head = "#include <cuda_fp16.h>\n#include <cooperative_groups.h>"
    check(expected, before=before, head=head, shared_memory_size=16)


def test_halves_round_as_numpy_does():
    a, b = np.random.default_rng(0).integers(0, 2**16, (2, 1024), np.uint16).view(np.float16)
    out = np.zeros((4, 1024), np.float32)
    body = """__half l = a[t], r = b[t]; __half2 both = __half2(l, r) * __halves2half2(r, r);
    out[t] = l + r, out[1024 + t] = l / r, out[2048 + t] = both.x, out[3072 + t] = hsqrt(l);"""
    floats = Array[f32], "float"
    kernel = raw(body, dict.fromkeys(("a", "b", "out"), floats), head="#include <cuda_fp16.h>")
    kernel.launch(1, 1024, a.astype(np.float32), b.astype(np.float32), out)
    with np.errstate(all="ignore"):
        np.testing.assert_array_equal(out, [a + b, a / b, a * b, np.sqrt(a)])


def test_printf_goes_to_standard_output(capfd):
    raw('printf("%d %d;", blockIdx.x, t);').launch(2, 2, np.zeros(1, np.int32))
    assert capfd.readouterr().out == "0 0;0 1;1 0;1 1;"
