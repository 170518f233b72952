"""Random numbers for kernels.

rng = Philox(seed, ABSOLUTE_POS)
x[ABSOLUTE_POS] = rng.normal()
"""

from cubecl._language.random import Philox

__all__ = ["Philox"]
