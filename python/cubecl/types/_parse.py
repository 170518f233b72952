"""Reading upstream's IR syntax."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any, NoReturn, get_args

from cubecl.types._base import MAX_NESTING, Type
from cubecl.types._composites import (
    AddressSpace,
    ArrayType,
    AtomicType,
    CheckedPtrType,
    MatrixIdent,
    MatrixLayout,
    MatrixScope,
    MatrixType,
    PointerType,
    RuntimeArrayType,
    SliceType,
    VectorType,
)
from cubecl.types._opaque import (
    AsyncGroup,
    BarrierLevel,
    BarrierTokenType,
    BarrierType,
    BytesType,
    ClampMode,
    GroupTokenType,
    PoisonType,
    TensorLayoutType,
    TensorMapType,
    TensorViewType,
)
from cubecl.types._scalars import (
    INTEGER_PREFIXES,
    SCALARS,
    ComplexType,
    IntegerType,
    bool_,
    f32,
    f64,
    usize,
)


def parse_type(text: str) -> Type:
    """The type that upstream's IR prints as `text`. White space between tokens is free.

    Anything else raises a `ValueError` that says what was expected, and where.
    """
    if not isinstance(text, str):
        raise TypeError(f"parse_type takes a str, not {type(text).__name__}")
    reader = _Reader(text)
    parsed = reader.type()
    reader.match(r"\Z", "the end of the text")
    return parsed


class _Reader:
    def __init__(self, text: str) -> None:
        self._text = text
        self._position = 0
        self._depth = 0

    def fail(self, problem: str, position: int) -> NoReturn:
        rest = self._text[position:].lstrip()
        found = repr(rest[:24]) if rest else "the end"
        column = len(self._text) - len(rest) + 1
        raise ValueError(f"invalid type text: {problem} at column {column}, found {found}")

    def accept(self, pattern: str) -> str | None:
        found = re.compile(rf"\s*+({pattern})").match(self._text, self._position)
        if found is None:
            return None
        self._position = found.end()
        return found[1]

    def match(self, pattern: str, description: str) -> str:
        token = self.accept(pattern)
        if token is None:
            self.fail(f"expected {description}", self._position)
        return token

    def expect(self, tokens: str) -> None:
        for token in tokens.split():
            self.match(re.escape(token), repr(token))

    def choice(self, *choices: str) -> Any:
        longest_first = sorted(choices, key=len, reverse=True)
        return self.match("|".join(longest_first), " or ".join(choices))

    def number(self) -> int:
        return int(self.match("[0-9]{1,20}(?![0-9])", "a number of at most 20 digits"))

    def type(self) -> Type:
        start = self._position
        if self._depth > MAX_NESTING:
            self.fail(f"types nest at most {MAX_NESTING} deep", start)
        name = self.accept(r"\w+\.\w+")
        if name in _PLAIN:
            return _PLAIN[name]
        if name not in _PARAMETRIC:
            self.fail("expected the name of a type, such as cube.f32,", start)
        self._depth += 1
        parsed = _PARAMETRIC[name](self)
        self._depth -= 1
        return parsed

    def between(self, before: str, read: Callable[[_Reader], Any], after: str = "") -> Any:
        self.expect(before)
        value = read(self)
        self.expect(after)
        return value

    def integer(self) -> Type:
        signedness: dict[str, Any] = {prefix: name for name, prefix in INTEGER_PREFIXES.items()}
        prefix = self.choice(*signedness)
        return IntegerType(self.number(), signedness[prefix])

    def vector(self) -> Type:
        width = self.between("<", _Reader.number, "x")
        return VectorType(self.between("", _Reader.type, ">"), width)

    def pointer(self) -> Type:
        inner = self.between("<", _Reader.type, ",")
        kind = self.choice("Global", "Shared", "Local").lower()
        index = self.between("<", _Reader.number, ">") if kind == "global" else None
        self.expect(">")
        return PointerType(inner, AddressSpace(kind, index))

    def array(self) -> Type:
        inner = self.between("[", _Reader.type)
        return ArrayType(inner, self.between(";", _Reader.number, "]"))

    def matrix(self) -> Type:
        ident = self.choice(*get_args(MatrixIdent))
        self.expect("<")
        scope = self.choice(*get_args(MatrixScope))
        inner = self.between(",", _Reader.type)
        m, n, k = (self.between(before, _Reader.number) for before in ",xx")
        self.expect(",")
        layout = self.choice(*get_args(MatrixLayout))
        self.expect(">")
        return MatrixType(ident, (m, n, k), inner, layout, scope)

    def barrier(self) -> BarrierType:
        self.expect("barrier <")
        level = self.choice(*get_args(BarrierLevel))
        self.expect(">")
        return BarrierType(level)

    def group_token(self) -> Type:
        self.expect("group_token <")
        group = self.choice(*get_args(AsyncGroup))
        self.expect(">")
        return GroupTokenType(group)

    def tensor_map(self) -> Type:
        self.expect("tensor_map")
        return TensorMapType()

    def tensor_layout(self) -> Type:
        rank = self.between("<", _Reader.number, "d , clamp :")
        mode = self.choice("Constant", *get_args(ClampMode))
        if mode == "Constant":
            mode = self.number()
        self.expect(">")
        return TensorLayoutType(rank, mode)

    def tensor_view(self) -> Type:
        rank = self.between("<", _Reader.number, "d , has_dims :")
        has_dims = self.choice("true", "false") == "true"
        self.expect("[")
        axes: list[int] = []
        while not self.accept(r"\]"):
            axes.append(self.between("," if axes else "", _Reader.number))
        return TensorViewType(rank, has_dims, axes)


_PLAIN: dict[str, Type] = {
    **{f"cube.{name}": scalar for name, scalar in SCALARS.items() if scalar.is_float},
    "cube.bool": bool_,
    "cube.index": usize,
    "cube.c32": ComplexType(f32),
    "cube.c64": ComplexType(f64),
    "cube.bytes": BytesType(),
    "cube.poison": PoisonType(),
}

_PARAMETRIC: dict[str, Callable[[_Reader], Type]] = {
    "builtin.integer": _Reader.integer,
    "vector.vector": _Reader.vector,
    "atomic.atomic": lambda reader: AtomicType(reader.between("<", _Reader.type, ">")),
    "cube.ptr": _Reader.pointer,
    "cube.array": _Reader.array,
    "cube.runtime_array": lambda reader: RuntimeArrayType(reader.between("[", _Reader.type, "]")),
    "cube.slice": lambda reader: SliceType(reader.between("<", _Reader.type, ">")),
    "cube.checked_ptr": lambda reader: CheckedPtrType(reader.between("<", _Reader.type, ">")),
    "cube.matrix": _Reader.matrix,
    "cube.barrier": _Reader.barrier,
    "cube.barrier_token": lambda reader: BarrierTokenType(
        reader.between("barrier_token < cube.barrier", _Reader.barrier, ">")
    ),
    "cube.group_token": _Reader.group_token,
    "cuda.tensor_map": _Reader.tensor_map,
    "spirv.tensor_layout": _Reader.tensor_layout,
    "spirv.tensor_view": _Reader.tensor_view,
}
