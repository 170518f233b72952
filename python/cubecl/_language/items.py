"""What type checkers know of loops over items, and of stores to them.

The frontend handles both as statements, and looks up no method.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Generic, Protocol, TypeVar, overload

if TYPE_CHECKING:
    from collections.abc import Iterator

    from cubecl._language.atomics import Atomic
    from cubecl._language.vectors import Vector

    _Scalar = TypeVar("_Scalar")
    _Result = TypeVar("_Result", covariant=True)

    class _Number(Protocol[_Result]):
        def __neg__(self) -> _Result: ...

    class _Numbers(Protocol[_Result]):
        """Items on which arithmetic gives a `_Result`."""

        def __iter__(self) -> Iterator[_Number[_Result]]: ...


_T = TypeVar("_T")
_Index = TypeVar("_Index")


class Items(Generic[_T, _Index]):
    """Something that has a `_T` at each `_Index`."""

    if TYPE_CHECKING:

        def __iter__(self) -> Iterator[_T]: ...

        @overload
        def __setitem__(self, index: _Index, value: _T, /) -> None: ...
        @overload
        def __setitem__(
            self: Items[Atomic[_Scalar], _Index], index: _Index, value: _Scalar, /
        ) -> None: ...
        @overload
        def __setitem__(
            self: Items[Vector[_Scalar, Any], _Index], index: _Index, value: _Scalar, /
        ) -> None: ...
        # For `T = TypeVar("T", bound=float)`, on which arithmetic gives a plain `float`.
        @overload
        def __setitem__(self: _Numbers[_Scalar], index: _Index, value: _Scalar, /) -> None: ...
        def __setitem__(self, index: Any, value: Any, /) -> None:
            """Store an item. Out of range, nothing is written."""
