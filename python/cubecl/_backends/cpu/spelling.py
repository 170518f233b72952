"""How the CPU's C++ spells types and constants."""

from typing import ClassVar

from cubecl._backends.cpp.spelling import Spelling


class CpuSpelling(Spelling):
    dialect = "cpu"
    scalars: ClassVar = {
        **Spelling.scalars,
        "f64": "double",
        **{name: name for name in ("f16", "bf16", "e4m3", "e5m2")},
    }
    widest_bit_pattern = 2
    widest_vector_alignment = 1  # An array of vectors is only as aligned as its scalars.
