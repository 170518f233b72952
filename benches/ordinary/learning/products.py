"""Products of 512 x 512 matrices, tiled in shared memory and in registers or matrix fragments."""

from functools import partial

import torch

from benches.ordinary.learning.common import beside_torch, blank
from cubecl import (
    CUBE_DIM,
    CUBE_POS_X,
    CUBE_POS_Y,
    PLANE_POS,
    UNIT_POS,
    Array,
    Comptime,
    Tensor,
    cmma,
    cube,
    f16,
    f32,
    i32,
    local_array,
    shared_array,
    sync_cube,
    unroll,
)
from cubecl.cmma import Matrix, MatrixIdent, MatrixLayout


@cube
def linear(
    x: Tensor[f32],
    w: Tensor[f32],
    bias: Array[f32],
    y: Tensor[f32],
    act: Comptime[object] = None,
    add: Comptime[bool] = False,
):
    """The 64x64, 4x4 matmul on strided tensors of any size, leaning on the checks for its edges."""
    sa, sb = shared_array(f32, (16, 64)), shared_array(f32, (16, 64))
    tx, ty, r0, c0 = UNIT_POS % 16, UNIT_POS // 16, CUBE_POS_Y * 64, CUBE_POS_X * 64
    acc = local_array(f32, (4, 4))
    for k0 in range(0, x.shape[1], 16):
        for i in range(UNIT_POS, 1024, CUBE_DIM):
            sa[i % 16, i // 16] = x[r0 + i // 16, k0 + i % 16]
            sb[i // 64, i % 64] = w[k0 + i // 64, c0 + i % 64]
        sync_cube()
        for k in range(16):
            for m in range(4):
                for n in range(4):
                    acc[m, n] += sa[k, ty * 4 + m] * sb[k, tx * 4 + n]
        sync_cube()
    for m in range(4):
        for n in range(4):
            r, c = r0 + ty * 4 + m, c0 + tx * 4 + n
            v = acc[m, n] + bias[c]
            if act is not None:
                v = act(v)
            y[r, c] = y[r, c] + v if add else v


def _linear():
    (a, b), bias, c = torch.randn(2, 512, 512), torch.randn(512), blank(512, 512)
    return beside_torch(
        lambda: linear.launch((8, 8), 256, a, b, bias, c), c, lambda: torch.addmm(bias, a, b)
    )


@cube
def sgemm(
    a: Array[f32],
    b: Array[f32],
    c: Array[f32],
    M: i32,
    N: i32,
    K: i32,
    BM: Comptime[int] = 64,
    BN: Comptime[int] = 64,
    BK: Comptime[int] = 16,
    TM: Comptime[int] = 4,
    TN: Comptime[int] = 4,
):
    """The classic 2D block-tiled SGEMM. Sizes are multiples of the tiles."""
    sa, sb = shared_array(f32, (BK, BM)), shared_array(f32, (BK, BN))
    tx, ty = UNIT_POS % (BN // TN), UNIT_POS // (BN // TN)
    r0, c0 = CUBE_POS_Y * BM, CUBE_POS_X * BN
    acc = local_array(f32, (TM, TN))
    ra, rb = local_array(f32, TM), local_array(f32, TN)
    for k0 in range(0, K, BK):
        for t in unroll(range(BM * BK // CUBE_DIM)):
            i = UNIT_POS + t * CUBE_DIM
            sa[i % BK, i // BK] = a[(r0 + i // BK) * K + k0 + i % BK]
        for t in unroll(range(BK * BN // CUBE_DIM)):
            i = UNIT_POS + t * CUBE_DIM
            sb[i // BN, i % BN] = b[(k0 + i // BN) * N + c0 + i % BN]
        sync_cube()
        for k in range(BK):
            for m in unroll(range(TM)):
                ra[m] = sa[k, ty * TM + m]
            for n in unroll(range(TN)):
                rb[n] = sb[k, tx * TN + n]
            for m in unroll(range(TM)):
                for n in unroll(range(TN)):
                    acc[m, n] += ra[m] * rb[n]
        sync_cube()
    for m in unroll(range(TM)):
        for n in unroll(range(TN)):
            c[(r0 + ty * TM + m) * N + c0 + tx * TN + n] = acc[m, n]


def _sgemm(block, depth, tile):
    (a, b), c = torch.randn(2, 512, 512), blank(512, 512)
    count, tiling = (512 // block, 512 // block), (block, block, depth, tile, tile)
    return beside_torch(
        lambda: sgemm.launch(count, 256, a, b, c, 512, 512, 512, *tiling), c, lambda: a @ b
    )


@cube
def hgemm(a: Array[f16], b: Array[f16], c: Array[f32], M: i32, N: i32, K: i32):
    """64x64x32 per cube of 4 planes; each plane holds 2x2 fragments."""
    sa, sb = shared_array(f16, (64, 40), align=32), shared_array(f16, (32, 72), align=32)
    wr, wc = PLANE_POS // 2 * 32, PLANE_POS % 2 * 32
    r0, c0 = CUBE_POS_Y * 64, CUBE_POS_X * 64
    acc = [[Matrix(f32, MatrixIdent.Accumulator, 16, 16, 16) for _ in range(2)] for _ in range(2)]
    fa = [Matrix(f16, MatrixIdent.A, 16, 16, 16, MatrixLayout.RowMajor) for _ in range(2)]
    fb = [Matrix(f16, MatrixIdent.B, 16, 16, 16, MatrixLayout.RowMajor) for _ in range(2)]
    for m in unroll(range(2)):
        for n in unroll(range(2)):
            cmma.fill(acc[m][n], 0.0)
    for k0 in range(0, K, 32):
        for t in unroll(range(16)):
            i = UNIT_POS + t * 128
            sa[i // 32, i % 32] = a[(r0 + i // 32) * K + k0 + i % 32]
            sb[i // 64, i % 64] = b[(k0 + i // 64) * N + c0 + i % 64]
        sync_cube()
        for k in unroll(range(0, 32, 16)):
            for m in unroll(range(2)):
                cmma.load(fa[m], sa.buffer[(wr + m * 16) * 40 + k :], 40)
                cmma.load(fb[m], sb.buffer[k * 72 + wc + m * 16 :], 72)
            for m in unroll(range(2)):
                for n in unroll(range(2)):
                    cmma.execute(fa[m], fb[n], acc[m][n], acc[m][n])
        sync_cube()
    for m in unroll(range(2)):
        for n in unroll(range(2)):
            cmma.store(
                c[(r0 + wr + m * 16) * N + c0 + wc + n * 16 :], acc[m][n], N, MatrixLayout.RowMajor
            )


def _hgemm():
    """torch converts to f32 as part of its work."""
    (a, b), c = torch.randn(2, 512, 512).half(), blank(512, 512)
    return beside_torch(
        lambda: hgemm.launch((8, 8), 128, a, b, c, 512, 512, 512), c, lambda: a.float() @ b.float()
    )


CASES = {
    "linear": _linear,
    "sgemm_64_4x4": partial(_sgemm, 64, 16, 4),
    "sgemm_128_8x8": partial(_sgemm, 128, 8, 8),
    "hgemm_cmma": _hgemm,
}
