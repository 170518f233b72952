"""How HIP spells types and constants."""

from typing import ClassVar

from cubecl._backends.cpp.spelling import Spelling


class HipSpelling(Spelling):
    dialect = "hip"
    scalars: ClassVar = {**Spelling.scalars, "f64": "double", "f16": "__half", "bf16": "__bf16"}
