"""A tree reduction in shared memory. Each launch leaves one sum for each cube."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from cubecl import (
    ABSOLUTE_POS,
    CUBE_DIM,
    CUBE_POS,
    UNIT_POS,
    Array,
    cube,
    f32,
    shared_array,
    sync_cube,
)

DIM = 256


@cube
def reduction(x: Array[f32], sums: Array[f32]) -> None:
    partial = shared_array(f32, CUBE_DIM)
    partial[UNIT_POS] = x[ABSOLUTE_POS] if ABSOLUTE_POS < len(x) else 0.0
    sync_cube()
    stride = CUBE_DIM // 2
    while stride > 0:
        if UNIT_POS < stride:
            partial[UNIT_POS] += partial[UNIT_POS + stride]
        sync_cube()
        stride //= 2
    if UNIT_POS == 0:
        sums[CUBE_POS] = partial[0]


def total(x: NDArray[np.float32], launch: Callable[..., None] = reduction.launch) -> float:
    while len(x) > 1:
        sums = np.empty(-(-len(x) // DIM), np.float32)
        launch(len(sums), DIM, x, sums)
        x = sums
    return float(x[0])


def main() -> None:
    x = np.random.default_rng(0).random(100_000, np.float32)

    np.testing.assert_allclose(total(x), x.sum(dtype=np.float64), rtol=1e-6)
    print(f"the sum of {len(x)} elements matches NumPy")


if __name__ == "__main__":
    main()
