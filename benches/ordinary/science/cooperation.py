"""Units that work together, by atomics, barriers and planes: histograms, a sort, and sums."""

from functools import partial

import numpy as np
from numba import prange

from benches.ordinary.science.common import F, Problem, jit
from cubecl import (
    ABSOLUTE_POS,
    CUBE_COUNT,
    CUBE_DIM,
    PLANE_DIM,
    UNIT_POS,
    UNIT_POS_PLANE,
    Array,
    Atomic,
    cube,
    f32,
    plane_shuffle_down,
    plane_sum,
    shared_array,
    sync_cube,
    u8,
    u32,
)


@cube
def histogram(data: Array[u8], counts: Array[Atomic[u32]]):
    if ABSOLUTE_POS < len(data):
        counts[data[ABSOLUTE_POS]].fetch_add(1)


@cube
def histogram_shared(data: Array[u8], counts: Array[Atomic[u32]]):
    """Each cube counts in shared memory, and then adds its counts to the whole."""
    local = shared_array(Atomic[u32], 256)
    local[UNIT_POS] = 0
    sync_cube()
    for i in range(ABSOLUTE_POS, len(data), CUBE_COUNT * CUBE_DIM):
        local[data[i]].fetch_add(1)
    sync_cube()
    counts[UNIT_POS].fetch_add(local[UNIT_POS].load())


@jit
def numba_histogram(data, counts):
    parts, step = np.zeros((16, 256), np.uint32), len(data) // 16
    for p in prange(16):
        for v in data[p * step : (p + 1) * step]:
            parts[p, v] += 1
    for p in range(16):
        for b in range(256):
            counts[b] += parts[p, b]


def _histogram(kernel, cube_count, rng, n=1 << 21):
    counts = np.zeros(256, np.uint32)
    arguments = (rng.integers(0, 256, n, np.uint8), counts)
    return Problem(kernel, cube_count, 256, arguments, counts, numba_histogram, tolerance=0)


@cube
def bitonic(x: Array[f32], out: Array[f32]):
    """Each cube sorts its own items, in shared memory."""
    s = shared_array(f32, CUBE_DIM)
    t = UNIT_POS
    s[t] = x[ABSOLUTE_POS]
    sync_cube()
    k = 2
    while k <= CUBE_DIM:
        j = k // 2
        while j > 0:
            other = t ^ j
            if other > t:
                a, b = s[t], s[other]
                if (a > b) == ((t & k) == 0):
                    s[t], s[other] = b, a
            sync_cube()
            j //= 2
        k *= 2
    out[ABSOLUTE_POS] = s[t]


@jit
def numba_bitonic(x, out):
    for block in prange(len(x) // 256):
        s = out[block * 256 : block * 256 + 256]
        for t in range(256):
            s[t] = x[block * 256 + t]
        k = 2
        while k <= 256:
            j = k // 2
            while j > 0:
                for pair in range(128):
                    t = 2 * pair - (pair & (j - 1))
                    a, b = s[np.uint64(t)], s[np.uint64(t + j)]
                    s[np.uint64(t + (j if t & k else 0))] = min(a, b)
                    s[np.uint64(t + (0 if t & k else j))] = max(a, b)
                j //= 2
            k *= 2


def _bitonic(rng, n=1 << 17):
    out = np.zeros(n, F)
    return Problem(bitonic, n // 256, 256, (rng.random(n, F), out), out, numba_bitonic, tolerance=0)


@cube
def sum_planes(x: Array[f32], total: Array[Atomic[f32]]):
    """An atomic addition for each plane."""
    v = plane_sum(x[ABSOLUTE_POS])
    if UNIT_POS_PLANE == 0:
        total[0].fetch_add(v)


@cube
def sum_shuffles(x: Array[f32], total: Array[Atomic[f32]]):
    """An atomic addition for each cube."""
    partials = shared_array(f32, 32)
    v = x[ABSOLUTE_POS]
    offset = PLANE_DIM // 2
    while offset > 0:
        v += plane_shuffle_down(v, offset)
        offset //= 2
    if UNIT_POS_PLANE == 0:
        partials[UNIT_POS // PLANE_DIM] = v
    sync_cube()
    if UNIT_POS < PLANE_DIM:
        v = plane_sum(partials[UNIT_POS] if UNIT_POS < CUBE_DIM // PLANE_DIM else 0.0)
        if UNIT_POS == 0:
            total[0].fetch_add(v)


@jit
def numba_sum(x, total):
    s = F(0)
    for i in prange(len(x)):
        s += x[i]
    total[0] += s


def _sum(kernel, rng, n=1 << 21):
    total = np.zeros(1, F)
    return Problem(
        kernel, n // 256, 256, (rng.random(n, F), total), total, numba_sum, tolerance=1e-3
    )


CASES = {
    "histogram_global": partial(_histogram, histogram, 1 << 13),
    "histogram_shared": partial(_histogram, histogram_shared, 64),
    "bitonic_shared": _bitonic,
    "sum_planes": partial(_sum, sum_planes),
    "sum_shuffles": partial(_sum, sum_shuffles),
}
