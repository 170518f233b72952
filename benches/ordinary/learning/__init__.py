"""Machine learning kernels, beside torch's own operators.

Each topic's `CASES` maps a name to a function that gives a `Case`.
"""

import torch


def build(make):
    torch.manual_seed(0)
    return make()
