"""GPU-style kernels written in Python.

An independent implementation of CubeCL's kernel model and launch ABI.
"""

import importlib as _importlib
import typing as _typing
from types import ModuleType as _ModuleType

from cubecl._core import __version__ as __version__
from cubecl._errors import CompileError, CubeclError, DeviceError, SanitizerError, ToolchainError
from cubecl._language.arrays import Array, Tensor, bitcast, const_array, local_array, shared_array
from cubecl._language.atomics import Atomic
from cubecl._language.loops import unroll
from cubecl._language.planes import (
    plane_all,
    plane_any,
    plane_ballot,
    plane_broadcast,
    plane_elect,
    plane_exclusive_prod,
    plane_exclusive_sum,
    plane_inclusive_prod,
    plane_inclusive_sum,
    plane_max,
    plane_min,
    plane_prod,
    plane_shuffle,
    plane_shuffle_down,
    plane_shuffle_up,
    plane_shuffle_xor,
    plane_sum,
)
from cubecl._language.positions import (
    ABSOLUTE_POS,
    ABSOLUTE_POS_X,
    ABSOLUTE_POS_Y,
    ABSOLUTE_POS_Z,
    CUBE_COUNT,
    CUBE_COUNT_X,
    CUBE_COUNT_Y,
    CUBE_COUNT_Z,
    CUBE_DIM,
    CUBE_DIM_X,
    CUBE_DIM_Y,
    CUBE_DIM_Z,
    CUBE_POS,
    CUBE_POS_X,
    CUBE_POS_Y,
    CUBE_POS_Z,
    PLANE_DIM,
    PLANE_POS,
    UNIT_POS,
    UNIT_POS_PLANE,
    UNIT_POS_X,
    UNIT_POS_Y,
    UNIT_POS_Z,
)
from cubecl._language.scalars import (
    Comptime,
    bf16,
    bool_,
    complex64,
    complex128,
    e2m1,
    e2m1x2,
    e2m3,
    e3m2,
    e4m3,
    e5m2,
    f16,
    f32,
    f64,
    flex32,
    i8,
    i16,
    i32,
    i64,
    isize,
    tf32,
    u8,
    u16,
    u32,
    u64,
    ue8m0,
    usize,
)
from cubecl._language.synchronization import Barrier, Pipeline, sync_cube, sync_plane
from cubecl._language.vectors import Vector
from cubecl._runtime.kernel import Kernel, cube, sanitize
from cubecl._runtime.profile import profile
from cubecl._runtime.tuning.decorator import autotune
from cubecl.types import AddressType
from cubecl.types._numpy import dtype_of
from cubecl.types._parameters import Alias, TensorMap

__all__ = [
    "ABSOLUTE_POS",
    "ABSOLUTE_POS_X",
    "ABSOLUTE_POS_Y",
    "ABSOLUTE_POS_Z",
    "CUBE_COUNT",
    "CUBE_COUNT_X",
    "CUBE_COUNT_Y",
    "CUBE_COUNT_Z",
    "CUBE_DIM",
    "CUBE_DIM_X",
    "CUBE_DIM_Y",
    "CUBE_DIM_Z",
    "CUBE_POS",
    "CUBE_POS_X",
    "CUBE_POS_Y",
    "CUBE_POS_Z",
    "PLANE_DIM",
    "PLANE_POS",
    "UNIT_POS",
    "UNIT_POS_PLANE",
    "UNIT_POS_X",
    "UNIT_POS_Y",
    "UNIT_POS_Z",
    "AddressType",
    "Alias",
    "Array",
    "Atomic",
    "Barrier",
    "CompileError",
    "Comptime",
    "CubeclError",
    "DeviceError",
    "Kernel",
    "Pipeline",
    "SanitizerError",
    "Tensor",
    "TensorMap",
    "ToolchainError",
    "Vector",
    "autotune",
    "bf16",
    "bitcast",
    "bool_",
    "complex64",
    "complex128",
    "const_array",
    "cube",
    "dtype_of",
    "e2m1",
    "e2m1x2",
    "e2m3",
    "e3m2",
    "e4m3",
    "e5m2",
    "f16",
    "f32",
    "f64",
    "flex32",
    "i8",
    "i16",
    "i32",
    "i64",
    "isize",
    "local_array",
    "plane_all",
    "plane_any",
    "plane_ballot",
    "plane_broadcast",
    "plane_elect",
    "plane_exclusive_prod",
    "plane_exclusive_sum",
    "plane_inclusive_prod",
    "plane_inclusive_sum",
    "plane_max",
    "plane_min",
    "plane_prod",
    "plane_shuffle",
    "plane_shuffle_down",
    "plane_shuffle_up",
    "plane_shuffle_xor",
    "plane_sum",
    "profile",
    "sanitize",
    "shared_array",
    "sync_cube",
    "sync_plane",
    "tf32",
    "u8",
    "u16",
    "u32",
    "u64",
    "ue8m0",
    "unroll",
    "usize",
]

if _typing.TYPE_CHECKING:
    from cubecl import abi as abi
    from cubecl import cmma as cmma
    from cubecl import cpp as cpp
    from cubecl import cuda as cuda
    from cubecl import math as math
    from cubecl import random as random
    from cubecl import testing as testing
    from cubecl import types as types
else:

    def __getattr__(name: str) -> _ModuleType:
        """Import the public modules on first use."""
        if name not in ("abi", "cmma", "cpp", "cuda", "math", "random", "testing"):
            raise AttributeError(f"module 'cubecl' has no attribute {name!r}")
        return _importlib.import_module(f"cubecl.{name}")
