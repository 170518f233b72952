"""`print` in a kernel."""

from collections.abc import Iterator
from typing import Any

from cubecl._compiler.frontend import structs
from cubecl._compiler.frontend.arithmetic import lanes_of
from cubecl._compiler.frontend.context import Context
from cubecl._compiler.frontend.conversion import typed
from cubecl._compiler.frontend.values import (
    RuntimeLiteral,
    Text,
    Value,
    describe,
    is_complex,
    is_static,
)
from cubecl._compiler.ir import numbers, ops
from cubecl._compiler.ir.attributes import Format
from cubecl._compiler.ir.nodes import Node
from cubecl._errors import CompileError
from cubecl.types import f32
from cubecl.types._structs import is_struct


def print_(b: Context, values: tuple[Any, ...], options: dict[str, Any]) -> None:
    """Print once for each unit that gets here."""
    separator, end = options.pop("sep", " "), options.pop("end", "\n")
    options.pop("flush", None)
    if options or not isinstance(separator, str) or not isinstance(end, str):
        raise CompileError("print() in a kernel takes values, and strings for sep= and end=")
    texts, operands = [""], []
    for piece in (*_joined(b, values, separator), end):
        if isinstance(piece, str):
            texts[-1] += piece
        else:
            operands.append(piece)
            texts.append("")
    b.emit(ops.PRINT, operands, None, Format(tuple(texts)))


def _joined(b: Context, values: Any, separator: str) -> Iterator[str | Node]:
    for position, value in enumerate(values):
        yield separator if position else ""
        yield from _pieces(b, value)


def _pieces(b: Context, value: Any) -> Iterator[str | Node]:
    if is_static(value):
        yield str(value)
    elif isinstance(value, Text):
        yield from _joined(b, value.parts, "")
    elif isinstance(value, Value) and value.kind.lanes:
        yield from _pieces(b, lanes_of(value))
    elif isinstance(value, Value | RuntimeLiteral):
        (node,) = typed(b, value).lanes
        yield b.cast(node, f32) if node.type in numbers.NARROW_FLOATS else node
    elif is_complex(value):
        yield from ("complex(", *_joined(b, (value.real, value.imag), ", "), ")")
    elif is_struct(type(value)):
        yield f"{type(value).__name__}("
        for position, (name, field) in enumerate(structs.fields(b, value).items()):
            yield from (f"{', ' if position else ''}{name}=", *_pieces(b, field))
        yield ")"
    elif isinstance(value, tuple | list):
        opening, closing = "[]" if isinstance(value, list) else "()"
        yield from (opening, *_joined(b, value, ", "), closing)
    else:
        raise CompileError(f"cannot print {describe(value)}: print its items")
