"""Packs whole launches for one signature, and takes dumps of them apart."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self, TypeAlias

from cubecl import _core
from cubecl.abi import _dump
from cubecl.abi._info import Info, Metadata
from cubecl.abi._names import address_name, format_name, is_unified, word_size
from cubecl.abi._signature import (
    Entry,
    FlatEntry,
    Signature,
    default_address_type,
    flatten,
    named_entries,
)
from cubecl.types import AddressType, ScalarType

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

Dump: TypeAlias = "_core.Binding | ReadableBuffer | Sequence[int]"


@_core.own_methods
class Packer(_core.PackerBase):
    """Packs the launches of one signature, much as `struct.Struct` packs one format.

    `signature` is a list such as `[Tensor[f32], Array[u8], f32]`, whose parameters are then called
    arg0, arg1 and so on, or a dict by name. It may also hold `TensorMap[T]` and `Alias(position)`.
    A `@cube` kernel stands for its parameters but the `Comptime` ones. `address_type` is by default
    the one given to that kernel's `@cube`, or else `U32`.

    An array argument is a NumPy array, a DLPack tensor or a `TensorSpec`.

    A dump is a `Binding`, bytes, or a list of the format's words. Before 0.10 only a `Binding`
    holds the scalars. A truncated or corrupt dump is a `ValueError` that names the field.
    """

    __slots__ = ("_abi", "_address_type", "_entries", "_parameters")
    _abi: str
    _address_type: AddressType
    _entries: dict[str, Entry]
    _parameters: list[FlatEntry]

    def __new__(
        cls, signature: Signature, abi: str = "0.10", address_type: AddressType | None = None
    ) -> Self:
        if address_type is None:
            address_type = default_address_type(signature)
        entries = named_entries(signature)
        parameters = flatten(entries)
        format, width = format_name(abi), address_name(address_type)
        self = super().__new__(cls, [p.native(address_type) for p in parameters], format, width)
        self._entries, self._parameters = entries, parameters
        self._abi, self._address_type = abi, address_type
        return self

    @property
    def info(self) -> Info:
        """The kernel's view of what this packs. From format 0.10."""
        if not is_unified(self._abi):
            raise AttributeError(f"a Packer of format {self._abi} has no info; that came with 0.10")
        kinds = [p.kind for p in self._parameters if p.kind != "scalar" and p.target is None]
        metadata = Metadata(len(kinds), len(kinds) - kinds.count("array"), self._abi)
        scalars = [(ScalarType(name), count) for name, count, _, _ in self._fields[0]]
        return Info(scalars, metadata, self._address_type)

    def unpack(self, data: Dump) -> tuple[Any, ...]:
        """Arguments that pack to `data`: numbers, and a `TensorSpec` for each array.

        A scalar that the dump does not hold is None.
        """
        return _dump.arguments(self._parameters, self._slots(data))

    def explain(self, data: Dump) -> str:
        """A table of every slot in `data`, with its offset, name, type, value and bytes.

        A `Binding` from before 0.10 is shown as its scalar groups and then its metadata.
        """
        return _dump.table(self._slots(data))

    def diff(self, a: Dump, b: Dump) -> list[tuple[str, Any, Any]]:
        """The fields in which two dumps differ, each as `(field, value in a, value in b)`.

        An axis that one side lacks is None there. Values are compared by their bits, and given as
        bytes where numbers would hide the difference, as between two NaNs.
        """
        sides = []
        for which, data in (("first", a), ("second", b)):
            try:
                sides.append(self._slots(data))
            except ValueError as error:
                raise ValueError(f"in the {which} dump, {error}") from None
        return _dump.differences(*sides)

    def _slots(self, data: Dump) -> list[_dump.Slot]:
        with_scalars = isinstance(data, _core.Binding)
        if isinstance(data, _core.Binding):
            raw = self._bytes_with_scalars(data)
        else:
            raw = _dump.to_bytes(data, word_size(self._abi))
        return _dump.with_padding(raw, self._read(raw, with_scalars))

    def _bytes_with_scalars(self, binding: _core.Binding) -> bytes:
        if binding._abi != self._abi:
            raise ValueError(f"the Binding has format {binding._abi}, the Packer {self._abi}")
        if is_unified(self._abi):
            return bytes(binding)
        groups = binding.scalars
        held = {ty.name: len(group) // ty.size for ty, group in groups.items()}
        expected = {name: padded for name, _, _, padded in self._fields[0]}
        if held != expected:
            raise ValueError(
                f"the Binding has room for the scalars {held}, but the signature needs {expected}"
            )
        return b"".join(groups.values()) + bytes(binding)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._entries, self._abi, self._address_type)

    def __repr__(self) -> str:
        return f"Packer({self._entries}, abi={self._abi!r}, address_type={self._address_type!r})"
