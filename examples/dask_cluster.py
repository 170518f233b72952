"""A kernel run by Dask's workers. It travels as a pickle, and each worker compiles it once.

It needs `dask[distributed]`. For a real cluster, give `Client` the scheduler's address.
"""

from collections.abc import Callable
from typing import Any

import distributed
import numpy as np
from numpy.typing import NDArray

from cubecl import ABSOLUTE_POS, Array, Kernel, cube, f32, unroll

# Dask leaves these two without annotations, which a strict type checker asks for.
Client: Callable[..., Any] = distributed.Client
LocalCluster: Callable[..., Any] = distributed.LocalCluster


def polynomial(coefficients: tuple[float, ...]) -> Kernel:
    """A kernel with these coefficients, highest first, compiled into it."""

    @cube
    def evaluate(x: Array[f32], y: Array[f32]) -> None:
        i = ABSOLUTE_POS
        if i < len(y):
            total = 0.0
            for coefficient in unroll(coefficients):
                total = total * x[i] + coefficient
            y[i] = total

    return evaluate


def apply(x: NDArray[np.float32], kernel: Kernel) -> NDArray[np.float32]:
    x = np.require(x, requirements="A")  # An array that came off the wire may be unaligned.
    y = np.empty_like(x)
    kernel.launch_over(len(y), x, y)
    return y


def local_cluster() -> Any:
    # Each launch spreads over the cores itself, so a worker needs only one thread.
    return LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)


def main() -> None:
    coefficients = (0.5, -1.0, 2.0, 3.0)
    x = np.linspace(-1, 1, 1_000_000, dtype=np.float32)

    with local_cluster() as cluster, Client(cluster) as client:
        chunks = client.scatter(np.array_split(x, 8))
        results = client.map(apply, chunks, kernel=polynomial(coefficients))
        y = np.concatenate(client.gather(results))

    np.testing.assert_allclose(y, np.polyval(coefficients, x), atol=1e-5)
    print(f"a polynomial of {len(x)} elements, in {len(chunks)} chunks, matches NumPy")


if __name__ == "__main__":
    main()
