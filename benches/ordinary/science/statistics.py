"""Black-Scholes prices, a Monte Carlo estimate of pi, and the assignment step of k-means."""

import math
from functools import partial
from typing import TypeVar

import numpy as np
from numba import prange

from benches.ordinary.science.common import F, Problem, inline, jit
from cubecl import (
    ABSOLUTE_POS,
    Array,
    Tensor,
    cube,
    f32,
    i32,
    u32,
)

T = TypeVar("T")


@cube
def cdf(v):
    return 0.5 * (1.0 + math.erf(v * 0.7071067811865476))


@cube
def black_scholes(s: Array[T], k: Array[T], t: Array[T], call: Array[T]):
    i = ABSOLUTE_POS
    if i < len(call):
        vol = 0.3 * math.sqrt(t[i])
        d1 = (math.log(s[i] / k[i]) + 0.065 * t[i]) / vol
        call[i] = s[i] * cdf(d1) - k[i] * math.exp(-0.02 * t[i]) * cdf(d1 - vol)


@jit
def numba_black_scholes(s, k, t, call):
    c = s.dtype.type
    for i in prange(len(call)):
        vol = c(0.3) * math.sqrt(t[i])
        d1 = (math.log(s[i] / k[i]) + c(0.065) * t[i]) / vol
        n1 = c(0.5) * (c(1) + math.erf(d1 * c(0.7071067811865476)))
        n2 = c(0.5) * (c(1) + math.erf((d1 - vol) * c(0.7071067811865476)))
        call[i] = s[i] * n1 - k[i] * math.exp(c(-0.02) * t[i]) * n2


def _black_scholes(dtype, tolerance, rng, n=1 << 18):
    s, k, t = (rng.uniform(a, b, n).astype(dtype) for a, b in [(10, 50), (10, 50), (0.25, 2)])
    out = np.zeros(n, dtype)
    return Problem(
        black_scholes, n // 256, 256, (s, k, t, out), out, numba_black_scholes, tolerance
    )


@cube
def xorshift(s):
    """The next state of xorshift32, and a float in [0, 1)."""
    s ^= s << 13
    s ^= s >> 17
    s ^= s << 5
    return s, f32(s >> 8) * (1.0 / 16777216.0)


@cube
def monte_carlo(seeds: Array[u32], hits: Array[i32], samples: i32):
    if ABSOLUTE_POS < len(hits):
        s, count = seeds[ABSOLUTE_POS], 0
        for _ in range(samples):
            s, x = xorshift(s)
            s, y = xorshift(s)
            if x * x + y * y < 1.0:
                count += 1
        hits[ABSOLUTE_POS] = count


@inline
def numba_xorshift(s):
    s = np.uint32(s ^ (s << np.uint32(13)))
    s = np.uint32(s ^ (s >> np.uint32(17)))
    s = np.uint32(s ^ (s << np.uint32(5)))
    return s, F(np.int32(s >> np.uint32(8))) * F(1.0 / 16777216.0)


@jit
def numba_monte_carlo(seeds, hits, samples):
    for i in prange(len(hits)):
        s, count = seeds[i], 0
        for _ in range(samples):
            s, x = numba_xorshift(s)
            s, y = numba_xorshift(s)
            count += x * x + y * y < F(1)
        hits[i] = count


def _monte_carlo(rng, n=8192):
    seeds, hits = rng.integers(1, 2**32, n, np.uint32), np.zeros(n, np.int32)
    arguments = (seeds, hits, 512)
    return Problem(
        monte_carlo, n // 256, 256, arguments, hits, numba_monte_carlo, tolerance=0, misses=0.001
    )


@cube
def kmeans(points: Tensor[f32], centres: Tensor[f32], labels: Array[i32]):
    i = ABSOLUTE_POS
    if i < len(points):
        best, label = math.inf, 0
        for c in range(len(centres)):
            d = 0.0
            for k in range(points.shape[1]):
                diff = points[i, k] - centres[c, k]
                d += diff * diff
            if d < best:
                best, label = d, i32(c)
        labels[i] = label


@jit
def numba_kmeans(points, centres, labels):
    for i in prange(len(points)):
        best, label = F(1e30), 0
        for c in range(len(centres)):
            d = F(0)
            for k in range(points.shape[1]):
                diff = points[i, k] - centres[c, k]
                d += diff * diff
            if d < best:
                best, label = d, c
        labels[i] = label


def _kmeans(d, n, rng):
    labels = np.zeros(n, np.int32)
    arguments = (rng.random((n, d), F), rng.random((32, d), F), labels)
    return Problem(
        kmeans, n // 256, 256, arguments, labels, numba_kmeans, tolerance=0, misses=0.001
    )


CASES = {
    "black_scholes_f32": partial(_black_scholes, np.float32, 1e-5),
    "black_scholes_f64": partial(_black_scholes, np.float64, 1e-12),
    "monte_carlo": _monte_carlo,
    "kmeans_d3": partial(_kmeans, 3, 1 << 16),
    "kmeans_d64": partial(_kmeans, 64, 1 << 13),
}
