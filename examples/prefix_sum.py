"""Inclusive prefix sums along rows: a cube walks its row a chunk at a time, scanning by planes."""

import numpy as np

from cubecl import (
    CUBE_DIM,
    CUBE_POS,
    PLANE_DIM,
    PLANE_POS,
    UNIT_POS,
    UNIT_POS_PLANE,
    Tensor,
    cube,
    i32,
    plane_inclusive_sum,
    shared_array,
    sync_cube,
)

DIM = 256


@cube
def prefix_sum(x: Tensor[i32], y: Tensor[i32]) -> None:
    row, columns = CUBE_POS, x.shape[1]
    totals = shared_array(i32, CUBE_DIM // 32)  # No plane is narrower than 32.
    carry = 0
    for start in range(0, columns, CUBE_DIM):
        j = start + UNIT_POS
        scan = plane_inclusive_sum(x[row, j] if j < columns else 0)
        if UNIT_POS_PLANE == PLANE_DIM - 1:
            totals[PLANE_POS] = scan
        sync_cube()
        for plane in range(CUBE_DIM // PLANE_DIM):
            if plane == PLANE_POS and j < columns:
                y[row, j] = carry + scan
            carry += totals[plane]
        sync_cube()


def main() -> None:
    x = np.random.default_rng(0).integers(-100, 100, (5, 1000), np.int32)
    y = np.empty_like(x)

    prefix_sum.launch(len(x), DIM, x, y)

    np.testing.assert_array_equal(y, x.cumsum(axis=1))
    print(f"the prefix sums of {x.shape} match NumPy")


if __name__ == "__main__":
    main()
