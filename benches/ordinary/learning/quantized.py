"""A quantized matrix times a vector. torch is given the matrix already expanded to f32."""

from functools import partial

import torch

from benches.ordinary.learning.common import beside_torch, blank
from cubecl import (
    CUBE_DIM,
    CUBE_POS,
    PLANE_DIM,
    PLANE_POS,
    UNIT_POS_PLANE,
    Array,
    Comptime,
    Tensor,
    Vector,
    cube,
    f16,
    f32,
    i8,
    i32,
    plane_sum,
    unroll,
)


@cube
def matvec_i8(w: Tensor[i8], scale: Array[f32], x: Array[f32], y: Array[f32]):
    """A plane per row."""
    row = CUBE_POS * (CUBE_DIM // PLANE_DIM) + PLANE_POS
    if row < w.shape[0]:
        acc = 0.0
        for j in range(UNIT_POS_PLANE, w.shape[1], PLANE_DIM):
            acc += f32(w[row, j]) * x[j]
        acc = plane_sum(acc)
        if UNIT_POS_PLANE == 0:
            y[row] = acc * scale[row]


@cube
def matvec_i8v(
    w: Tensor[Vector[i8, 4]], scale: Array[f32], x: Array[Vector[f32, 4]], y: Array[f32]
):
    """The same, four items at a time."""
    row = CUBE_POS * (CUBE_DIM // PLANE_DIM) + PLANE_POS
    if row < w.shape[0]:
        acc = 0.0
        for j in range(UNIT_POS_PLANE, w.shape[1], PLANE_DIM):
            acc += Vector[f32, 4](w[row, j]).dot(x[j])
        acc = plane_sum(acc)
        if UNIT_POS_PLANE == 0:
            y[row] = acc * scale[row]


def _matvec_i8(kernel):
    w = torch.randint(-128, 128, (2048, 4096), dtype=torch.int8)
    scale, x, y = torch.randn(2048), torch.randn(4096), blank(2048)
    expanded = w * scale[:, None]
    return beside_torch(lambda: kernel.launch(512, 128, w, scale, x, y), y, lambda: expanded @ x)


@cube
def matvec_i4(
    w: Tensor[i32], scale: Tensor[f16], x: Array[f32], y: Array[f32], G: Comptime[int] = 128
):
    """GPTQ-like: 8 nibbles a word, a scale per group."""
    row = CUBE_POS * (CUBE_DIM // PLANE_DIM) + PLANE_POS
    if row < w.shape[0]:
        acc = 0.0
        for j in range(UNIT_POS_PLANE, w.shape[1], PLANE_DIM):
            word, part = w[row, j], 0.0
            for b in unroll(range(8)):
                part += f32(((word >> (4 * b)) & 15) - 8) * x[j * 8 + b]
            acc += part * f32(scale[row, j * 8 // G])
        acc = plane_sum(acc)
        if UNIT_POS_PLANE == 0:
            y[row] = acc


def _matvec_i4():
    w = torch.randint(-(2**31), 2**31, (2048, 512), dtype=torch.int32)
    scale, x, y = torch.randn(2048, 32).half(), torch.randn(4096), blank(2048)
    nibbles = ((w[..., None] >> torch.arange(0, 32, 4, dtype=torch.int32)) & 15) - 8
    expanded = (nibbles.view(2048, 32, 128) * scale.float()[..., None]).view(2048, 4096)
    return beside_torch(lambda: matvec_i4.launch(512, 128, w, scale, x, y), y, lambda: expanded @ x)


CASES = {
    "matvec_i8": partial(_matvec_i8, matvec_i8),
    "matvec_i8_vec4": partial(_matvec_i8, matvec_i8v),
    "matvec_i4": _matvec_i4,
}
