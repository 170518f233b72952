"""A transpose through a shared tile, so that both the reads and the writes run along rows."""

import numpy as np

from cubecl import (
    CUBE_POS_X,
    CUBE_POS_Y,
    UNIT_POS_X,
    UNIT_POS_Y,
    Tensor,
    cube,
    f32,
    shared_array,
    sync_cube,
)

TILE = 16
DIM = (TILE, TILE)


@cube
def transpose(a: Tensor[f32], out: Tensor[f32]) -> None:
    tile = shared_array(f32, (TILE, TILE + 1))  # The spare column avoids a GPU's bank conflicts.
    top, left = CUBE_POS_Y * TILE, CUBE_POS_X * TILE
    y, x = UNIT_POS_Y, UNIT_POS_X
    if top + y < a.shape[0] and left + x < a.shape[1]:
        tile[y, x] = a[top + y, left + x]
    sync_cube()
    if left + y < out.shape[0] and top + x < out.shape[1]:
        out[left + y, top + x] = tile[x, y]


def main() -> None:
    rows, columns = 50, 70
    a = np.random.default_rng(0).standard_normal((rows, columns), np.float32)
    out = np.empty((columns, rows), np.float32)

    transpose.launch_over((columns, rows), a, out, cube_dim=DIM)

    np.testing.assert_array_equal(out, a.T)
    print(f"the transpose of {a.shape} matches NumPy")


if __name__ == "__main__":
    main()
