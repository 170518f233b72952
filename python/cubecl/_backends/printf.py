"""What the dialects share about `printf`, and about the text of a failed `assert`."""

import os

from cubecl._compiler.ir.attributes import Conversion, Format
from cubecl._compiler.ir.nodes import Node
from cubecl.types import ScalarType, f32


def specifier(ty: ScalarType, conversion: Conversion, long: str = "ll") -> str:
    """As in `%8.3f`. `long` is the dialect's mark for 64 bits."""
    if ty.is_float:
        return f"%{conversion.options}{conversion.letter or ('.9g' if ty is f32 else '.17g')}"
    letter = conversion.letter or ("d" if ty.is_signed else "u")
    return f"%{conversion.options}{long * (ty.size == 8)}{letter}"


def place_of(failure: Node) -> tuple[str, int]:
    """The file and the line of an `assert`. Emitted text does not depend on the file's folder."""
    assert failure.location is not None
    return os.path.basename(failure.location.file), failure.location.line


def report_of(failure: Node) -> Format:
    """The line that a device prints for a `fail`, which takes the same operands."""
    message = failure.attribute(Format)
    file, line = place_of(failure)
    texts = list(message.texts)
    texts[0] = f"{file}:{line}: assertion failed{': ' * (texts != [''])}{texts[0]}"
    texts[-1] += "\n"
    return Format(tuple(texts), message.conversions)
