"""How a dialect of C++ spells types and constants."""

import math
from decimal import ROUND_HALF_UP, Context, Decimal
from typing import ClassVar

import numpy as np

from cubecl._core import decode_scalar, encode_scalar
from cubecl._errors import CompileError
from cubecl.types import AtomicType, ScalarType, Type, VectorType, bf16, bool_, f16, f64, i32, u32


class Spelling:
    """Each dialect is a subclass. It lacks the scalar types that its table leaves out."""

    dialect: ClassVar[str]
    scalars: ClassVar[dict[str, str]] = {
        "bool": "bool",
        **dict.fromkeys(("f32", "flex32", "tf32"), "float"),
        **{f"i{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
        **{f"u{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
    }
    # Infinity and NaN, as float and as double, with no header.
    non_finite: ClassVar[dict[str, tuple[str, str]]] = {
        "inf": ("__builtin_inff()", "__builtin_inf()"),
        "nan": ('__builtin_nanf("")', '__builtin_nan("")'),
    }
    # Floats of up to this many bytes are held in integers.
    widest_bit_pattern: ClassVar[int] = 1
    # A vector is aligned to its size up to this. No GPU moves more bytes in one instruction.
    widest_vector_alignment: ClassVar[int] = 16

    def type_name(self, item: Type) -> str:
        """A scalar, a vector of one, or an atomic of either. An `isize` must be resolved."""
        name = None
        if isinstance(item, VectorType):
            lane = self.type_name(item.inner)
            name = lane if item.vectorization == 1 else f"{lane}_{item.vectorization}"
        elif isinstance(item, AtomicType):
            name = self.atomic_name(item.inner)
        elif isinstance(item, ScalarType):
            name = self.scalars.get(item.name)
        if name is None:
            feature = f"atomic {item.inner!r}" if isinstance(item, AtomicType) else repr(item)
            raise CompileError(f"the {self.dialect} dialect has no {feature}")
        return name

    def atomic_name(self, inner: Type) -> str | None:
        """The type of an atomic, if the dialect has it."""
        return self.type_name(inner)

    def constant(self, value: float, ty: ScalarType) -> str:
        """An expression of exactly the type `ty`, rounded to it. It may begin with a minus sign."""
        name = self.type_name(ty)
        bits = encode_scalar(ty.name, value)
        if ty is bool_:
            return "true" if value else "false"
        if ty is i32:
            return "(-2147483647 - 1)" if value == -(2**31) else str(int(value))
        if ty is u32:
            return f"{int(value)}u"
        if ty.is_integer:
            return f"{name}({_integer(int(value))})"
        if self._is_bit_pattern(ty):
            return f"{name}({bits:#x})"
        number = self._float(decode_scalar(ty.name, bits), ty, suffix="" if ty is f64 else "f")
        return f"{name}({number})" if ty.size == 2 else number

    def array_constant(self, value: float, ty: ScalarType) -> str:
        """A constant array's value in upstream's form: a number of its own kind, cast to `ty`."""
        name = self.type_name(ty)
        if self._is_bit_pattern(ty):
            return self.constant(value, ty)
        if isinstance(value, bool):
            # Braces forbid the conversions from bool that the 16-bit floats would need.
            return f"{name}({int(value)})" if ty in (f16, bf16) else str(value).lower()
        if ty.is_float:
            rounded = decode_scalar(ty.name, encode_scalar(ty.name, value))
            if not (isinstance(value, int) and value == rounded and abs(value) < 2**31):
                return f"{name}({self._float(rounded, ty)})"
        if isinstance(value, int):
            return f"{name}({_integer(value)})"
        return f"{name}({self._float(value, f64)})"

    def _is_bit_pattern(self, ty: ScalarType) -> bool:
        return ty.is_float and ty.size <= self.widest_bit_pattern

    def _float(self, value: float, ty: ScalarType, suffix: str = "") -> str:
        if not math.isfinite(value):
            sign = "-" if math.copysign(1, value) < 0 else ""
            return sign + self.non_finite[repr(abs(value))][ty is f64]
        digits = _shortest(value, np.float64 if ty is f64 else np.float32)
        if digits and not -4 <= digits.adjusted() < 16:
            return f"{digits:e}".replace("+", "") + suffix
        text = f"{digits:f}"
        return f"{text}{suffix}" if "." in text else f"{text}.0{suffix}"


def _integer(value: int) -> str:
    if value == -(2**63):
        return f"{value + 1} - 1"
    return f"{value}u" if value >= 2**63 else str(value)


def _shortest(value: float, precision: type[np.float32] | type[np.float64]) -> Decimal:
    """The fewest digits that give `value` back. Of two that are as near, the larger, as in Rust."""
    digits = Decimal(np.format_float_scientific(precision(value), trim="-"))
    rounding = Context(len(digits.as_tuple().digits), ROUND_HALF_UP)
    for candidate in (rounding.create_decimal_from_float(value), digits):
        # Without a suffix C++ reads the digits as a double, and so rounds them twice.
        if precision(float(candidate)) == precision(value):
            return candidate
    return Decimal(repr(value))
