"""A matrix product through tiles in shared memory, with a unit for each result and a tuned tile."""

import numpy as np
from numpy.typing import NDArray

from cubecl import (
    ABSOLUTE_POS_X,
    ABSOLUTE_POS_Y,
    UNIT_POS_X,
    UNIT_POS_Y,
    Comptime,
    Tensor,
    autotune,
    cube,
    f32,
    shared_array,
    sync_cube,
)

TILE = 16
DIM = (TILE, TILE)


@cube
def tiled_matmul(
    a: Tensor[f32], b: Tensor[f32], c: Tensor[f32], tile: Comptime[int] = TILE
) -> None:
    tile_a = shared_array(f32, (tile, tile))
    tile_b = shared_array(f32, (tile, tile))
    rows, depth, columns = a.shape[0], a.shape[1], b.shape[1]
    row, column = ABSOLUTE_POS_Y, ABSOLUTE_POS_X
    y, x = UNIT_POS_Y, UNIT_POS_X

    total = 0.0
    for start in range(0, depth, tile):
        tile_a[y, x] = a[row, start + x] if row < rows and start + x < depth else 0.0
        tile_b[y, x] = b[start + y, column] if start + y < depth and column < columns else 0.0
        sync_cube()
        for k in range(tile):
            total += tile_a[y, k] * tile_b[k, x]
        sync_cube()
    if row < rows and column < columns:
        c[row, column] = total


@autotune(tile=[8, 16, 32])
def matmul(
    a: NDArray[np.float32], b: NDArray[np.float32], c: NDArray[np.float32], *, tile: int
) -> None:
    tiled_matmul.launch_over(c.shape[::-1], a, b, c, tile, cube_dim=(tile, tile))


def main() -> None:
    rows, depth, columns = 50, 40, 70
    random = np.random.default_rng(0)
    a = random.standard_normal((rows, depth), np.float32)
    b = random.standard_normal((depth, columns), np.float32)
    c = np.empty((rows, columns), np.float32)

    matmul(a, b, c)

    np.testing.assert_allclose(c, a @ b, atol=1e-4)
    print(f"the product of {a.shape} and {b.shape} matches NumPy")


if __name__ == "__main__":
    main()
