"""Where a unit is. Each is an `isize`; those without an axis count all three, x fastest."""

from typing import Any

from cubecl._compiler.builtin import Position


def _position(name: str) -> Any:
    return Position(name)


ABSOLUTE_POS: int = _position("ABSOLUTE_POS")
"""The unit's number among all units of the launch."""
ABSOLUTE_POS_X: int = _position("ABSOLUTE_POS_X")
"""The unit's number among all units of the launch, along x."""
ABSOLUTE_POS_Y: int = _position("ABSOLUTE_POS_Y")
"""The unit's number among all units of the launch, along y."""
ABSOLUTE_POS_Z: int = _position("ABSOLUTE_POS_Z")
"""The unit's number among all units of the launch, along z."""

UNIT_POS: int = _position("UNIT_POS")
"""The unit's number in its cube."""
UNIT_POS_X: int = _position("UNIT_POS_X")
"""The unit's number in its cube, along x."""
UNIT_POS_Y: int = _position("UNIT_POS_Y")
"""The unit's number in its cube, along y."""
UNIT_POS_Z: int = _position("UNIT_POS_Z")
"""The unit's number in its cube, along z."""

CUBE_POS: int = _position("CUBE_POS")
"""The number of the unit's cube."""
CUBE_POS_X: int = _position("CUBE_POS_X")
"""The number of the unit's cube, along x."""
CUBE_POS_Y: int = _position("CUBE_POS_Y")
"""The number of the unit's cube, along y."""
CUBE_POS_Z: int = _position("CUBE_POS_Z")
"""The number of the unit's cube, along z."""

CUBE_DIM: int = _position("CUBE_DIM")
"""The number of units in a cube. It is known at compile time."""
CUBE_DIM_X: int = _position("CUBE_DIM_X")
"""The number of units in a cube, along x. It is known at compile time."""
CUBE_DIM_Y: int = _position("CUBE_DIM_Y")
"""The number of units in a cube, along y. It is known at compile time."""
CUBE_DIM_Z: int = _position("CUBE_DIM_Z")
"""The number of units in a cube, along z. It is known at compile time."""

CUBE_COUNT: int = _position("CUBE_COUNT")
"""The number of cubes in the launch."""
CUBE_COUNT_X: int = _position("CUBE_COUNT_X")
"""The number of cubes in the launch, along x."""
CUBE_COUNT_Y: int = _position("CUBE_COUNT_Y")
"""The number of cubes in the launch, along y."""
CUBE_COUNT_Z: int = _position("CUBE_COUNT_Z")
"""The number of cubes in the launch, along z."""

PLANE_DIM: int = _position("PLANE_DIM")
"""The number of units in a plane: 32 on the CPU and on CUDA."""
PLANE_POS: int = _position("PLANE_POS")
"""The number of the unit's plane in its cube."""
UNIT_POS_PLANE: int = _position("UNIT_POS_PLANE")
"""The unit's lane: its number in its plane."""
