"""Makes and converts complex numbers. Their arithmetic is written in `cubecl._language`."""

from typing import Any

import numpy as np

from cubecl._compiler.builtin import CLASSES
from cubecl._compiler.frontend import conversion
from cubecl._compiler.frontend.context import Context
from cubecl._compiler.frontend.values import UNTYPED_FLOAT, Kind, Value, describe, is_complex
from cubecl._errors import CompileError
from cubecl.types import ComplexType, f32
from cubecl.types._parameters import item_text


def make(real: Any, imag: Any) -> Any:
    """The number with these parts, as they are."""
    return CLASSES["Complex"](real, imag)


def as_struct(value: Any) -> Any:
    """A number as a complex one. Python's own keeps its parts as literals."""
    if isinstance(value, complex | np.complexfloating):
        return make(float(value.real), float(value.imag))
    return value if is_complex(value) else make(value, 0.0)


def from_parts(b: Context, real: Any, imag: Any) -> Any:
    """`complex(real, imag)`, whose parts get one type: `f32`, `f64` or an untyped float."""
    if imag is None and is_complex(real):
        return real
    parts = [real, 0.0 if imag is None else imag]
    kind = conversion.common_kind(parts)
    if kind.lanes:
        raise CompileError(f"the parts of a complex number are floats, not {kind}")
    if any(isinstance(p, Value) for p in parts) and not any(map(conversion.is_settled, parts)):
        return make(*(conversion.provisional(b, UNTYPED_FLOAT) for _ in parts))
    if not kind.scalar.is_float or kind.scalar.size < 4:
        kind = Kind(f32) if kind.scalar.is_float else UNTYPED_FLOAT
    return make(*conversion.convert_all(b, parts, kind))


def cast(b: Context, ty: ComplexType, args: list[Any], kwargs: dict[str, Any]) -> Any:
    """`complex64(z)` or `complex64(real, imag)`."""
    if kwargs or len(args) not in (1, 2):
        raise CompileError(f"{item_text(ty)}() takes one number, or a real and an imaginary part")
    z = make(*args) if args[1:] else as_struct(args[0])
    return from_parts(b, *(conversion.cast(b, part, Kind(ty.inner)) for part in (z.real, z.imag)))


def coerce(b: Context, value: Any, ty: ComplexType, into: str) -> Any:
    """A number as it is assigned to something of a complex type, which must not narrow it."""
    z = as_struct(value)
    for part in (z.real, z.imag):
        if conversion.is_settled(part) and part.type.size > ty.inner.size and part.type.is_float:
            raise CompileError(
                f"{into} takes {item_text(ty)}, and got {describe(value)}: "
                f"write {item_text(ty)}(...) around the value to convert it"
            )
    return make(*(conversion.coerce(b, part, Kind(ty.inner), into) for part in (z.real, z.imag)))
