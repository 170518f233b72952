"""The position built-ins, in terms of the few that a dialect provides."""

from collections.abc import Callable
from functools import partial, reduce

from cubecl._compiler.frontend.context import Context
from cubecl._compiler.ir import ops
from cubecl._compiler.ir.attributes import Family
from cubecl._compiler.ir.builder import Builder
from cubecl._compiler.ir.nodes import Node

_PRIMITIVES: dict[str, Family] = {
    "UNIT_POS": "unit_pos",
    "CUBE_POS": "cube_pos",
    "CUBE_COUNT": "cube_count",
}


def position(b: Context, name: str) -> Node:
    """The value of a built-in such as `ABSOLUTE_POS_X`."""
    b.reads_position = True
    return b.invariant(name, name.lower(), lambda: formula(b, name, partial(position, b)))


def formula(b: Builder, name: str, other: Callable[[str], Node]) -> Node:
    """Compute a built-in. `other` gives the value of any other, by name."""

    def along_axes(family: str) -> list[Node]:
        return [other(f"{family}_{axis}") for axis in "XYZ"]

    def flat(family: str, extents: list[Node]) -> Node:
        x, y, z = along_axes(family)
        return b.add(b.mul(b.add(b.mul(z, extents[1]), y), extents[0]), x)

    family, _, axis = name.rpartition("_")
    match name:
        case "UNIT_POS":
            return flat(name, along_axes("CUBE_DIM"))
        case "CUBE_POS":
            return flat(name, along_axes("CUBE_COUNT"))
        case "ABSOLUTE_POS":
            return flat(name, list(map(b.mul, along_axes("CUBE_COUNT"), along_axes("CUBE_DIM"))))
        case "CUBE_DIM" | "CUBE_COUNT":
            return reduce(b.mul, along_axes(name))
        case "PLANE_DIM":
            return b.builtin("plane_dim")
        case "PLANE_POS" | "UNIT_POS_PLANE":
            op = ops.FLOOR_DIV if name == "PLANE_POS" else ops.FLOOR_MOD
            return b.apply(op, other("UNIT_POS"), other("PLANE_DIM"))
    if family == "CUBE_DIM":
        return b.index(b.target.cube_dim["XYZ".index(axis)])
    if family == "ABSOLUTE_POS":
        cube, dim, unit = (other(f"{f}_{axis}") for f in ("CUBE_POS", "CUBE_DIM", "UNIT_POS"))
        return b.add(b.mul(cube, dim), unit)
    return b.builtin(_PRIMITIVES[family], "XYZ".index(axis))
