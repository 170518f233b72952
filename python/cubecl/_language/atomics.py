"""Items that many units can read and change at once. No operation orders other memory."""

from __future__ import annotations

from typing import TYPE_CHECKING, Generic, Self, TypeVar

from cubecl._compiler import frontend
from cubecl._language.declaring import builtin, emit, value_class
from cubecl.types import AtomicType
from cubecl.types._parameters import Annotation, Item, atomic_of

_T = TypeVar("_T")


@value_class
class Atomic(Annotation, Generic[_T]):
    """`Atomic[u32]` is an `AtomicType`."""

    _example = "u32"

    def __class_getitem__(cls, item: Item) -> AtomicType:
        return atomic_of(item)

    @builtin
    def load(self) -> _T:
        """The item."""
        return emit(frontend.places.atomic, self, "load", [])

    @builtin
    def store(self, value: _T) -> None:
        """Replace the item."""
        return emit(frontend.places.atomic, self, "store", [value])

    @builtin
    def swap(self, value: _T) -> _T:
        """Replace the item, and give the old one."""
        return emit(frontend.places.atomic, self, "swap", [value])

    @builtin
    def fetch_add(self, value: _T) -> _T:
        """Add to the item, and give the old item."""
        return emit(frontend.places.atomic, self, "add", [value])

    @builtin
    def fetch_sub(self, value: _T) -> _T:
        """Subtract from the item, and give the old item."""
        return emit(frontend.places.atomic, self, "sub", [value])

    @builtin
    def fetch_min(self, value: _T) -> _T:
        """Keep the lesser of the item and `value`, and give the old item."""
        return emit(frontend.places.atomic, self, "min", [value])

    @builtin
    def fetch_max(self, value: _T) -> _T:
        """Keep the greater of the item and `value`, and give the old item."""
        return emit(frontend.places.atomic, self, "max", [value])

    @builtin
    def fetch_and(self: Atomic[int], value: int) -> int:
        """Clear the bits that `value` lacks, and give the old item."""
        return emit(frontend.places.atomic, self, "and", [value])

    @builtin
    def fetch_or(self: Atomic[int], value: int) -> int:
        """Set the bits that `value` has, and give the old item."""
        return emit(frontend.places.atomic, self, "or", [value])

    @builtin
    def fetch_xor(self: Atomic[int], value: int) -> int:
        """Flip the bits that `value` has, and give the old item."""
        return emit(frontend.places.atomic, self, "xor", [value])

    @builtin
    def compare_exchange(self, cmp: _T, value: _T) -> _T:
        """Replace the item if it has the bits of `cmp`. Gives the old item either way."""
        return emit(frontend.places.atomic, self, "compare_exchange", [cmp, value])

    if TYPE_CHECKING:  # The frontend turns `x[i] += v` into `fetch_add`, and so on.

        def __iadd__(self, value: _T) -> Self: ...
        def __isub__(self, value: _T) -> Self: ...
        def __iand__(self: Atomic[int], value: int) -> Atomic[int]: ...
        def __ior__(self: Atomic[int], value: int) -> Atomic[int]: ...
        def __ixor__(self: Atomic[int], value: int) -> Atomic[int]: ...
