"""Puts arrays in the forms that the CPU needs, as it vectorizes across units."""

from cubecl._compiler.ir.nodes import Program
from cubecl._compiler.passes.memories import (
    as_scalars,
    memories,
    move,
    redeclared,
    without_overlays,
)


def split_vectors(program: Program) -> None:
    """Afterwards every array holds scalars."""
    as_scalars(program, memories(program))


def separate_local_overlays(program: Program) -> None:
    """The local arrays of a gang's units are interleaved by item, so each can have only one type.

    The fields of structs get an array for each of their types, as they share no bytes.
    """
    arrays = [memory for memory in memories(program) if memory.space == "local"]
    without_overlays(program, [array for array in arrays if array.is_viewed])
    overlays = [it for array in arrays if not array.is_viewed for it in array.overlays.values()]
    move(program, {overlay: redeclared(overlay.base, overlay.scalar) for overlay in overlays})
