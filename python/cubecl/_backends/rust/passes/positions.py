"""Finds the built-ins again, which the frontend computes from a few primitive ones.

In a cube of 16 by 4 units:

    before                                     after
    %unit_pos_x: i32 = builtin<unit_pos_x>     %unit_pos: i32 = position<UNIT_POS>
    %unit_pos_y: i32 = builtin<unit_pos_y>
    %0: i32 = mul %unit_pos_y, 16
    %unit_pos: i32 = add %0, %unit_pos_x
"""

from collections.abc import Hashable

from cubecl._backends.rust.ops import POSITION, Named
from cubecl._compiler.frontend.positions import formula
from cubecl._compiler.ir import ops
from cubecl._compiler.ir.builder import Builder
from cubecl._compiler.ir.nodes import Node, Program, walk
from cubecl._compiler.ir.target import Target
from cubecl._compiler.passes.dead_code import remove_dead_code
from cubecl.types import AddressType


def name_positions(program: Program) -> None:
    formulas, b = _Formulas(), Builder(program.target)

    def value(name: str) -> Node:
        return formula(b, name, value)

    values = {name: value(name) for name in _names(program.target)}
    for node in b.block:
        formulas.number(node)
    names = {formulas.number(node): name for name, node in reversed(values.items())}
    nodes = [(node, formulas.number(node)) for node in walk(program.body)]
    for node, number in nodes:
        if number in names:
            # The frontend names a value after the first built-in that it stands for.
            if node.name is None or node.name.upper() in values:
                node.name = names[number].lower()
            node.op, node.args, node.attr = POSITION, (), Named(names[number])
    remove_dead_code(program)


def _names(target: Target) -> list[str]:
    """Of two that are equal in this cube, the one to print comes first."""
    families = ["UNIT_POS", "CUBE_POS", "CUBE_COUNT"]
    whole = [*families, "ABSOLUTE_POS", "PLANE_DIM", "PLANE_POS", "UNIT_POS_PLANE"]
    if target.address_type is AddressType.U32:  # Upstream computes these in 32 bits.
        families.append("ABSOLUTE_POS")
    return [*whole, *(f"{family}_{axis}" for family in families for axis in "XYZ")]


class _Formulas:
    """Gives values the same number if they are the same expression of built-ins."""

    def __init__(self) -> None:
        self._numbers: dict[Node, int] = {}
        self._formulas: dict[Hashable, int] = {}

    def number(self, node: Node) -> int:
        """A node's operands must have been shown before it."""
        if node not in self._numbers:
            operands = [(a.value,) if a.op is ops.CONST else self._numbers[a] for a in node.args]
            key = (node.op, node.result, node.attr, *operands)
            self._numbers[node] = self._formulas.setdefault(key, len(self._formulas))
        return self._numbers[node]
