"""GELU in its tanh form: an early return, and the standard `math` module."""

import math

import numpy as np
from numpy.typing import NDArray

from cubecl import ABSOLUTE_POS, Array, cube, f32

DIM = 256
SCALE = math.sqrt(2 / math.pi)


@cube
def gelu(x: Array[f32], y: Array[f32]) -> None:
    i = ABSOLUTE_POS
    if i >= len(y):
        return
    v = x[i]
    y[i] = 0.5 * v * (1.0 + math.tanh(SCALE * (v + 0.044715 * v**3)))


def reference(x: NDArray[np.float32]) -> NDArray[np.floating]:
    return 0.5 * x * (1.0 + np.tanh(SCALE * (x + 0.044715 * x * x * x)))


def main() -> None:
    x = np.linspace(-6, 6, 1000, dtype=np.float32)
    y = np.empty_like(x)

    gelu.launch_over(len(y), x, y, cube_dim=DIM)

    np.testing.assert_allclose(y, reference(x), atol=1e-6)
    print(f"GELU of {len(y)} elements matches NumPy")


if __name__ == "__main__":
    main()
