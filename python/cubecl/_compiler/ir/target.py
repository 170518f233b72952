"""What a kernel is compiled for."""

from typing import NamedTuple

from cubecl.types import AddressType, ScalarType

PLANE_DIM = 32  # On the CPU and on CUDA. HIP and Metal learn theirs from the device.


class Target(NamedTuple):
    """Everything but the kernel and its bindings that decides the code."""

    dialect: str
    cube_dim: tuple[int, int, int]
    address_type: AddressType
    checked: bool = True
    may_overlap: bool = False
    sanitize: bool = False
    optimize: bool = True  # Off only in tests, which compare the two.
    plane_dim: int | None = None  # None where only the device knows it.
    register_bytes: int = 4  # Of a register, which on a CPU has a lane for each of several units.
    abi: str = "0.10"  # The format of the info buffer. Our own launches always pack this one.

    @property
    def units(self) -> int:
        """The number of units in a cube."""
        x, y, z = self.cube_dim
        return x * y * z

    @property
    def lanes(self) -> int:
        """The lanes of 32 bits in a register."""
        return self.register_bytes // 4

    @property
    def index_type(self) -> ScalarType:
        """What `isize` stands for."""
        return self.address_type.signed_type
