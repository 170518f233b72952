"""Checks types, formats and address types, and gives the names by which Rust knows them."""

from __future__ import annotations

from cubecl import _core
from cubecl.types import AddressType, ScalarType


def scalar_name(ty: object) -> str:
    if not isinstance(ty, ScalarType):
        raise TypeError(f"expected a scalar type such as cubecl.f32, not {ty!r}")
    return ty.name


def address_name(address_type: object) -> str:
    if not isinstance(address_type, AddressType):
        raise TypeError(
            f"address_type must be AddressType.U32 or AddressType.U64, not {address_type!r}"
        )
    return address_type.value


def format_name(abi: object) -> str:
    """The format of an upstream release: "0.7" for "0.8", and "0.11" for "0.12.0-pre.1"."""
    if not isinstance(abi, str):
        raise TypeError(f'abi must be a string such as "0.10", not {abi!r}')
    return _core.format_traits(abi)[2]


def word_size(abi: str) -> int:
    """The bytes in one element of the list in which upstream holds a blob."""
    return _core.format_traits(abi)[0]


def is_unified(abi: str) -> bool:
    """Whether scalars and metadata share one blob, as they do from 0.10."""
    return _core.format_traits(abi)[1]
