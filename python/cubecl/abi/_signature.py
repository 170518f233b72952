"""Checks a packer's signature, and flattens it for Rust."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple, Protocol, TypeAlias, TypeVar, runtime_checkable

from cubecl import _core
from cubecl._errors import CompileError
from cubecl.types import AddressType, ComplexType, ScalarType, u8
from cubecl.types._nesting import MAX_LEAVES, Group, Nester, assemble, leaves, pattern
from cubecl.types._numpy import dtype_difference
from cubecl.types._parameters import (
    Alias,
    BufferParameter,
    is_comptime,
    is_record,
    item_text,
    split_item,
)
from cubecl.types._structs import is_struct, layout

MAX_PARAMETERS = MAX_LEAVES

# To type checkers `cubecl.f32` and `Array[f32]` are classes, as a struct is.
Entry: TypeAlias = ScalarType | BufferParameter | Alias | Group | type[object]


@runtime_checkable
class HasSignature(Protocol):
    """A `@cube` kernel, whose class this layer cannot import."""

    _address_type: AddressType | None

    def _packed_parameters(self) -> dict[str, Entry]: ...


Signature: TypeAlias = Sequence[Entry] | Mapping[str, Entry] | HasSignature


class FlatEntry(NamedTuple):
    """One leaf of a signature. An alias has the kind, scalar and width of its target."""

    name: str
    kind: str
    scalar: str  # Of an array of records, "u8".
    width: int = 1
    target: int | None = None
    record: Any = None  # The struct or the complex type that it holds.

    def element(self, address_type: AddressType) -> Any:
        """What a buffer's lengths count, vectors aside: a scalar type or a record's."""
        return self.record or ScalarType(self.scalar).resolve(address_type)

    def native(self, address_type: AddressType) -> _core.Parameter:
        """A scalar stays a `usize`, as some formats pack those apart. An array's items do not."""
        element = ScalarType(self.scalar) if self.kind == "scalar" else self.element(address_type)
        return _core.Parameter(
            self.name, self.kind, width=self.width, alias_of=self.target, **_native_type(element)
        )


def native_parameter(
    name: str, leaf: Any, type_vars: Sequence[str], **passing: Any
) -> _core.Parameter:
    """A leaf of a kernel's parameters, for Rust. It may use one of `type_vars`."""
    if is_comptime(leaf):
        return _core.Parameter(name, "comptime", **passing)
    kind, item = (leaf.kind, leaf.item) if isinstance(leaf, BufferParameter) else ("scalar", leaf)
    element, width, _ = split_item(item)
    if isinstance(element, TypeVar):
        number = type_vars.index(element.__name__)
        return _core.Parameter(name, kind, width=width, type_var=number, **passing)
    return _core.Parameter(name, kind, width=width, **_native_type(element), **passing)


def _native_type(element: Any) -> dict[str, Any]:
    if not is_struct(element):
        return {"scalar": item_text(element) if isinstance(element, ComplexType) else element.name}
    item = layout(element)
    described = element.__name__, item.size, item.align, partial(dtype_difference, item)
    return {"scalar": u8.name, "item": described}


def native_nesting(
    entries: Mapping[str, Entry],
) -> tuple[list[_core.Parameter], list[tuple[Any, ...]]] | None:
    """The parameters that arguments are bound to, and their patterns. None if they do not nest."""
    if not any(isinstance(entry, Group) for entry in entries.values()):
        return None
    patterns = [pattern(entry, comptime="ignored") for entry in entries.values()]
    return [_core.Parameter(name, "nested") for name in entries], patterns


def check_nesting(callee: str, entries: Mapping[str, Entry], arguments: Iterable[Any]) -> None:
    """Say why arguments do not match those patterns."""
    nester = Nester(callee, {})
    for (name, entry), argument in zip(entries.items(), arguments, strict=True):
        nester.entry(entry, name, argument)


def nested_arguments(entries: Mapping[str, Entry], values: Iterable[Any]) -> tuple[Any, ...]:
    """Arguments from a value for each `FlatEntry`. A `Comptime` field is None."""
    pending = iter(values)

    def leaf(_: str, annotation: Any) -> Any:
        return None if is_comptime(annotation) else next(pending)

    return tuple(assemble(entry, name, leaf) for name, entry in entries.items())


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
    if not isinstance(signature, Mapping):
        signature = {f"arg{position}": entry for position, entry in enumerate(signature)}
    nester, entries = Nester("a signature", {}), {}
    for name, annotation in signature.items():
        if not isinstance(name, str):
            raise TypeError(f"the names in a signature are strings, not {name!r}")
        if not name.isidentifier():
            raise ValueError(f"the names in a signature are identifiers, not {name!r}")
        entries[name] = nester.entry(annotation, name)
        if entries[name] is None or is_comptime(annotation):
            raise _not_an_entry(name, annotation)
        if nester.missing:
            raise TypeError(
                f"parameter '{name}': the length of {nester.missing[0]} must be given, as in "
                "tuple[f32, f32] or Vector[f32, 2]"
            )
    return entries


def default_address_type(signature: Signature) -> AddressType:
    """The one given to a kernel's `@cube`, or else `U32`."""
    forced = signature._address_type if isinstance(signature, HasSignature) else None
    return forced or AddressType.U32


def flatten(entries: Mapping[str, Entry]) -> list[FlatEntry]:
    """The leaves that are packed, in order."""
    flat: dict[str, FlatEntry] = {}
    for path, leaf in leaves(entries).items():
        if isinstance(leaf, Alias):
            flat[path] = _alias(path, leaf, list(entries), flat)
        elif not is_comptime(leaf):
            flat[path] = _parameter(path, leaf)
    return list(flat.values())


def _parameter(name: str, entry: object) -> FlatEntry:
    if isinstance(entry, ScalarType):
        return FlatEntry(name, "scalar", entry.name)
    if not isinstance(entry, BufferParameter):
        raise _not_an_entry(name, entry)
    scalar, width, _ = split_item(entry.item)
    if is_record(scalar):
        try:
            layout(scalar)
        except CompileError as error:
            raise TypeError(f"parameter '{name}': {error}") from None
        return FlatEntry(name, entry.kind, u8.name, record=scalar)
    if isinstance(scalar, TypeVar) or isinstance(width, TypeVar):
        raise TypeError(f"parameter '{name}': {entry!r} needs a concrete type, such as f32")
    return FlatEntry(name, entry.kind, scalar.name, width)


def _alias(name: str, alias: Alias, names: list[str], earlier: dict[str, FlatEntry]) -> FlatEntry:
    target = earlier.get(names[alias.position]) if alias.position < len(names) else None
    if target is None or target.kind not in ("array", "tensor"):
        raise ValueError(
            f"parameter '{name}': {alias!r} must give the position in the signature of an "
            "earlier Array or Tensor"
        )
    position = list(earlier).index(target.name) if target.target is None else target.target
    return target._replace(name=name, target=position)


def _not_an_entry(name: str, entry: object) -> TypeError:
    return TypeError(
        f"parameter '{name}': expected a scalar type such as f32, Array[T], Tensor[T], "
        f"TensorMap[T], Alias(position), a struct or a tuple, not {entry!r}"
    )
