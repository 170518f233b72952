"""A folder for each dialect, and `cpp` for what those that print C++ share.

The folders have matching files: `__init__` (the `Backend`), `pipeline` (its passes, in order),
`passes/` and `ops` (those that are its own), `spelling`, `declarations`, `printer`, `include/` and
`toolchain`. `rust` prints no C++, and has those of them that it needs. Nothing outside them
depends on which dialect it has.
"""

from typing import Literal, get_args

from cubecl._backends.backend import Backend, Runnable
from cubecl._backends.cpu import CPU
from cubecl._backends.cuda import CUDA
from cubecl._backends.hip import HIP
from cubecl._backends.metal import METAL
from cubecl._backends.rust import RUST
from cubecl.types._base import check_choice

Dialect = Literal["cuda", "hip", "metal", "cpu"]
DIALECTS: tuple[Dialect, ...] = get_args(Dialect)  # Those of C++.
ALL_DIALECTS = (*DIALECTS, "rust")
RUNNABLE: tuple[Runnable, ...] = (CPU, CUDA)

_BY_DIALECT = {backend.dialect: backend for backend in (CPU, CUDA, HIP, METAL, RUST)}


def backend_of(dialect: str) -> Backend:
    """Raises a `ValueError` that lists the dialects, unless this is one."""
    check_choice("dialect", dialect, ALL_DIALECTS)
    return _BY_DIALECT[dialect]


def runnable_of(dialect: str) -> Runnable:
    """As `backend_of`, for the dialects that have a compiler."""
    by_dialect = {backend.dialect: backend for backend in RUNNABLE}
    check_choice("dialect", dialect, tuple(by_dialect))
    return by_dialect[dialect]


def backend_on(device: int | None) -> Runnable:
    """The backend that runs kernels on a CUDA device, or for `None` on the CPU."""
    return CPU if device is None else CUDA
