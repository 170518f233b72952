"""How Rust spells types and constants."""

import math

import numpy as np

from cubecl._backends.rust.syntax import UNARY, Expr, call
from cubecl._compiler.ir import numbers
from cubecl._compiler.ir.nodes import Argument
from cubecl._compiler.ir.numbers import Number
from cubecl.types import ScalarType, bf16, bool_, e4m3, e5m2, f16, f32, flex32, tf32, u8

# The types that upstream's prelude lacks, by the crate that has them.
IMPORTS = {"cubecl": (e4m3, e5m2), "half": (bf16, f16)}


def type_name(ty: ScalarType, width: int | None = None) -> str:
    """With a width, the name of a vector."""
    name = "bool" if ty is bool_ else ty.name
    return f"Vector<{name}, Const<{width}>>" if width else name


def path(name: str) -> str:
    """A type as it stands before `::`."""
    return name.replace("<", "::<", 1)


def is_converted(argument: Argument) -> bool:
    """Whether the kernel computes with another type than an argument's items have."""
    is_one_lane = argument.is_vector and argument.buffer is not None and argument.buffer.width == 1
    return is_one_lane or argument.scalar in (flex32, tf32)


def constant(ty: ScalarType, value: Number) -> Expr:
    if ty in (f16, bf16):
        return call(f"{ty.name}::new", ty, constant(f32, value))
    if ty in (e4m3, e5m2):  # A cast would saturate an infinity.
        return call(f"{ty.name}::reinterpret", ty, constant(u8, numbers.to_bits(ty, value)))
    if ty is bool_:
        return Expr("true" if value else "false", ty, value=value)
    if not math.isfinite(value):
        name = "NAN" if value != value else "INFINITY" if value > 0 else "NEG_INFINITY"
        return Expr(f"{ty.name}::{name}", ty, value=value)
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
