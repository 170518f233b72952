"""Launches upstream's text for a kernel. It takes structs, odd vectors and views as words."""

import re

import numpy as np

from cubecl import Array, Atomic, Tensor
from cubecl.types import ScalarType
from tests.support.suite import dtype

WORDS = re.compile(r"/// `(\w+)` has \d+ `(Atomic<)?(\w+)>?` for each item(, and a contiguous)?")


def launch(built, cube_count, cube_dim, *args):
    """Pass each argument as the heading of the Rust asks."""
    signature = dict(built._with_text.keywords["signature"])
    arguments = dict(zip(signature, args, strict=True))
    for name, is_atomic, word, has_axis in WORDS.findall(built.rust):
        ty, array = ScalarType(word), arguments[name]
        kind = Tensor if signature[name].kind == "tensor" else Array
        signature[name] = kind[Atomic[ty] if is_atomic else ty]
        arguments[name] = (array[..., np.newaxis] if has_axis else array).view(dtype(ty))
    raw = built._with_text(built.cuda, signature=signature)
    raw.launch(cube_count, cube_dim, *arguments.values())
