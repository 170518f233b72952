"""Checks a packer's signature, and flattens it for Rust."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol, TypeAlias, runtime_checkable

from cubecl import _core
from cubecl.types import AddressType, ScalarType
from cubecl.types._parameters import Alias, BufferParameter, split_item

MAX_PARAMETERS = 256

# To type checkers `cubecl.f32` and `Array[f32]` are classes.
Entry: TypeAlias = ScalarType | BufferParameter | Alias | type[object]


@runtime_checkable
class HasSignature(Protocol):
    """A `@cube` kernel, whose class this layer cannot import."""

    _address_type: AddressType | None

    def _packed_parameters(self) -> dict[str, Entry]: ...


Signature: TypeAlias = Sequence[Entry] | Mapping[str, Entry] | HasSignature


class FlatEntry(NamedTuple):
    """One entry of a signature. An alias has the kind, scalar and width of its target."""

    name: str
    kind: str
    scalar: str
    width: int = 1
    target: int | None = None

    def native(self, address_type: AddressType) -> _core.Parameter:
        """A scalar stays a `usize`, as some formats pack those apart. An array's items do not."""
        scalar = ScalarType(self.scalar)
        if self.kind != "scalar":
            scalar = scalar.resolve(address_type)
        return _core.Parameter(
            self.name, self.kind, scalar=scalar.name, width=self.width, alias_of=self.target
        )


def named_entries(signature: Signature) -> dict[str, Entry]:
    """The entries by name. Those of a list are called arg0, arg1 and so on."""
    if isinstance(signature, HasSignature):
        signature = signature._packed_parameters()
    if isinstance(signature, str) or not isinstance(signature, Sequence | Mapping):
        raise TypeError(
            "a signature is a list such as [Tensor[f32], u32], a dict of those by name, or a "
            f"@cube kernel, not {signature!r}"
        )
    if len(signature) > MAX_PARAMETERS:
        raise ValueError(
            f"a signature has at most {MAX_PARAMETERS} parameters, not {len(signature)}"
        )
    if isinstance(signature, Mapping):
        return dict(signature)
    return {f"arg{position}": entry for position, entry in enumerate(signature)}


def default_address_type(signature: Signature) -> AddressType:
    """The one given to a kernel's `@cube`, or else `U32`."""
    forced = signature._address_type if isinstance(signature, HasSignature) else None
    return forced or AddressType.U32


def flatten(entries: Mapping[str, Entry]) -> list[FlatEntry]:
    parameters: list[FlatEntry] = []
    for name, entry in entries.items():
        if not isinstance(name, str):
            raise TypeError(f"the names in a signature are strings, not {name!r}")
        if not name.isidentifier():
            raise ValueError(f"the names in a signature are identifiers, not {name!r}")
        parameters.append(_parameter(name, entry, parameters))
    return parameters


def _parameter(name: str, entry: object, earlier: list[FlatEntry]) -> FlatEntry:
    match entry:
        case ScalarType():
            return FlatEntry(name, "scalar", entry.name)
        case BufferParameter():
            scalar, width, _ = split_item(entry.item)
            if not isinstance(scalar, ScalarType):
                raise TypeError(f"parameter '{name}': {entry!r} needs a concrete type, such as f32")
            return FlatEntry(name, entry.kind, scalar.name, width)
        case Alias(position=position):
            if position >= len(earlier) or earlier[position].kind not in ("array", "tensor"):
                raise ValueError(
                    f"parameter '{name}': {entry!r} must give the position in the signature of an "
                    "earlier Array or Tensor"
                )
            target = earlier[position]
            return target._replace(
                name=name, target=position if target.target is None else target.target
            )
    raise TypeError(
        f"parameter '{name}': expected a scalar type such as f32, Array[T], Tensor[T], "
        f"TensorMap[T] or Alias(position), not {entry!r}"
    )
