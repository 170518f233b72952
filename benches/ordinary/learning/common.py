"""What the cases beside torch share: their check, and reductions over a cube."""

import torch

from benches.ordinary.case import Case, assert_close
from cubecl import (
    CUBE_DIM,
    PLANE_DIM,
    PLANE_POS,
    UNIT_POS_PLANE,
    cube,
    f32,
    plane_max,
    plane_sum,
    shared_array,
    sync_cube,
)
from cubecl.math import inf


def blank(*shape, dtype=torch.float32):
    """An output, filled with what no right result holds."""
    return torch.full(shape, torch.nan if dtype.is_floating_point else -1, dtype=dtype)


def beside_torch(launch, outputs, peer, tolerance=1e-5):
    """`launch()` must leave in `outputs`, a tensor or a tuple of them, what `peer()` returns.

    The tolerance is a share of the largest expected magnitude.
    """

    def ours():
        launch()
        return outputs

    def check(once):
        for got, expected in zip(_arrays(once()), _arrays(peer()), strict=True):
            assert_close(got, expected, tolerance)

    return Case(ours, peer, check)


def _arrays(result):
    tensors = result if isinstance(result, tuple) else [result]
    return [tensor.detach().double().numpy() for tensor in tensors]


@cube
def block_sum(v):
    s = shared_array(f32, 32)
    v = plane_sum(v)
    if UNIT_POS_PLANE == 0:
        s[PLANE_POS] = v
    sync_cube()
    return plane_sum(s[UNIT_POS_PLANE] if UNIT_POS_PLANE < CUBE_DIM // PLANE_DIM else 0.0)


@cube
def block_max(v):
    s = shared_array(f32, 32)
    v = plane_max(v)
    if UNIT_POS_PLANE == 0:
        s[PLANE_POS] = v
    sync_cube()
    return plane_max(s[UNIT_POS_PLANE] if UNIT_POS_PLANE < CUBE_DIM // PLANE_DIM else -inf)
