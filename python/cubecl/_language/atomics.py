"""Items that many units can read and change at once. No operation orders other memory."""

from __future__ import annotations

from typing import Any

from cubecl._compiler import frontend
from cubecl._language.declaring import builtin, emit, value_class
from cubecl.types import AtomicType
from cubecl.types._parameters import Annotation, Item, atomic_of


@value_class
class Atomic(Annotation):
    """`Atomic[u32]` is an `AtomicType`."""

    _example = "u32"

    def __class_getitem__(cls, item: Item) -> AtomicType:
        return atomic_of(item)

    @builtin
    def load(self) -> Any:
        """The item."""
        return emit(frontend.arrays.atomic, self, "load", [])

    @builtin
    def store(self, value: Any) -> None:
        """Replace the item."""
        return emit(frontend.arrays.atomic, self, "store", [value])

    @builtin
    def swap(self, value: Any) -> Any:
        """Replace the item, and give the old one."""
        return emit(frontend.arrays.atomic, self, "swap", [value])

    @builtin
    def fetch_add(self, value: Any) -> Any:
        """Add to the item, and give the old item."""
        return emit(frontend.arrays.atomic, self, "add", [value])

    @builtin
    def fetch_sub(self, value: Any) -> Any:
        """Subtract from the item, and give the old item."""
        return emit(frontend.arrays.atomic, self, "sub", [value])

    @builtin
    def fetch_min(self, value: Any) -> Any:
        """Keep the lesser of the item and `value`, and give the old item."""
        return emit(frontend.arrays.atomic, self, "min", [value])

    @builtin
    def fetch_max(self, value: Any) -> Any:
        """Keep the greater of the item and `value`, and give the old item."""
        return emit(frontend.arrays.atomic, self, "max", [value])

    @builtin
    def fetch_and(self, value: Any) -> Any:
        """Clear the bits that `value` lacks, and give the old item."""
        return emit(frontend.arrays.atomic, self, "and", [value])

    @builtin
    def fetch_or(self, value: Any) -> Any:
        """Set the bits that `value` has, and give the old item."""
        return emit(frontend.arrays.atomic, self, "or", [value])

    @builtin
    def fetch_xor(self, value: Any) -> Any:
        """Flip the bits that `value` has, and give the old item."""
        return emit(frontend.arrays.atomic, self, "xor", [value])

    @builtin
    def compare_exchange(self, cmp: Any, value: Any) -> Any:
        """Replace the item if it has the bits of `cmp`. Gives the old item either way."""
        return emit(frontend.arrays.atomic, self, "compare_exchange", [cmp, value])
