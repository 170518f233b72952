"""Simple arithmetic behind two common ways to index: `//` and `%`, and a grid-stride loop."""

import math

import numpy as np
from numba import prange

from benches.ordinary.science.common import F, Problem, jit
from cubecl import (
    ABSOLUTE_POS,
    CUBE_COUNT,
    CUBE_DIM,
    Array,
    Tensor,
    cube,
    f32,
)


@cube
def flat2d(a: Tensor[f32], row: Array[f32], col: Array[f32], out: Tensor[f32]):
    """A 2-D kernel on a 1-D grid."""
    h, w = a.shape
    if ABSOLUTE_POS < h * w:
        i, j = ABSOLUTE_POS // w, ABSOLUTE_POS % w
        out[i, j] = a[i, j] * row[i] + col[j]


@jit
def numba_flat2d(a, row, col, out):
    for i in prange(a.shape[0]):
        for j in range(a.shape[1]):
            out[i, j] = a[i, j] * row[i] + col[j]


def _flat2d(rng, n=1000):
    out = np.zeros((n, n), F)
    arguments = (rng.random((n, n), F), rng.random(n, F), rng.random(n, F), out)
    return Problem(flat2d, math.ceil(n * n / 256), 256, arguments, out, numba_flat2d)


@cube
def grid_stride(a: f32, x: Array[f32], y: Array[f32], out: Array[f32]):
    for i in range(ABSOLUTE_POS, len(out), CUBE_COUNT * CUBE_DIM):
        out[i] = a * x[i] + y[i]


@jit
def numba_axpy(a, x, y, out):
    for i in prange(len(out)):
        out[i] = a * x[i] + y[i]


def _grid_stride(rng, n=1 << 22):
    out = np.zeros(n, F)
    arguments = (F(2), rng.random(n, F), rng.random(n, F), out)
    return Problem(grid_stride, 128, 256, arguments, out, numba_axpy)


CASES = {"flat2d_divmod": _flat2d, "grid_stride": _grid_stride}
