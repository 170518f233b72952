"""RMS norm with its gradient, and layer norm. Each has a cube for each row."""

from functools import partial
from typing import TypeVar

import torch
from torch.nn import functional

from benches.ordinary.learning.common import beside_torch, blank, block_sum
from cubecl import (
    CUBE_DIM,
    CUBE_POS,
    UNIT_POS,
    Array,
    Atomic,
    Tensor,
    cube,
    f32,
)
from cubecl.math import rsqrt

T = TypeVar("T")


@cube
def rms_fwd(x: Tensor[T], w: Array[T], y: Tensor[T], rstd: Array[f32], eps: f32):
    row, n = CUBE_POS, x.shape[1]
    acc = 0.0
    for j in range(UNIT_POS, n, CUBE_DIM):
        v = f32(x[row, j])
        acc += v * v
    r = rsqrt(block_sum(acc) / n + eps)
    if UNIT_POS == 0:
        rstd[row] = r
    for j in range(UNIT_POS, n, CUBE_DIM):
        y[row, j] = T(f32(x[row, j]) * r * f32(w[j]))


def _rms_fwd(dtype, tolerance):
    x, w = torch.randn(1024, 2048).to(dtype), torch.randn(2048).to(dtype)
    y, rstd = blank(1024, 2048, dtype=dtype), blank(1024)
    return beside_torch(
        lambda: rms_fwd.launch(1024, 256, x, w, y, rstd, 1e-6),
        y,
        lambda: functional.rms_norm(x, (2048,), w, 1e-6),
        tolerance,
    )


@cube
def rms_bwd(
    dy: Tensor[T],
    x: Tensor[T],
    w: Array[T],
    rstd: Array[f32],
    dx: Tensor[T],
    dw: Array[Atomic[f32]],
):
    row, n = CUBE_POS, x.shape[1]
    r = rstd[row]
    acc = 0.0
    for j in range(UNIT_POS, n, CUBE_DIM):
        acc += f32(dy[row, j]) * f32(w[j]) * f32(x[row, j])
    c = block_sum(acc) * r * r / n
    for j in range(UNIT_POS, n, CUBE_DIM):
        g, v = f32(dy[row, j]), f32(x[row, j])
        dx[row, j] = T(r * (g * f32(w[j]) - v * c))
        dw[j].fetch_add(g * v * r)


def _rms_bwd():
    x, w = torch.randn(1024, 2048, requires_grad=True), torch.randn(2048, requires_grad=True)
    dy, rstd = torch.randn(1024, 2048), (x.detach().pow(2).mean(1) + 1e-6).rsqrt()
    dx, dw = blank(1024, 2048), blank(2048)
    y = functional.rms_norm(x, (2048,), w, 1e-6)
    return beside_torch(
        lambda: rms_bwd.launch(1024, 256, dy, x, w, rstd, dx, dw.zero_()),
        (dx, dw),
        lambda: torch.autograd.grad(y, (x, w), dy, retain_graph=True),
    )


@cube
def layer_norm(x: Tensor[f32], w: Array[f32], b: Array[f32], y: Tensor[f32]):
    row, n = CUBE_POS, x.shape[1]
    s = 0.0
    for j in range(UNIT_POS, n, CUBE_DIM):
        s += x[row, j]
    mean, s = block_sum(s) / n, 0.0
    for j in range(UNIT_POS, n, CUBE_DIM):
        s += (x[row, j] - mean) ** 2
    r = rsqrt(block_sum(s) / n + 1e-5)
    for j in range(UNIT_POS, n, CUBE_DIM):
        y[row, j] = (x[row, j] - mean) * r * w[j] + b[j]


def _layer_norm():
    x, (w, b), y = torch.randn(2048, 768), torch.randn(2, 768), blank(2048, 768)
    return beside_torch(
        lambda: layer_norm.launch(2048, 256, x, w, b, y),
        y,
        lambda: functional.layer_norm(x, (768,), w, b),
    )


CASES = {
    "rms_fwd_f32": partial(_rms_fwd, torch.float32, 1e-5),
    "rms_fwd_bf16": partial(_rms_fwd, torch.bfloat16, 1e-2),
    "rms_fwd_f16": partial(_rms_fwd, torch.float16, 1e-2),
    "rms_bwd": _rms_bwd,
    "layer_norm": _layer_norm,
}
