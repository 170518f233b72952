"""Scientific and graphics kernels. Each is followed by its peer, written in Numba for a CPU.

Each topic's `CASES` maps a name to a function that takes a random generator and gives a `Problem`.
"""

import numpy as np


def build(make):
    return make(np.random.default_rng(0))
