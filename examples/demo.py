"""Two kernels beside NumPy, the cost of a launch, and the info buffer that a launch packs.

Run it from the project's root, with `make demo` or `python -m examples.demo`.
"""

import timeit
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from cubecl import Tensor, f32
from cubecl.abi import Packer
from examples import gelu, stencil


def seconds(work: Callable[[], object], number: int = 1) -> float:
    return min(timeit.repeat(work, number=number, repeat=5)) / number


def compare(
    title: str,
    launch: Callable[[], None],
    out: NDArray[np.float32],
    reference: Callable[[], NDArray[np.floating]],
) -> None:
    launch()
    np.testing.assert_allclose(out, reference(), atol=1e-5)
    ours, numpy = seconds(launch), seconds(reference)
    print(f"{title}, checked against NumPy")
    print(f"  cubecl {ours * 1e3:.1f} ms, NumPy {numpy * 1e3:.1f} ms: {numpy / ours:.1f}x")


def main(side: int = 4096) -> None:
    field = np.random.default_rng(0).standard_normal((side, side), np.float32)

    x = field.ravel()
    y = np.empty_like(x)
    compare(
        f"GELU of {len(x):,} floats",
        lambda: gelu.gelu.launch_over(len(x), x, y),
        y,
        lambda: gelu.reference(x),
    )

    u = field[::2, 1:]
    rows, columns = u.shape[0] - 2, u.shape[1] - 2
    out = np.empty((rows, columns), np.float32)
    compare(
        f"Five-point stencil over the {u.shape} view field[::2, 1:]",
        lambda: stencil.stencil.launch_over((columns, rows), u, out, cube_dim=stencil.DIM),
        out,
        lambda: stencil.reference(u),
    )

    launch, a, b = gelu.gelu.launch, x[:1], y[:1]
    cost = seconds(lambda: launch(1, 1, a, b), number=20_000)
    print(f"One launch, with every check on: {cost * 1e9:.0f} ns")

    packer = Packer({"u": Tensor[f32], "out": Tensor[f32]})
    print("\nThe stencil's info buffer, in the format of CubeCL 0.10:")
    print(packer.explain(packer.pack(u, out)))


if __name__ == "__main__":
    main()
