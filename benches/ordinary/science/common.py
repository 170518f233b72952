"""What the cases beside Numba share: its options, and their check."""

from collections.abc import Callable
from typing import NamedTuple

import numba
import numpy as np

from benches.ordinary.case import assert_close

F = np.float32  # Numba computes in float64 unless each constant says otherwise.
jit = numba.njit(parallel=True, fastmath=True, error_model="numpy")
inline = numba.njit(fastmath=True, error_model="numpy", inline="always")


class Problem(NamedTuple):
    """A kernel and a Numba function that must leave the same in `out`. It serves as a `Case`."""

    kernel: object
    cube_count: int | tuple[int, ...]
    cube_dim: int | tuple[int, ...]
    arguments: tuple
    out: np.ndarray  # One of the arguments.
    numba: Callable[..., None]
    tolerance: float = 1e-4  # As a share of the largest expected magnitude.
    misses: float = 0  # The share of items that may differ, where rounding decides a branch.

    def ours(self):
        self.kernel.launch(self.cube_count, self.cube_dim, *self.arguments)

    def peer(self):
        self.numba(*self.arguments)

    def check(self, once):
        assert_close(self._result(once), self._result(self.peer), self.tolerance, self.misses)

    def _result(self, work):
        self.out[...] = 0
        work()
        return self.out.copy()
