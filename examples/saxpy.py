"""y += a * x, with one unit for each element."""

import numpy as np

from cubecl import ABSOLUTE_POS, Array, cube, f32

DIM = 256


@cube
def saxpy(a: f32, x: Array[f32], y: Array[f32]) -> None:
    i = ABSOLUTE_POS
    if i < len(y):
        y[i] += a * x[i]


def main() -> None:
    x, y = np.random.default_rng(0).standard_normal((2, 1000), np.float32)
    expected = y + 2.5 * x

    saxpy.launch_over(len(y), 2.5, x, y, cube_dim=DIM)

    np.testing.assert_allclose(y, expected, atol=1e-6)
    print(f"saxpy of {len(y)} elements matches NumPy")


if __name__ == "__main__":
    main()
