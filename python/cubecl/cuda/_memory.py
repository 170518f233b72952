"""Arrays on a device."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from cubecl import _core
from cubecl.types import ScalarType
from cubecl.types._base import check_count
from cubecl.types._numpy import dtype_of
from cubecl.types._parameters import is_record

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, DTypeLike


def empty(
    shape: int | Sequence[int], dtype: DTypeLike | ScalarType, *, device: int = 0
) -> _core.DeviceArray:
    """An uninitialized C-contiguous array on a CUDA device.

    `dtype` is one of NumPy's or ml_dtypes', a type that NumPy has, such as `f32` or `complex64`, or
    a struct.
    """
    dtype = dtype_of(dtype) if is_record(dtype) else dtype
    element = np.empty((), _numpy_name(dtype) if isinstance(dtype, ScalarType) else dtype)
    if element.ndim:
        raise TypeError(f"empty: the dtype {dtype!r} has a shape; make that part of the array's")
    # A broadcast has NumPy check the shape, and takes no host memory.
    return _core.cuda_empty_like(np.broadcast_to(element, shape), _ordinal(device))


def to_device(array: ArrayLike, *, device: int = 0) -> _core.DeviceArray:
    """A C-contiguous copy of a host array on a CUDA device, ready for use on any stream."""
    return _core.cuda_to_device(np.asanyarray(array, order="C"), _ordinal(device))


def synchronize(*, device: int | None = None) -> None:
    """Wait for every stream of a device or, by default, of each device that cubecl has used.

    A kernel that faulted is reported here, as a `DeviceError`.
    """
    _core.cuda_synchronize(None if device is None else _ordinal(device))


def _numpy_name(ty: ScalarType) -> str:
    if ty.name == "bool":
        return "bool"
    if ty.name[1:].isdigit():
        return f"{ty.name[0]}{ty.size}"
    raise TypeError(f"empty: NumPy has no {ty}; give the dtype of NumPy or ml_dtypes that holds it")


def _ordinal(device: int) -> int:
    return check_count("device", device, bits=31)
