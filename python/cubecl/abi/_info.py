"""A kernel's view of the info buffer: slot numbers and byte offsets."""

from __future__ import annotations

import operator
from collections.abc import Iterable

from cubecl import _core
from cubecl.abi._names import address_name, format_name, is_unified, scalar_name
from cubecl.types import AddressType, ScalarType
from cubecl.types._base import Frozen, check_count
from cubecl.types._scalars import ScalarLike


class Metadata(Frozen):
    """The static slots for `num_meta` buffers, of which `num_extended_meta` are tensors.

    `i` counts all buffers in argument order, and `j` only the tensors and tensor maps. An index
    out of range is an `IndexError`, and a slot that the format lacks a `ValueError`. `abi` is an
    upstream release, and the attribute of that name is its format: "0.7" for "0.8".
    """

    num_meta: int
    num_extended_meta: int
    abi: str

    def __init__(self, num_meta: int, num_extended_meta: int, abi: str = "0.10") -> None:
        self._freeze(
            num_meta=check_count("num_meta", num_meta, bits=32),
            num_extended_meta=check_count("num_extended_meta", num_extended_meta, bits=32),
            abi=format_name(abi),
        )
        _core.metadata_static_len(self._counts)

    @property
    def static_len(self) -> int:
        """The number of static slots."""
        return _core.metadata_static_len(self._counts)

    def buffer_len_index(self, i: int) -> int:
        """The slot of the length of a buffer's bound range."""
        return self._slot("buffer_len", i)

    def len_index(self, i: int) -> int:
        """The slot of a buffer's logical length. Before 0.11."""
        return self._slot("len", i)

    def rank_index(self, j: int) -> int:
        """The slot of a tensor's rank. Before 0.11."""
        return self._slot("rank", j)

    def shape_offset_index(self, j: int) -> int:
        """The slot that says where a tensor's shape starts."""
        return self._slot("shape_offset", j)

    def stride_offset_index(self, j: int) -> int:
        """The slot that says where a tensor's strides start."""
        return self._slot("stride_offset", j)

    @property
    def _counts(self) -> tuple[str, int, int]:
        return self.abi, self.num_meta, self.num_extended_meta

    def _slot(self, run: str, index: int) -> int:
        if not 0 <= operator.index(index) < 1 << 64:
            raise IndexError(f"{run} index {index} is out of range")
        return _core.metadata_slot(self._counts, run, index)


class SizedInfoField(Frozen):
    """`size` values of type `ty`, `offset` bytes into the buffer.

    `padded_size` is the number of values that reach the next multiple of 8 bytes.
    """

    ty: ScalarType
    size: int
    offset: int
    padded_size: int

    def __init__(self, ty: ScalarLike, size: int, offset: int, padded_size: int) -> None:
        self._freeze(ty=ty, size=size, offset=offset, padded_size=padded_size)


class Info(Frozen):
    """The fields of a kernel's `info_st`, in format 0.10 or later.

    `scalars` are pairs of a type and a count, in any order and with repeats. The attribute of
    that name has one field per group, in the order of the wire. `sized_meta` is the static part
    of the metadata, or None without buffers. `dynamic_meta_offset` is where the shapes and
    strides start, in bytes.
    """

    scalars: tuple[SizedInfoField, ...]
    metadata: Metadata
    address_type: AddressType
    sized_meta: SizedInfoField | None
    dynamic_meta_offset: int

    def __init__(
        self,
        scalars: Iterable[tuple[ScalarLike, int]],
        metadata: Metadata,
        address_type: AddressType = AddressType.U32,
    ) -> None:
        if not isinstance(metadata, Metadata):
            raise TypeError(f"metadata must be a Metadata, not {metadata!r}")
        if not is_unified(metadata.abi):
            raise ValueError(f"format {metadata.abi} has no Info: it passes its scalars apart")
        groups, static_part, dynamic_offset = _core.info_fields(
            metadata._counts,
            address_name(address_type),
            [(scalar_name(ty), check_count("a count", count, bits=32)) for ty, count in scalars],
        )
        fields = tuple(_field(*group) for group in groups)
        self._freeze(
            scalars=tuple((field.ty, field.size) for field in fields),
            metadata=metadata,
            address_type=address_type,
        )
        vars(self).update(
            scalars=fields,
            sized_meta=_field(*static_part) if metadata.static_len else None,
            dynamic_meta_offset=dynamic_offset,
        )

    @property
    def has_info(self) -> bool:
        """Whether the struct has any field."""
        return self.dynamic_meta_offset > 0

    @property
    def has_dynamic_meta(self) -> bool:
        """Whether there is a tensor, even one of rank 0."""
        return self.metadata.num_extended_meta > 0


def _field(name: str, size: int, offset: int, padded_size: int) -> SizedInfoField:
    return SizedInfoField(ScalarType(name), size, offset, padded_size)
