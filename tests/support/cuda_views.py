"""Strided arrays on a device, which `to_device` alone does not make."""

import ctypes

import numpy as np
from numpy.lib.stride_tricks import as_strided

from cubecl import cuda

capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class DeviceView:
    """A DLPack producer with a host array's strides, over a copy of its span, gaps included.

    The first element lies `offset` elements into the allocation, at `address`.
    """

    def __init__(self, host, offset=0, device=0):
        self._dtype = host.dtype
        if host.dtype.names:  # DLPack has no structs, so they go as bytes.
            host = host[..., None].view(np.uint8)
        self._host, self._offset = host, offset
        strides = [stride // host.itemsize for stride in host.strides]
        last = sum(
            (extent - 1) * stride for extent, stride in zip(host.shape, strides, strict=True)
        )
        span = as_strided(host, (last + 1 if host.size else 0,), (host.itemsize,))
        memory = np.concatenate([np.zeros(offset, host.dtype), span])
        self._storage = cuda.to_device(memory, device=device)
        self._axes = [(ctypes.c_int64 * host.ndim)(*axes) for axes in (host.shape, strides)]
        self.address = address(self._storage) + offset * host.itemsize

    def numpy(self):
        span = self._storage.numpy()[self._offset :]
        items = as_strided(span, self._host.shape, self._host.strides)
        return items.view(self._dtype)[..., 0] if self._dtype.names else items

    def __dlpack_device__(self):
        return self._storage.__dlpack_device__()

    def __dlpack__(self, stream=None, max_version=None):
        capsule = self._storage.__dlpack__(stream=stream)
        tensor = capsule_pointer(capsule, b"dltensor")
        ctypes.c_int32.from_address(tensor + 16).value = self._host.ndim
        shape_strides_offset = (ctypes.c_uint64 * 3).from_address(tensor + 24)
        byte_offset = self._offset * self._host.itemsize
        shape_strides_offset[:] = *map(ctypes.addressof, self._axes), byte_offset
        return capsule


def address(array):
    """Where a `DeviceArray` is."""
    capsule = array.__dlpack__()
    return ctypes.c_uint64.from_address(capsule_pointer(capsule, b"dltensor")).value
