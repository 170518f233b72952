"""The ways to put run-time values in a string: f-strings, `format`, `str.format` and `%`."""

import re
from collections.abc import Mapping, Sequence
from itertools import count
from string import Formatter
from typing import Any

from cubecl._compiler.frontend import comptime
from cubecl._compiler.frontend.context import Context
from cubecl._compiler.frontend.conversion import cast, has_floats, require_number
from cubecl._compiler.frontend.values import Kind, Text, describe, is_static
from cubecl._errors import CompileError
from cubecl.types import i64

_CONVERSIONS = {"s": str, "r": repr, "a": ascii}
_PERCENT_FIELD = re.compile(
    r"(?s)%(?:\((?P<key>[^)]*)\))?(?P<flags>[-+ #0]*)(?P<width>\d*)(?P<precision>\.\d*|)[hlL]?"
    r"(?P<letter>.?)"
)


def joined(parts: Sequence[Any]) -> str | Text:
    """Strings and texts, one after another."""
    return "".join(parts) if is_static(parts) else Text([(part, "") for part in parts])


def formatted(value: Any, specification: Any = "", conversion: str | None = None) -> Any:
    """`f"{value!conversion:specification}"`."""
    if not isinstance(specification, str):
        raise CompileError(f"a format must be a compile-time string, not {describe(specification)}")
    if is_static(value):
        converted = comptime.run(_CONVERSIONS[conversion], value) if conversion else value
        return comptime.run(format, converted, specification)
    if conversion and specification:
        raise CompileError(f"a run-time value takes a format or !{conversion}, and not both")
    return Text([(value, specification)])


def with_fields(template: str, args: Sequence[Any], kwargs: Mapping[str, Any]) -> str | Text:
    """`template.format(*args, **kwargs)`."""
    parts, positions = [], count()
    fields: list[Any] = comptime.run(list, Formatter().parse(template))
    for text, name, specification, conversion in fields:
        parts.append(text)
        if name is None:
            continue
        key = name or str(next(positions))
        values = {**kwargs, **{str(position): value for position, value in enumerate(args)}}
        if key not in values or conversion not in (None, *_CONVERSIONS) or "{" in specification:
            raise CompileError(
                f"cannot fill the field {{{key}}} of {template!r}: in a kernel it takes the name "
                "or the number of an argument, and a plain format. An f-string can do more"
            )
        parts.append(formatted(values[key], specification, conversion))
    return joined(parts)


def with_percent(b: Context, template: str, operand: Any) -> str | Text:
    """`template % operand`."""
    fields = [field for field in _PERCENT_FIELD.finditer(template) if field[0] != "%%"]
    if any(field["letter"] == "*" for field in fields):
        raise CompileError("kernels do not support * in a format: use an f-string")
    # Python finds what is wrong with the template, and with the number of values.
    if isinstance(operand, dict):
        comptime.run(template.__mod__, dict.fromkeys(operand, 0))
        values = [operand[field["key"]] if field["key"] else operand for field in fields]
    else:
        values = list(operand) if isinstance(operand, tuple) else [operand]
        comptime.run(template.__mod__, (0,) * len(values))
    parts, end = [], 0
    for field, value in zip(fields, values, strict=True):
        parts += [template[end : field.start()] % (), _percent_field(b, field, value)]
        end = field.end()
    return joined([*parts, template[end:] % ()])


def _percent_field(b: Context, field: re.Match[str], value: Any) -> Any:
    flags, width, precision, letter = field.group("flags", "width", "precision", "letter")
    if is_static(value):
        return comptime.run(f"%{flags}{width}{precision}{letter}".__mod__, (value,))
    if letter in _CONVERSIONS and not width + precision:
        return formatted(value)
    if letter in _CONVERSIONS or (precision and letter in "diuoxX"):
        raise CompileError(f"kernels cannot print a run-time value by {field[0]!r}")
    require_number(value)
    if letter in "diu":
        letter, value = "d", cast(b, value, Kind(i64)) if has_floats([value]) else value
    sign = "+" if "+" in flags else " " * (" " in flags)
    zero = "0" * ("0" in flags and "-" not in flags)
    options = f"{'<' * ('-' in flags)}{sign}{'#' * ('#' in flags)}{zero}{width}"
    return formatted(value, f"{options}{'.0' if precision == '.' else precision}{letter}")
