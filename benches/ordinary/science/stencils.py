"""Cells that read their neighbours: a 3-D Laplacian, lattice Boltzmann, and a blur."""

from functools import partial

import numpy as np
from numba import prange

from benches.ordinary.science.common import F, Problem, inline, jit
from cubecl import (
    ABSOLUTE_POS_X,
    ABSOLUTE_POS_Y,
    ABSOLUTE_POS_Z,
    Tensor,
    cube,
    f32,
    u8,
    unroll,
)

# The directions and weights of the D2Q9 lattice.
CX, CY = (0, 1, 0, -1, 0, 1, -1, -1, 1), (0, 0, 1, 0, -1, 1, 1, -1, -1)
W = (4 / 9,) + (1 / 9,) * 4 + (1 / 36,) * 4


@cube
def stencil3d(u: Tensor[f32], out: Tensor[f32]):
    k, j, i = ABSOLUTE_POS_Z, ABSOLUTE_POS_Y, ABSOLUTE_POS_X
    nz, ny, nx = u.shape
    if 0 < k < nz - 1 and 0 < j < ny - 1 and 0 < i < nx - 1:
        out[k, j, i] = (
            u[k - 1, j, i] + u[k + 1, j, i] + u[k, j - 1, i] + u[k, j + 1, i]
            + u[k, j, i - 1] + u[k, j, i + 1] - 6.0 * u[k, j, i]
        )  # fmt: skip


@jit
def numba_stencil3d(u, out):
    nz, ny, nx = u.shape
    for k in prange(nz - 2):
        for j in range(ny - 2):
            for i in range(nx - 2):
                out[k + 1, j + 1, i + 1] = (
                    u[k, j + 1, i + 1] + u[k + 2, j + 1, i + 1] + u[k + 1, j, i + 1]
                    + u[k + 1, j + 2, i + 1] + u[k + 1, j + 1, i] + u[k + 1, j + 1, i + 2]
                    - F(6) * u[k + 1, j + 1, i + 1]
                )  # fmt: skip


def _stencil3d(dim, rng, n=128):
    u, out = rng.random((n, n, n), F), np.zeros((n, n, n), F)
    return Problem(stencil3d, tuple(n // d for d in dim), dim, (u, out), out, numba_stencil3d)


@cube
def lbm(src: Tensor[f32], dst: Tensor[f32], omega: f32):
    """One step of lattice Boltzmann, on a grid whose edges wrap around."""
    y, x = ABSOLUTE_POS_Y, ABSOLUTE_POS_X
    _, h, w = src.shape
    if y < h and x < w:
        f = [src[q, (y - CY[q]) % h, (x - CX[q]) % w] for q in range(9)]
        rho = sum(f)
        ux = sum(f[q] * CX[q] for q in range(9)) / rho
        uy = sum(f[q] * CY[q] for q in range(9)) / rho
        for q in unroll(range(9)):
            cu = 3.0 * (CX[q] * ux + CY[q] * uy)
            eq = W[q] * rho * (1.0 + cu + 0.5 * cu * cu - 1.5 * (ux * ux + uy * uy))
            dst[q, y, x] = f[q] + omega * (eq - f[q])


@inline
def numba_relax(f, weight, cu, rho, usq, omega):
    return f + omega * (F(weight) * rho * (F(1) + F(3) * cu + F(4.5) * cu * cu - usq) - f)


@inline
def numba_lbm_site(s, d, omega, y, ym, yp, x, xm, xp):
    f0, f1, f2, f3, f4 = s[0, y, x], s[1, y, xm], s[2, ym, x], s[3, y, xp], s[4, yp, x]
    f5, f6, f7, f8 = s[5, ym, xm], s[6, ym, xp], s[7, yp, xp], s[8, yp, xm]
    rho = f0 + f1 + f2 + f3 + f4 + f5 + f6 + f7 + f8
    ux, uy = (f1 - f3 + f5 - f6 - f7 + f8) / rho, (f2 - f4 + f5 + f6 - f7 - f8) / rho
    usq = F(1.5) * (ux * ux + uy * uy)
    d[0, y, x] = numba_relax(f0, 4 / 9, F(0), rho, usq, omega)
    d[1, y, x] = numba_relax(f1, 1 / 9, ux, rho, usq, omega)
    d[2, y, x] = numba_relax(f2, 1 / 9, uy, rho, usq, omega)
    d[3, y, x] = numba_relax(f3, 1 / 9, -ux, rho, usq, omega)
    d[4, y, x] = numba_relax(f4, 1 / 9, -uy, rho, usq, omega)
    d[5, y, x] = numba_relax(f5, 1 / 36, ux + uy, rho, usq, omega)
    d[6, y, x] = numba_relax(f6, 1 / 36, uy - ux, rho, usq, omega)
    d[7, y, x] = numba_relax(f7, 1 / 36, -ux - uy, rho, usq, omega)
    d[8, y, x] = numba_relax(f8, 1 / 36, ux - uy, rho, usq, omega)


@jit
def numba_lbm(src, dst, omega):
    _, h, w = src.shape
    for row in prange(h):
        y = np.int64(row)
        ym, yp = (y - 1) % h, (y + 1) % h
        for x in range(w):
            xm, xp = x - 1 if x > 0 else w - 1, x + 1 if x < w - 1 else 0
            numba_lbm_site(src, dst, omega, y, ym, yp, x, xm, xp)


def _lbm(rng, h=248, w=480):
    src = (np.array(W)[:, None, None] * rng.uniform(0.9, 1.1, (9, h, w))).astype(F)
    dst = np.zeros_like(src)
    return Problem(lbm, (w // 32, h // 8), (32, 8), (src, dst, F(1.2)), dst, numba_lbm)


@cube
def conv5(image: Tensor[u8], weights: Tensor[f32], out: Tensor[u8]):
    """A 5 x 5 convolution, with clamped edges."""
    y, x = ABSOLUTE_POS_Y, ABSOLUTE_POS_X
    h, w = image.shape
    if y < h and x < w:
        total = 0.0
        for dy in range(5):
            for dx in range(5):
                yy, xx = min(max(y + dy - 2, 0), h - 1), min(max(x + dx - 2, 0), w - 1)
                total += weights[dy, dx] * f32(image[yy, xx])
        out[y, x] = u8(total + 0.5)


@jit
def numba_conv5(image, weights, out):
    h, w = image.shape
    for y in prange(h):
        total, line = np.zeros(w, F), np.empty(w + 4, F)
        for dy in range(5):
            source = image[min(max(np.int64(y) + dy - 2, 0), h - 1)]
            for x in range(w):
                line[x + 2] = source[x]
            line[0] = line[1] = source[0]
            line[w + 2] = line[w + 3] = source[w - 1]
            for dx in range(5):
                weight = weights[dy, dx]
                for x in range(w):
                    total[x] += weight * line[x + dx]
        for x in range(w):
            out[y, x] = np.uint8(total[x] + F(0.5))


def _conv5(rng, n=768):
    image, out = rng.integers(0, 256, (n, n), np.uint8), np.zeros((n, n), np.uint8)
    weights = (np.outer([1, 4, 6, 4, 1], [1, 4, 6, 4, 1]) / 256).astype(F)
    arguments = (image, weights, out)
    return Problem(conv5, (n // 16, n // 16), (16, 16), arguments, out, numba_conv5, tolerance=0)


CASES = {
    "stencil3d_8x8x8": partial(_stencil3d, (8, 8, 8)),
    "stencil3d_32x4x2": partial(_stencil3d, (32, 4, 2)),
    "stencil3d_128x2x1": partial(_stencil3d, (128, 2, 1)),
    "lbm_periodic": _lbm,
    "conv5_u8_clamped": _conv5,
}
