"""Builders that take a launch one value at a time, as upstream's do."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, SupportsFloat

from cubecl import _core
from cubecl.abi._names import address_name, format_name, scalar_name
from cubecl.types import AddressType
from cubecl.types._scalars import ScalarLike

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer


class ScalarBuilder:
    """Collects scalars. Values of one type keep their order. A failed push adds nothing."""

    __slots__ = ("_scalars",)

    def __init__(self) -> None:
        self._scalars = _core.Scalars()

    def push(self, value: SupportsFloat | tuple[float, float], ty: ScalarLike) -> None:
        """Add a number, rounded to the nearest value of `ty`. One that does not fit is refused.

        An `e2m1x2` takes a pair with the low lane first, or one number for both lanes.
        """
        name = scalar_name(ty)
        self._scalars.push(_core.encode_scalar(name, value), name)

    def push_raw(self, data: ReadableBuffer, ty: ScalarLike) -> None:
        """Add one value, given as exactly its bytes in host order."""
        self._scalars.push_raw(bytes(memoryview(data)), scalar_name(ty))


class MetadataBuilder:
    """Collects buffers in argument order. A failed call adds nothing.

    The values are packed as they are given: lengths count vectors, and shapes and strides count
    scalar elements. The launchers of 0.5 and 0.6 give an array's `len` in scalar elements too.
    Format 0.11 has no slots for `len` and `rank`, and ignores them.
    """

    __slots__ = ("_buffers",)

    def __init__(self, abi: str = "0.10") -> None:
        self._buffers = _core.Buffers(format_name(abi))

    def with_array(self, buffer_len: int, len: int) -> None:
        """Add an array."""
        self._buffers.with_array(_slot("buffer_len", buffer_len), _slot("len", len))

    def with_tensor(
        self, rank: int, buffer_len: int, len: int, shape: Iterable[int], strides: Iterable[int]
    ) -> None:
        """Add a tensor or a tensor map."""
        self._buffers.with_tensor(
            _slot("rank", rank),
            _slot("buffer_len", buffer_len),
            _slot("len", len),
            [_slot(f"shape({axis})", extent) for axis, extent in enumerate(shape)],
            [_slot(f"stride({axis})", stride) for axis, stride in enumerate(strides)],
        )

    def finish(self, address_type: AddressType = AddressType.U32) -> _core.Binding:
        """The metadata, without scalars. Empties the builder, also when it raises."""
        try:
            return self._buffers.finish(_core.Scalars(), address_name(address_type))
        finally:
            self._buffers.clear()


class InfoBuilder:
    """Collects the scalars and the metadata of one launch after another."""

    __slots__ = ("_metadata", "_scalars")

    def __init__(self, abi: str = "0.10") -> None:
        self._scalars = ScalarBuilder()
        self._metadata = MetadataBuilder(abi)

    @property
    def scalars(self) -> ScalarBuilder:
        """Where the scalars go. In 0.11, push each tensor's `len` and `rank` here as `usize`."""
        return self._scalars

    @property
    def metadata(self) -> MetadataBuilder:
        """Where the buffers go."""
        return self._metadata

    def finish(self, address_type: AddressType = AddressType.U32) -> _core.Binding:
        """The packed launch. Empties the builder, also when it raises."""
        try:
            buffers = self._metadata._buffers
            return buffers.finish(self._scalars._scalars, address_name(address_type))
        finally:
            self.clear()

    def clear(self) -> None:
        """Abandon the launch that was begun."""
        self._scalars._scalars.clear()
        self._metadata._buffers.clear()


def _slot(field: str, value: int) -> int:
    return _core.encode_scalar("u64", value, field)
