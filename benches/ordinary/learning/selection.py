"""The largest of each row of logits, and the largest eight. Each has a cube for each row."""

import torch

from benches.ordinary.learning.common import beside_torch, blank
from cubecl import (
    CUBE_DIM,
    CUBE_POS,
    PLANE_POS,
    UNIT_POS,
    UNIT_POS_PLANE,
    Array,
    Comptime,
    Tensor,
    cube,
    f32,
    i32,
    i64,
    local_array,
    plane_shuffle_xor,
    shared_array,
    sync_cube,
    unroll,
)
from cubecl.math import inf


@cube
def better(v, i, w, j):
    """The larger value with its index. The lower index wins a tie."""
    return (w, j) if w > v or (w == v and j < i) else (v, i)


@cube
def block_argmax(v, i):
    sv, si = shared_array(f32, 32), shared_array(i32, 32)
    for off in unroll((16, 8, 4, 2, 1)):
        v, i = better(v, i, plane_shuffle_xor(v, off), plane_shuffle_xor(i, off))
    if UNIT_POS_PLANE == 0:
        sv[PLANE_POS], si[PLANE_POS] = v, i
    sync_cube()
    v, i = sv[0], si[0]
    for p in range(1, CUBE_DIM // 32):
        v, i = better(v, i, sv[p], si[p])
    sync_cube()
    return v, i


@cube
def argmax(x: Tensor[f32], out: Array[i64]):
    v, i = -inf, 0
    for j in range(UNIT_POS, x.shape[1], CUBE_DIM):
        if x[CUBE_POS, j] > v:
            v, i = x[CUBE_POS, j], i32(j)
    v, i = block_argmax(v, i)
    if UNIT_POS == 0:
        out[CUBE_POS] = i


def _argmax():
    x, out = torch.randn(64, 50257), blank(64, dtype=torch.int64)
    return beside_torch(
        lambda: argmax.launch(64, 256, x, out), out, lambda: x.argmax(1), tolerance=0
    )


@cube
def topk(x: Tensor[f32], vals: Tensor[f32], idx: Tensor[i64], K: Comptime[int] = 8):
    """Each unit keeps a sorted list; the cube then pops the best K times."""
    bv, bi = local_array(f32, K), local_array(i32, K)
    for t in range(K):
        bv[t] = -inf
    for j in range(UNIT_POS, x.shape[1], CUBE_DIM):
        v = x[CUBE_POS, j]
        if v > bv[K - 1]:
            p = K - 1
            while p > 0 and bv[p - 1] < v:
                bv[p], bi[p] = bv[p - 1], bi[p - 1]
                p -= 1
            bv[p], bi[p] = v, i32(j)
    head = 0
    for t in range(K):
        v, i = block_argmax(bv[head], bi[head])
        if i == bi[head] and v == bv[head]:
            head += 1
        if UNIT_POS == 0:
            vals[CUBE_POS, t], idx[CUBE_POS, t] = v, i


def _topk():
    x, values, indices = torch.randn(64, 50257), blank(64, 8), blank(64, 8, dtype=torch.int64)
    return beside_torch(
        lambda: topk.launch(64, 256, x, values, indices),
        (values, indices),
        lambda: tuple(x.topk(8)),
        tolerance=0,
    )


CASES = {"argmax": _argmax, "topk": _topk}
