"""How Rust spells types and constants."""

import numpy as np

from cubecl._backends.rust.syntax import UNARY, Expr, call
from cubecl._compiler.ir import numbers
from cubecl._compiler.ir.numbers import Number
from cubecl.types import ScalarType, bf16, bool_, e4m3, e5m2, f16, f32

# The types that upstream's prelude lacks, by the crate that has them.
IMPORTS = {"cubecl": (e4m3, e5m2), "half": (bf16, f16)}


def type_name(ty: ScalarType, width: int | None = None) -> str:
    """With a width, the name of a vector."""
    name = "bool" if ty is bool_ else ty.name
    return f"Vector<{name}, Const<{width}>>" if width else name


def path(name: str) -> str:
    """A type as it stands before `::`."""
    return name.replace("<", "::<", 1)


def bits_type(ty: ScalarType) -> ScalarType:
    return ScalarType(f"u{ty.size_bits}")


def needs_bits(ty: ScalarType, value: Number) -> bool:
    """Upstream's C++ drops the sign of -0.0, and its WGSL has no infinity or NaN.

    Its cast to eight bits would saturate an infinity.
    """
    return ty in (e4m3, e5m2) or str(value) in ("-0.0", "inf", "-inf", "nan")


def constant(ty: ScalarType, value: Number) -> Expr:
    if ty in (f16, bf16):
        return call(f"{ty.name}::cast_from", ty, constant(f32, value))
    if needs_bits(ty, value):
        bits = f"{numbers.to_bits(ty, value):#x}_{bits_type(ty).name} /* {value} */"
        return call(f"{ty.name}::reinterpret", ty, bits)
    if ty is bool_:
        return Expr("true" if value else "false", ty, value=value)
    digits = str(
        np.float32(value) if ty is f32 else float(value) if ty.is_float else value
    ).replace("e+", "e")
    if digits.startswith("-"):
        # To the macro this is an expression, whose type is inferred too late.
        return Expr(f"{digits}{ty.name}", ty, UNARY, value=value)
    return Expr(f"{digits}{ty.name}", ty, value=value, bare=digits)


def string(text: str) -> str:
    """A literal of printable characters, tabs and line ends."""
    escapes = {ord(plain): f"\\{letter}" for plain, letter in zip('\n\t"\\', 'nt"\\', strict=True)}
    return f'"{text.translate(escapes)}"'
