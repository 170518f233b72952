"""Words the failure of an `assert`, from what `report_failure` in control.hpp has recorded."""

import struct
from collections.abc import Sequence
from typing import TypeAlias

from cubecl._backends.cpu.faults import unit_name
from cubecl._backends.printf import specifier
from cubecl._compiler.ir.attributes import Format
from cubecl._compiler.ir.nodes import Node
from cubecl._compiler.ir.target import Target
from cubecl.types import ScalarType, bool_

VALUE_BYTES = 48
# The values, the cube, the unit, and the assertion's number from 1. The sanitizer leaves that at 0.
_RECORD = struct.Struct(f"={VALUE_BYTES}s3I2H")

# A value's code for `struct`, its specifier or a bool's two words, and the text that follows it.
_Field: TypeAlias = tuple[str, str | tuple[str, str], str]
# The location, the start of the message, and its fields. Plain tuples can go in the disk cache.
Assertion: TypeAlias = tuple[str, str, tuple[_Field, ...]]


def assertion_of(failure: Node) -> Assertion:
    """What it takes to word a `fail`."""
    message = failure.attribute(Format)
    fields = tuple(
        (_code(arg.type), how.words if arg.type is bool_ else specifier(arg.type, how, ""), after)
        for arg, (how, after) in zip(failure.args, message.fields(), strict=True)
    )
    return failure.location.render() if failure.location else "", message.texts[0], fields


def _code(ty: ScalarType) -> str:
    if ty.is_float:
        return "f" if ty.size == 4 else "d"
    code = {1: "b", 2: "h", 4: "i", 8: "q"}[ty.size]
    return code if ty.is_signed else code.upper()


def describe_failure(
    kernel: str, target: Target, assertions: Sequence[Assertion], record: Sequence[int]
) -> AssertionError | None:
    """The error for a fault record, unless the sanitizer wrote that."""
    data, *cube, unit, number = _RECORD.unpack(struct.pack("8q", *record))
    if not number:
        return None
    location, message, fields = assertions[number - 1]
    values = struct.unpack_from("=" + "".join(code for code, _, _ in fields), data)
    for value, (_, shown, after) in zip(values, fields, strict=True):
        message += (shown % value if isinstance(shown, str) else shown[bool(value)]) + after
    text = f"{kernel}: {unit_name(unit, target)} of cube {tuple(cube)} failed an assertion"
    return AssertionError(f"{text}{': ' * bool(message)}{message}\n{location}")
