"""A product of f16 matrices on `cmma` fragments: tensor cores on a GPU, plain loops on a CPU."""

import numpy as np

from cubecl import CUBE_DIM, CUBE_POS, PLANE_DIM, PLANE_POS, Array, cmma, cube, f16, f32, i32
from cubecl.cmma import Matrix, MatrixIdent, MatrixLayout

TILE = 16
DIM = 128


@cube
def tensor_core_matmul(
    a: Array[f16], b: Array[f16], c: Array[f32], depth: i32, columns: i32
) -> None:
    """A cube takes 16 rows of `c`, and its planes share their tiles. Sizes are multiples of 16."""
    left = Matrix(f16, MatrixIdent.A, TILE, TILE, TILE, MatrixLayout.RowMajor)
    right = Matrix(f16, MatrixIdent.B, TILE, TILE, TILE, MatrixLayout.RowMajor)
    total = Matrix(f32, MatrixIdent.Accumulator, TILE, TILE, TILE)
    row = CUBE_POS * TILE
    for column in range(PLANE_POS * TILE, columns, CUBE_DIM // PLANE_DIM * TILE):
        cmma.fill(total, 0.0)
        for k in range(0, depth, TILE):
            cmma.load(left, a[row * depth + k :], depth)
            cmma.load(right, b[k * columns + column :], columns)
            cmma.execute(left, right, total, total)
        cmma.store(c[row * columns + column :], total, columns, MatrixLayout.RowMajor)


def main() -> None:
    rows, depth, columns = 32, 48, 96
    random = np.random.default_rng(0)
    a = random.standard_normal((rows, depth)).astype(np.float16)
    b = random.standard_normal((depth, columns)).astype(np.float16)
    c = np.empty((rows, columns), np.float32)

    tensor_core_matmul.launch(rows // TILE, DIM, a, b, c, depth, columns)

    np.testing.assert_allclose(c, a.astype(np.float32) @ b.astype(np.float32), atol=1e-4)
    print(f"the product of {a.shape} and {b.shape} in f16 matches NumPy")


if __name__ == "__main__":
    main()
