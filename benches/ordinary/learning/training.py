"""What only training needs: a loss with its gradient, dropout, and an embedding's gradient."""

from functools import partial
from typing import TypeVar

import torch
from torch.nn import functional

from benches.ordinary.case import Case
from benches.ordinary.learning.common import beside_torch, blank, block_max, block_sum
from cubecl import (
    ABSOLUTE_POS,
    CUBE_DIM,
    CUBE_POS,
    UNIT_POS,
    Array,
    Atomic,
    Tensor,
    Vector,
    bitcast,
    cube,
    f32,
    i64,
    u16,
    u32,
    u64,
    unroll,
)
from cubecl.math import exp, inf, log

T = TypeVar("T")


@cube
def cross_entropy(logits: Tensor[T], target: Array[i64], loss: Array[f32], grad: Tensor[T]):
    """Online softmax, loss and gradient in one kernel."""
    row, n = CUBE_POS, logits.shape[1]
    t = target[row]
    if t == -100:
        for j in range(UNIT_POS, n, CUBE_DIM):
            grad[row, j] = T(0)
        if UNIT_POS == 0:
            loss[row] = 0.0
        return
    m, s = -inf, 0.0
    for j in range(UNIT_POS, n, CUBE_DIM):
        v = f32(logits[row, j])
        m2 = max(m, v)
        s = s * exp(m - m2) + exp(v - m2)
        m = m2
    top = block_max(m)
    lse = top + log(block_sum(s * exp(m - top)))
    if UNIT_POS == 0:
        loss[row] = lse - f32(logits[row, t])
    for j in range(UNIT_POS, n, CUBE_DIM):
        grad[row, j] = T(exp(f32(logits[row, j]) - lse) - (1.0 if j == t else 0.0))


def _cross_entropy():
    logits, target = torch.randn(64, 50257, requires_grad=True), torch.randint(50257, (64,))
    target[3] = -100  # torch's mark for a row to ignore.
    loss, grad = blank(64), blank(64, 50257)

    def peer():
        losses = functional.cross_entropy(logits, target, reduction="none")
        return losses, torch.autograd.grad(losses.sum(), logits)[0]

    return beside_torch(
        lambda: cross_entropy.launch(64, 256, logits, target, loss, grad), (loss, grad), peer
    )


@cube
def mulhilo(a, b):
    p = u64(a) * u64(b)
    return u32(p >> 32), u32(p)


@cube
def philox(c0, c1, c2, c3, k0, k1):
    """Philox4x32-10: four random words from a counter and a key."""
    for _ in unroll(range(10)):
        h0, l0 = mulhilo(0xD2511F53, c0)
        h1, l1 = mulhilo(0xCD9E8D57, c2)
        c0, c1, c2, c3 = h1 ^ c1 ^ k0, l1, h0 ^ c3 ^ k1, l0
        k0 += 0x9E3779B9
        k1 += 0xBB67AE85
    return c0, c1, c2, c3


@cube
def dropout(x: Array[Vector[f32, 4]], y: Array[Vector[f32, 4]], p: f32, seed: u64):
    i = ABSOLUTE_POS
    if i < len(x):
        r = philox(u32(i), u32(0), u32(0), u32(0), u32(seed), u32(seed >> 32))
        v = x[i]
        for lane in unroll(range(4)):
            v[lane] = v[lane] / (1.0 - p) if f32(r[lane] >> 8) * 2.0**-24 >= p else 0.0
        y[i] = v


def _dropout():
    """The two draw different numbers, so each result is checked on its own."""
    x, y = torch.ones(1 << 21), blank(1 << 21)

    def ours():
        dropout.launch(2048, 256, x, y, 0.5, 0)
        return y

    def check(once):
        result = once()
        assert result.unique().tolist() == [0, 2]
        assert abs(result.mean() - 1) < 5e-3
        if result is y:
            # Random123's answer for a zero counter and key is 6627e8d5 e169c58d bc57ac4c 9b00dbd8.
            assert y[:4].tolist() == [0, 2, 2, 2]

    return Case(ours, lambda: functional.dropout(x, 0.5), check)


@cube
def emb_bwd(dy: Tensor[T], ids: Array[i64], dw: Tensor[Atomic[T]]):
    t = ids[CUBE_POS]
    for j in range(UNIT_POS, dy.shape[1], CUBE_DIM):
        dw[t, j].fetch_add(dy[CUBE_POS, j])


@cube
def emb_bwd_cas(dy: Tensor[Vector[T, 2]], ids: Array[i64], dw: Tensor[Atomic[u32]]):
    """16-bit atomics by hand: dw is the 16-bit tensor viewed as u32."""
    t = ids[CUBE_POS]
    for j in range(UNIT_POS, dy.shape[1], CUBE_DIM):
        old = dw[t, j].load()
        while True:
            g = dy[CUBE_POS, j]
            lo, hi = bitcast(u16(old), T) + g[0], bitcast(u16(old >> 16), T) + g[1]
            new = u32(bitcast(lo, u16)) | u32(bitcast(hi, u16)) << 16
            seen = dw[t, j].compare_exchange(old, new)
            if seen == old:
                break
            old = seen


def _emb_bwd(dtype, tolerance):
    dy, ids = torch.randn(2048, 768).to(dtype), torch.randint(1000, (2048,))
    dw = blank(1000, 768, dtype=dtype)

    def launch():
        dw.zero_()
        if dtype == torch.float32:
            emb_bwd.launch(2048, 256, dy, ids, dw)
        else:
            emb_bwd_cas.launch(2048, 128, dy, ids, dw.view(torch.uint32))

    def peer():
        return torch.ops.aten.embedding_dense_backward(dy, ids, 1000, -1, False)

    return beside_torch(launch, dw, peer, tolerance)


CASES = {
    "cross_entropy": _cross_entropy,
    "dropout": _dropout,
    "emb_bwd_f32": partial(_emb_bwd, torch.float32, 1e-5),
    "emb_bwd_f16_cas": partial(_emb_bwd, torch.float16, 2e-2),
    "emb_bwd_bf16_cas": partial(_emb_bwd, torch.bfloat16, 2e-2),
}
