"""`print` in a kernel, and the message of an `assert`."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from cubecl._compiler.frontend import comptime, formats, structs
from cubecl._compiler.frontend.arithmetic import lanes_of
from cubecl._compiler.frontend.context import Context
from cubecl._compiler.frontend.conversion import typed
from cubecl._compiler.frontend.formats import Piece
from cubecl._compiler.frontend.values import (
    RuntimeLiteral,
    Text,
    Value,
    describe,
    is_complex,
    is_static,
)
from cubecl._compiler.ir import ops
from cubecl._compiler.ir.attributes import Conversion, Format
from cubecl._compiler.ir.nodes import Node, Op
from cubecl._errors import CompileError
from cubecl.types._structs import is_struct


def print_(b: Context, values: tuple[Any, ...], options: dict[str, Any]) -> None:
    """Print once for each unit that gets here."""
    separator, end = options.pop("sep", " "), options.pop("end", "\n")
    options.pop("flush", None)
    if options or not isinstance(separator, str) or not isinstance(end, str):
        raise CompileError("print() in a kernel takes values, and strings for sep= and end=")
    _emit(b, ops.PRINT, [*_joined(b, values, separator), end])


def check(b: Context, condition: Node, message: Callable[[], Any]) -> None:
    """A run-time `assert`. The message is computed only by a unit that fails it."""
    location, block = b.location, list[Node]()
    with b.branch(block):
        text = message()
        b.location = location
        _emit(b, ops.FAIL, _pieces(b, text))
    if b.target.checked:
        b.emit(ops.IF, (b.negate(condition),), blocks=(block, []))


def _emit(b: Context, op: Op, pieces: Iterable[Piece]) -> None:
    texts, fields = [""], []
    for piece in pieces:
        if isinstance(piece, str):
            texts[-1] += piece
        else:
            fields.append(piece)
            texts.append("")
    conversions = tuple(field.conversion for field in fields)
    is_plain = all(conversion == Conversion() for conversion in conversions)
    text = Format(tuple(texts), None if is_plain else conversions)
    b.emit(op, [field.node for field in fields], None, text)


def _joined(b: Context, values: Any, separator: str, specification: str = "") -> Iterator[Piece]:
    for position, value in enumerate(values):
        yield separator if position else ""
        yield from _pieces(b, value, specification)


def _pieces(b: Context, value: Any, specification: str = "") -> Iterator[Piece]:
    if is_static(value):
        yield comptime.run(format, value, specification) if specification else str(value)
    elif isinstance(value, Value) and value.kind.lanes:
        yield from ("[", *_joined(b, lanes_of(value), ", ", specification), "]")
    elif isinstance(value, Value | RuntimeLiteral):
        yield from formats.pieces(b, typed(b, value).lanes[0], specification)
    elif specification and is_complex(value):
        real, imag = (typed(b, part).lanes[0] for part in (value.real, value.imag))
        yield from formats.complex_pieces(b, real, imag, specification)
    elif specification:
        raise CompileError(f"the format {specification!r} takes a number, not {describe(value)}")
    elif isinstance(value, Text):
        for part, own in value.parts:
            yield from _pieces(b, part, own)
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
