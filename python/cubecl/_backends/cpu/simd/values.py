"""The three forms that a value takes in a gang, and the mask of the lanes that are running."""

from itertools import pairwise
from typing import NamedTuple, TypeAlias

from cubecl._compiler.ir.nodes import Node
from cubecl.types import ScalarType

# A scalar that is known only at run time, or None for 0, and a constant to add to it.
Term: TypeAlias = tuple[Node | None, int]
# More scalars than this cost more than the register that they stand for.
MOST_BASES = 8
_FEWEST_LANES_IN_A_ROW = 4


class Affine(NamedTuple):
    """Lane n holds `base + offset * step` for its `terms[n]`, wrapped to the type.

    `ABSOLUTE_POS` is one base with the offsets 0, 1, 2 and so on. `y * width + x` has a base for
    each row of the gang. A step of None is 1. Only integers of 32 or 64 bits have both a base and
    an offset.
    """

    type: ScalarType
    terms: tuple[Term, ...]
    step: Node | None = None

    @property
    def is_constant(self) -> bool:
        return self.step is None and all(base is None for base, _ in self.terms)


class Registers(NamedTuple):
    """A value with no known pattern. Its lanes fill the registers in order."""

    type: ScalarType
    parts: tuple[Node, ...]


# A plain node is a scalar, the same in every lane.
Value: TypeAlias = Node | Affine | Registers


class Mask(NamedTuple):
    """A lane runs if it is `possible`, which is known at compile time, and `condition` holds."""

    possible: tuple[bool, ...]
    condition: Value | None = None

    @property
    def is_full(self) -> bool:
        return self.condition is None and all(self.possible)

    @property
    def lanes(self) -> list[int]:
        """The numbers of the possible lanes."""
        return [lane for lane, is_possible in enumerate(self.possible) if is_possible]


def has_rows(lanes: tuple[object, ...] | list[object]) -> bool:
    """Whether lanes come in a few runs of equal ones, so that each run can have a scalar."""
    runs = 1 + sum(left != right for left, right in pairwise(lanes))
    return runs == 1 or (
        runs * _FEWEST_LANES_IN_A_ROW <= len(lanes) and len(set(lanes)) <= MOST_BASES
    )
