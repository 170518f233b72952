"""A sparse matrix in CSR form times a vector, and the naive product of dense matrices."""

from functools import partial

import numpy as np
from numba import prange

from benches.ordinary.science.common import F, Problem, jit
from cubecl import (
    ABSOLUTE_POS,
    ABSOLUTE_POS_X,
    ABSOLUTE_POS_Y,
    PLANE_DIM,
    UNIT_POS_PLANE,
    Array,
    Tensor,
    cube,
    f32,
    i32,
    plane_sum,
)


@cube
def spmv(ptr: Array[i32], col: Array[i32], val: Array[f32], x: Array[f32], y: Array[f32]):
    """A unit for each row."""
    row = ABSOLUTE_POS
    if row < len(y):
        total = 0.0
        for k in range(ptr[row], ptr[row + 1]):
            total += val[k] * x[col[k]]
        y[row] = total


@cube
def spmv_plane(ptr: Array[i32], col: Array[i32], val: Array[f32], x: Array[f32], y: Array[f32]):
    """A plane for each row."""
    row = ABSOLUTE_POS // PLANE_DIM
    if row < len(y):
        total = 0.0
        for k in range(ptr[row] + UNIT_POS_PLANE, ptr[row + 1], PLANE_DIM):
            total += val[k] * x[col[k]]
        total = plane_sum(total)
        if UNIT_POS_PLANE == 0:
            y[row] = total


@jit
def numba_spmv(ptr, col, val, x, y):
    for row in prange(len(y)):
        total = F(0)
        for k in range(np.uint32(ptr[row]), np.uint32(ptr[row + 1])):
            total += val[k] * x[np.uint32(col[k])]
        y[row] = total


def _spmv(kernel, units_per_row, rng, n=1 << 15):
    ptr = np.r_[0, rng.integers(8, 56, n).cumsum()].astype(np.int32)
    col, val = rng.integers(0, n, ptr[-1], np.int32), rng.random(ptr[-1], F)
    y = np.zeros(n, F)
    arguments = (ptr, col, val, rng.random(n, F), y)
    return Problem(kernel, n * units_per_row // 256, 256, arguments, y, numba_spmv)


@cube
def matmul(a: Tensor[f32], b: Tensor[f32], c: Tensor[f32]):
    i, j = ABSOLUTE_POS_Y, ABSOLUTE_POS_X
    if i < c.shape[0] and j < c.shape[1]:
        total = 0.0
        for k in range(a.shape[1]):
            total += a[i, k] * b[k, j]
        c[i, j] = total


@cube
def matmul_x_rows(a: Tensor[f32], b: Tensor[f32], c: Tensor[f32]):
    """The x axis runs down the rows, as in many kernels written for numba.cuda."""
    i, j = ABSOLUTE_POS_X, ABSOLUTE_POS_Y
    if i < c.shape[0] and j < c.shape[1]:
        total = 0.0
        for k in range(a.shape[1]):
            total += a[i, k] * b[k, j]
        c[i, j] = total


@jit
def numba_matmul(a, b, c):
    for i in prange(c.shape[0]):
        for j in range(c.shape[1]):
            c[i, j] = 0
        for k in range(a.shape[1]):
            v = a[i, k]
            for j in range(c.shape[1]):
                c[i, j] += v * b[k, j]


def _matmul(kernel, rng, n=320):
    c = np.zeros((n, n), F)
    arguments = (rng.random((n, n), F), rng.random((n, n), F), c)
    return Problem(kernel, (n // 16, n // 16), (16, 16), arguments, c, numba_matmul)


CASES = {
    "spmv": partial(_spmv, spmv, 1),
    "spmv_plane": partial(_spmv, spmv_plane, 32),
    "matmul_naive": partial(_matmul, matmul),
    "matmul_x_rows": partial(_matmul, matmul_x_rows),
}
