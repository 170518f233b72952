"""Rotary position embedding, and flash attention with and without matrix fragments."""

from typing import TypeVar

import torch
from torch.nn import functional

from benches.ordinary.learning.common import beside_torch, blank
from cubecl import (
    CUBE_DIM,
    CUBE_POS_X,
    CUBE_POS_Y,
    PLANE_POS,
    UNIT_POS,
    UNIT_POS_PLANE,
    Array,
    Comptime,
    Tensor,
    cmma,
    cube,
    f16,
    f32,
    i32,
    local_array,
    plane_shuffle_xor,
    shared_array,
    sync_cube,
    sync_plane,
    unroll,
)
from cubecl.cmma import Matrix, MatrixIdent, MatrixLayout
from cubecl.math import exp, inf

T = TypeVar("T")


@cube
def rope(x: Tensor[T], cos: Tensor[f32], sin: Tensor[f32], y: Tensor[T]):
    """x is [B, S, H, D]; a cube per token."""
    b, s = CUBE_POS_Y, CUBE_POS_X
    heads, half = x.shape[2], x.shape[3] // 2
    for i in range(UNIT_POS, heads * half, CUBE_DIM):
        h, d = i // half, i % half
        x1, x2 = f32(x[b, s, h, d]), f32(x[b, s, h, d + half])
        y[b, s, h, d] = T(x1 * cos[s, d] - x2 * sin[s, d])
        y[b, s, h, d + half] = T(x2 * cos[s, d] + x1 * sin[s, d])


def _rope():
    x, y = torch.randn(2, 512, 16, 128), blank(2, 512, 16, 128)
    angles = torch.arange(512)[:, None] * 1e4 ** (-torch.arange(64) / 64)
    cos, sin = angles.cos(), angles.sin()

    def peer():
        p, q = x.chunk(2, -1)
        c, s = cos[:, None], sin[:, None]
        return torch.cat([p * c - q * s, q * c + p * s], -1)

    return beside_torch(lambda: rope.launch((512, 2), 256, x, cos, sin, y), y, peer)


@cube
def flash(
    q: Tensor[T],
    k: Tensor[T],
    v: Tensor[T],
    o: Tensor[T],
    scale: f32,
    D: Comptime[int] = 64,
    BN: Comptime[int] = 32,
):
    """Causal; [BH, S, D]; a unit per query row, K and V tiles in shared memory."""
    bh, S = CUBE_POS_Y, q.shape[1]
    row = CUBE_POS_X * CUBE_DIM + UNIT_POS
    ks, vs = shared_array(f32, (BN, D)), shared_array(f32, (BN, D))
    qr, acc, p = local_array(f32, D), local_array(f32, D), local_array(f32, BN)
    for d in range(D):
        qr[d] = f32(q[bh, row, d]) * scale if row < S else 0.0
    m, total = -inf, 0.0
    for start in range(0, min(S, (CUBE_POS_X + 1) * CUBE_DIM), BN):
        for i in range(UNIT_POS, BN * D, CUBE_DIM):
            r, c = i // D, i % D
            ks[r, c] = f32(k[bh, start + r, c]) if start + r < S else 0.0
            vs[r, c] = f32(v[bh, start + r, c]) if start + r < S else 0.0
        sync_cube()
        m2 = m
        for j in range(BN):
            s = 0.0
            for d in range(D):
                s += qr[d] * ks[j, d]
            p[j] = s if start + j <= row else -inf
            m2 = max(m2, p[j])
        alpha = exp(m - m2)
        total *= alpha
        for d in range(D):
            acc[d] *= alpha
        for j in range(BN):
            e = exp(p[j] - m2)
            total += e
            for d in range(D):
                acc[d] += e * vs[j, d]
        m = m2
        sync_cube()
    if row < S:
        for d in range(D):
            o[bh, row, d] = T(acc[d] / total)


def _flash():
    (q, k, v), o = torch.randn(3, 8, 500, 64), blank(8, 500, 64)
    return beside_torch(
        lambda: flash.launch((8, 8), 64, q, k, v, o, 0.125),
        o,
        lambda: functional.scaled_dot_product_attention(q[None], k[None], v[None], is_causal=True)[
            0
        ],
    )


@cube
def flash_mma(q: Array[f16], k: Array[f16], v: Array[f16], o: Array[f16], S: i32, scale: f32):
    """Causal, D = 64, S a multiple of 64; a plane per 16 rows. Fragments are opaque, so the scores
    and the output accumulator both go through shared memory on every trip."""
    ss, ps = shared_array(f32, (4, 16 * 64), align=32), shared_array(f16, (4, 16 * 64), align=32)
    os = shared_array(f32, (4, 16 * 64), align=32)
    s, p, out = ss[PLANE_POS], ps[PLANE_POS], os[PLANE_POS]
    base, r0 = CUBE_POS_Y * S * 64, CUBE_POS_X * 64 + PLANE_POS * 16
    r, c0 = UNIT_POS_PLANE // 2, UNIT_POS_PLANE % 2 * 32
    fq = [Matrix(f16, MatrixIdent.A, 16, 16, 16, MatrixLayout.RowMajor) for _ in range(4)]
    fp = Matrix(f16, MatrixIdent.A, 16, 16, 16, MatrixLayout.RowMajor)
    fk = Matrix(f16, MatrixIdent.B, 16, 16, 16, MatrixLayout.ColMajor)
    fv = Matrix(f16, MatrixIdent.B, 16, 16, 16, MatrixLayout.RowMajor)
    acc = Matrix(f32, MatrixIdent.Accumulator, 16, 16, 16)
    for d in unroll(range(4)):
        cmma.load(fq[d], q[base + r0 * 64 + d * 16 :], 64)
    for c in range(32):
        out[r * 64 + c0 + c] = 0.0
    m, total = -inf, 0.0
    for start in range(0, (CUBE_POS_X + 1) * 64, 64):
        for n in range(4):
            cmma.fill(acc, 0.0)
            for d in unroll(range(4)):
                cmma.load(fk, k[base + (start + n * 16) * 64 + d * 16 :], 64)
                cmma.execute(fq[d], fk, acc, acc)
            cmma.store(s[n * 16 :], acc, 64, MatrixLayout.RowMajor)
        sync_plane()
        m2 = m
        for c in range(32):
            if start + c0 + c <= r0 + r:
                m2 = max(m2, s[r * 64 + c0 + c] * scale)
        m2 = max(m2, plane_shuffle_xor(m2, 1))
        alpha, part = exp(m - m2), 0.0
        for c in range(32):
            at = r * 64 + c0 + c
            e = exp(s[at] * scale - m2) if start + c0 + c <= r0 + r else 0.0
            p[at] = f16(e)
            part += e
            out[at] *= alpha
        m, total = m2, total * alpha + part + plane_shuffle_xor(part, 1)
        sync_plane()
        for n in range(4):
            cmma.load_with_layout(acc, out[n * 16 :], 64, MatrixLayout.RowMajor)
            for d in range(4):
                cmma.load(fp, p[d * 16 :], 64)
                cmma.load(fv, v[base + (start + d * 16) * 64 + n * 16 :], 64)
                cmma.execute(fp, fv, acc, acc)
            cmma.store(out[n * 16 :], acc, 64, MatrixLayout.RowMajor)
        sync_plane()
    for c in range(32):
        o[base + (r0 + r) * 64 + c0 + c] = f16(out[r * 64 + c0 + c] / total)


def _flash_mma():
    """torch works in f32, on copies that are made beforehand."""
    (q, k, v), o = torch.randn(3, 8, 512, 64).half(), blank(8, 512, 64, dtype=torch.float16)
    widened = [tensor.float()[None] for tensor in (q, k, v)]
    return beside_torch(
        lambda: flash_mma.launch((8, 8), 128, q, k, v, o, 512, 0.125),
        o,
        lambda: functional.scaled_dot_product_attention(*widened, is_causal=True)[0],
        tolerance=2e-3,
    )


CASES = {"rope": _rope, "flash": _flash, "flash_cmma_f16": _flash_mma}
