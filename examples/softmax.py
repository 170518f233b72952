"""Softmax with a cube for each row. Two reductions share one helper and one shared array."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from cubecl import CUBE_DIM, CUBE_POS, UNIT_POS, Array, Tensor, cube, f32, shared_array, sync_cube

DIM = 256


@cube
def across_cube(scratch: Array[f32], value: f32, combine: Callable[[f32, f32], f32]) -> f32:
    """Combine the values of all units, and give every unit the result."""
    scratch[UNIT_POS] = value
    sync_cube()
    stride = CUBE_DIM // 2
    while stride > 0:
        if UNIT_POS < stride:
            scratch[UNIT_POS] = combine(scratch[UNIT_POS], scratch[UNIT_POS + stride])
        sync_cube()
        stride //= 2
    result = scratch[0]
    sync_cube()
    return result


@cube
def softmax(x: Tensor[f32], y: Tensor[f32]) -> None:
    row, columns = CUBE_POS, x.shape[1]
    scratch = shared_array(f32, CUBE_DIM)

    largest = -math.inf
    for j in range(UNIT_POS, columns, CUBE_DIM):
        largest = max(largest, x[row, j])
    largest = across_cube(scratch, largest, max)

    total = 0.0
    for j in range(UNIT_POS, columns, CUBE_DIM):
        e = math.exp(x[row, j] - largest)
        y[row, j] = e
        total += e
    total = across_cube(scratch, total, lambda a, b: a + b)

    for j in range(UNIT_POS, columns, CUBE_DIM):
        y[row, j] /= total


def reference(x: NDArray[np.float32]) -> NDArray[np.floating]:
    e = np.exp(x - x.max(axis=1, keepdims=True))
    return np.asarray(e / e.sum(axis=1, keepdims=True))


def main() -> None:
    x = np.random.default_rng(0).standard_normal((20, 1000), np.float32)
    y = np.empty_like(x)

    softmax.launch(len(x), DIM, x, y)

    np.testing.assert_allclose(y, reference(x), rtol=1e-5)
    print(f"softmax of {x.shape} matches NumPy")


if __name__ == "__main__":
    main()
