"""Layer norm with a cube for each row. Planes sum first, so few values cross shared memory."""

import numpy as np

from cubecl import (
    CUBE_DIM,
    CUBE_POS,
    PLANE_DIM,
    PLANE_POS,
    UNIT_POS,
    UNIT_POS_PLANE,
    Array,
    Tensor,
    cube,
    f32,
    plane_sum,
    shared_array,
    sync_cube,
)
from cubecl.math import rsqrt

DIM = 128


@cube
def cube_sum(value: f32) -> f32:
    sums = shared_array(f32, CUBE_DIM // 32)  # No plane is narrower than 32.
    of_plane = plane_sum(value)
    if UNIT_POS_PLANE == 0:
        sums[PLANE_POS] = of_plane
    sync_cube()
    total = 0.0
    for plane in range(CUBE_DIM // PLANE_DIM):
        total += sums[plane]
    sync_cube()
    return total


@cube
def layer_norm(
    x: Tensor[f32], weight: Array[f32], bias: Array[f32], y: Tensor[f32], eps: f32
) -> None:
    row, columns = CUBE_POS, x.shape[1]

    total = 0.0
    for j in range(UNIT_POS, columns, CUBE_DIM):
        total += x[row, j]
    mean = cube_sum(total) / columns

    squares = 0.0
    for j in range(UNIT_POS, columns, CUBE_DIM):
        squares += (x[row, j] - mean) ** 2
    scale = rsqrt(cube_sum(squares) / columns + eps)

    for j in range(UNIT_POS, columns, CUBE_DIM):
        y[row, j] = (x[row, j] - mean) * scale * weight[j] + bias[j]


def main() -> None:
    random = np.random.default_rng(0)
    x = random.standard_normal((20, 300), np.float32)
    weight, bias = random.standard_normal((2, 300), np.float32)
    y = np.empty_like(x)

    layer_norm.launch(len(x), DIM, x, weight, bias, y, eps=1e-5)

    normal = (x - x.mean(axis=1, keepdims=True)) / np.sqrt(x.var(axis=1, keepdims=True) + 1e-5)
    np.testing.assert_allclose(y, normal * weight + bias, atol=1e-5)
    print(f"layer norm of {x.shape} matches NumPy")


if __name__ == "__main__":
    main()
