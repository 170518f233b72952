"""A five-point Laplacian. A `Tensor` follows strides, so a sliced view needs no copy."""

import numpy as np
from numpy.typing import NDArray

from cubecl import ABSOLUTE_POS_X, ABSOLUTE_POS_Y, Tensor, cube, f32

DIM = (64, 4)


@cube
def stencil(u: Tensor[f32], out: Tensor[f32]) -> None:
    """`out` covers the interior of `u`, so it is two shorter on each axis."""
    i, j = ABSOLUTE_POS_Y + 1, ABSOLUTE_POS_X + 1
    if i < u.shape[0] - 1 and j < u.shape[1] - 1:
        out[i - 1, j - 1] = u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1] - 4.0 * u[i, j]


def reference(u: NDArray[np.float32]) -> NDArray[np.floating]:
    return u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:] - 4.0 * u[1:-1, 1:-1]


def main() -> None:
    u = np.random.default_rng(0).standard_normal((100, 300), np.float32)[::2, 5::3]
    rows, columns = u.shape[0] - 2, u.shape[1] - 2
    out = np.empty((rows, columns), np.float32)

    stencil.launch_over((columns, rows), u, out, cube_dim=DIM)

    np.testing.assert_allclose(out, reference(u), atol=1e-5)
    print(f"the Laplacian of a strided {u.shape} view matches NumPy")


if __name__ == "__main__":
    main()
