"""The `#[cube]` functions that give our results where upstream's operations give others.

Each paragraph of a file in `include/` is one function, for the kind of type that the file is named
after. `$T` stands for that type, in the function's name too, and `$U` for the unsigned type of its
size. The caller fills in any other field.
"""

import re
from functools import cache
from pathlib import Path

from cubecl._backends.rust.spelling import path, type_name
from cubecl._backends.rust.syntax import Expr, call
from cubecl.types import ScalarType

_DEFINED = re.compile(r"^fn ([\w$]+)\(", re.MULTILINE)
_CALLED = re.compile(r"(?<!fn )(?<![\w$])(\w+)_\$([TU])\(")
_FIELD = re.compile(r"\$([A-Z]+)")
_TYPES = r"(bool|b?f16|[iuf](8|16|32|64)|e4m3|e5m2)"


@cache
def _templates(kind: str) -> dict[str, str]:
    """By name, less the type at its end."""
    text = (Path(__file__).parent / "include" / f"{kind}.rs.in").read_text()
    paragraphs = text.strip().split("\n\n")
    return {_DEFINED.findall(it)[0].removesuffix("_$T"): it for it in paragraphs}


@cache
def _helper_names() -> re.Pattern[str]:
    kinds = ("signed", "unsigned", "integer", "float", "any")
    names = (_DEFINED.findall(text)[0] for kind in kinds for text in _templates(kind).values())
    shapes = (name.replace("$NAME", "(sum|prod|min|max)") for name in (r"vector\d+_$T", *names))
    return re.compile("|".join(_FIELD.sub(_TYPES, shape) for shape in shapes))


def is_helper(name: str) -> bool:
    return _helper_names().fullmatch(name) is not None


class Helpers:
    """The functions that one kernel needs."""

    def __init__(self) -> None:
        self.definitions: dict[str, str] = {}

    def name(self, helper: str, ty: ScalarType, **fields: object) -> str:
        """Define a helper for a type, after those that it calls."""
        kinds = ["float"] if ty.is_float else ["signed" if ty.is_signed else "unsigned", "integer"]
        template = next(_templates(k)[helper] for k in (*kinds, "any") if helper in _templates(k))
        bits = ty.size_bits
        values = {"T": type_name(ty), "U": f"u{bits}", "BITS": bits, "LAST": bits - 1, **fields}
        text = _FIELD.sub(lambda field: str(values[field[1]]), template)
        name: str = _DEFINED.findall(text)[0]
        if name not in self.definitions:
            for needed, field in _CALLED.findall(template):
                self.name(needed, ScalarType(str(values[field])))
            self.definitions[name] = text
        return name

    def call(self, helper: str, *arguments: Expr) -> Expr:
        """Call a helper whose result has the type of its first argument."""
        ty = arguments[0].type
        return call(self.name(helper, ty), ty, *(argument.inferred for argument in arguments))

    def vector(self, lanes: tuple[Expr, ...]) -> Expr:
        """Upstream has no way to write a vector by its lanes."""
        ty, width = lanes[0].type, len(lanes)
        name, vector = f"vector{width}_{type_name(ty)}", type_name(ty, width)
        parameters = ", ".join(f"lane_{number}: {type_name(ty)}" for number in range(width))
        lines = [f"let mut vector = {path(vector)}::new(lane_0);"]
        lines += [f"vector.insert({number}usize, lane_{number});" for number in range(1, width)]
        body = "".join(f"    {line}\n" for line in (*lines, "vector"))
        self.definitions[name] = f"#[cube]\nfn {name}({parameters}) -> {vector} {{\n{body}}}"
        return call(name, ty, *(lane.inferred for lane in lanes))
