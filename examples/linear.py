"""A linear layer, `x @ weight.T + bias`. The bias is optional, and the rows are views."""

import numpy as np

from cubecl import ABSOLUTE_POS_X, ABSOLUTE_POS_Y, Array, Tensor, cube, f32

DIM = (32, 8)


@cube
def linear(x: Tensor[f32], weight: Tensor[f32], y: Tensor[f32], bias: Array[f32] | None) -> None:
    row, column = ABSOLUTE_POS_Y, ABSOLUTE_POS_X
    if row < len(x) and column < len(weight):
        total = 0.0 if bias is None else bias[column]
        for a, b in zip(x[row, :], weight[column, :], strict=False):
            total += a * b
        y[row, column] = total


def main() -> None:
    random = np.random.default_rng(0)
    x = random.standard_normal((20, 64), np.float32)
    weight = random.standard_normal((50, 64), np.float32)
    bias, y = random.standard_normal(50, np.float32), np.empty((20, 50), np.float32)

    linear.launch_over(y.shape[::-1], x, weight, y, bias)
    np.testing.assert_allclose(y, x @ weight.T + bias, atol=1e-4)

    linear.launch_over(y.shape[::-1], x, weight, y, None)
    np.testing.assert_allclose(y, x @ weight.T, atol=1e-4)
    print(f"a layer of {weight.shape}, with and without its bias, matches NumPy")


if __name__ == "__main__":
    main()
