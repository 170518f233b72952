"""How Metal spells types and constants."""

from typing import ClassVar

from cubecl._backends.cpp.spelling import Spelling
from cubecl.cpp._declarations import cast
from cubecl.types import ScalarType, Type

_ATOMICS = {"i32": "atomic_int", "u32": "atomic_uint", "u64": "atomic_ulong", "f32": "atomic_float"}


class MetalSpelling(Spelling):
    dialect = "metal"
    scalars: ClassVar = {
        **Spelling.scalars,
        "i8": "char",
        "i16": "short",
        "i32": "int",
        "i64": "long",
        "u8": "uchar",
        "u16": "ushort",
        "u32": "uint",
        "u64": "uint64_t",
        "f16": "half",
        "bf16": "bfloat",
    }

    def atomic_name(self, inner: Type) -> str | None:
        return _ATOMICS.get(inner.name) if isinstance(inner, ScalarType) else None

    def array_constant(self, value: float, ty: ScalarType) -> str:
        if isinstance(value, float) and not ty.is_float:
            # Metal would round the literal to float before the cast.
            value = int(cast(value, ty))
        return super().array_constant(value, ty)
