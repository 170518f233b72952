"""What a case gives the harness, and how its results are compared."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np


class Case(NamedTuple):
    ours: Callable[[], object]
    peer: Callable[[], object]
    check: Callable[[Callable[[], object]], None]  # Calls either, and asserts that it did the work.


def assert_close(got, expected, tolerance, misses=0):
    """All but a share `misses` of the items are within `tolerance` times the largest expected."""
    got, expected = np.asarray(got, np.float64), np.asarray(expected, np.float64)
    assert got.shape == expected.shape, f"the shape is {got.shape}, not {expected.shape}"
    assert expected.any(), "the expected result is all zeros, which proves nothing"
    wrong = ~(abs(got - expected) <= tolerance * abs(expected).max())  # A NaN is wrong too.
    assert wrong.mean() <= misses, f"{wrong.sum():,} of {wrong.size:,} items are wrong"
