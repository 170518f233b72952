"""Takes the bytes of some scalars as those of others. Every device is little-endian."""

from collections.abc import Iterator, Sequence
from itertools import accumulate

from cubecl._compiler.ir import ops
from cubecl._compiler.ir.builder import Builder, const
from cubecl._compiler.ir.nodes import Node
from cubecl.types import ScalarType, bool_, u8, u16, u32, u64

_UNSIGNED = {ty.size: ty for ty in (u8, u16, u32, u64)}


def unsigned(size: int) -> ScalarType:
    """The unsigned integer of this many bytes."""
    return _UNSIGNED[size]


def recast(b: Builder, values: Sequence[Node], types: Sequence[ScalarType]) -> list[Node]:
    """Values that lie one after the other, as values of these types that lie in the same way."""
    placed = list(zip(_starts([value.type for value in values]), values, strict=False))
    return [read(b, placed, start, ty) for start, ty in zip(_starts(types), types, strict=False)]


def _starts(types: Sequence[ScalarType]) -> Iterator[int]:
    return accumulate((ty.size for ty in types), initial=0)


def read(b: Builder, placed: Sequence[tuple[int, Node]], start: int, ty: ScalarType) -> Node:
    """The `ty` at the byte `start`, among values that each come with their own first byte.

    Each value is aligned to its size. A byte that none has is 0, and any byte but 0 is true.
    """
    word = unsigned(ty.size)
    result = const(word, 0)
    for first, value in placed:
        if first == start and value.type is ty:
            return value
        if start < first + value.type.size and first < start + ty.size:
            piece = b.apply(ops.SHIFT_RIGHT, _as_unsigned(b, value), 8 * max(start - first, 0))
            piece = b.apply(ops.SHIFT_LEFT, b.cast(piece, word), 8 * max(first - start, 0))
            result = b.apply(ops.OR, result, piece)
    return b.apply(ops.NE, result, 0) if ty is bool_ else _bitcast(b, result, ty)


def _as_unsigned(b: Builder, value: Node) -> Node:
    word = unsigned(value.type.size)
    return b.cast(value, word) if value.type is bool_ else _bitcast(b, value, word)


def _bitcast(b: Builder, value: Node, ty: ScalarType) -> Node:
    if value.op is ops.BITCAST:
        value = value.args[0]
    return value if value.type is ty else b.emit(ops.BITCAST, (value,), ty)
