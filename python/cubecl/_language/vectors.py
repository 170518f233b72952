"""Vectors: a few numbers of one type, on which operators and math work lane by lane."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Generic, Self, TypeVar, overload

from cubecl._compiler import frontend
from cubecl._language.declaring import builtin, emit, value_class
from cubecl.types import ScalarType, VectorType
from cubecl.types._parameters import Annotation, vector_of

if TYPE_CHECKING:
    from collections.abc import Iterator

# Covariant, as a vector is a value: one of integers converts to one of floats.
_T = TypeVar("_T", covariant=True)
_Width = TypeVar("_Width")


@value_class
class Vector(Annotation, Generic[_T, _Width]):
    """`Vector[f32, 4]` is a `VectorType` of a scalar."""

    _example = "f32, 4"

    def __class_getitem__(cls, arguments: tuple[ScalarType | TypeVar, int]) -> VectorType:
        return vector_of(arguments)

    @builtin
    def __getitem__(self, lane: int) -> _T:
        """A lane. One that does not exist reads as 0."""
        return emit(frontend.vectors.lane, self, lane)

    @builtin
    def __len__(self) -> int:
        """The number of lanes, which is known at compile time."""
        return emit(frontend.vectors.lane_count, self)

    @builtin
    def dot(self, right: Vector[_T, _Width]) -> _T:
        """The sum of the products of the lanes, added from the first to the last."""
        return emit(frontend.arithmetic.dot, self, right)

    @builtin
    def cross(self, right: Vector[_T, _Width]) -> Self:
        """The cross product of two vectors of three lanes."""
        return emit(frontend.vectors.cross, self, right)

    # The setters are for type checkers: the frontend assigns a lane by its syntax.

    @property
    @builtin
    def x(self) -> _T:
        """Lane 0."""
        return emit(frontend.vectors.named_lane, self, "x")

    @x.setter
    def x(self, value: _T) -> None: ...  # type: ignore[misc]

    @property
    @builtin
    def y(self) -> _T:
        """Lane 1."""
        return emit(frontend.vectors.named_lane, self, "y")

    @y.setter
    def y(self, value: _T) -> None: ...  # type: ignore[misc]

    @property
    @builtin
    def z(self) -> _T:
        """Lane 2."""
        return emit(frontend.vectors.named_lane, self, "z")

    @z.setter
    def z(self, value: _T) -> None: ...  # type: ignore[misc]

    @property
    @builtin
    def w(self) -> _T:
        """Lane 3."""
        return emit(frontend.vectors.named_lane, self, "w")

    @w.setter
    def w(self, value: _T) -> None: ...  # type: ignore[misc]

    if TYPE_CHECKING:  # The frontend handles these by their syntax, and looks up no method.

        def __init__(self, *lanes: float | Vector[Any, _Width]) -> None:
            """Make a vector of its lanes, of one number for all, or by a cast of another."""

        def __iter__(self) -> Iterator[_T]: ...
        def __setitem__(self, lane: int, value: _T) -> None: ...  # type: ignore[misc]
        def __neg__(self) -> Self: ...

        __pos__ = __abs__ = __invert__ = __round__ = __neg__

        @overload
        def __add__(self, other: Vector[_T, _Width] | _T) -> Self: ...
        @overload
        def __add__(self, other: Vector[float, _Width] | float) -> Vector[float, _Width]: ...
        def __add__(self, other: Any) -> Any: ...

        __sub__ = __mul__ = __floordiv__ = __mod__ = __pow__ = __add__
        __radd__ = __rsub__ = __rmul__ = __rfloordiv__ = __rmod__ = __rpow__ = __add__

        def __truediv__(self, other: Vector[float, _Width] | float) -> Vector[float, _Width]: ...
        def __divmod__(self, other: Vector[_T, _Width] | _T) -> tuple[Self, Self]: ...

        __rtruediv__ = __truediv__

        @overload
        def __and__(
            self: Vector[bool, _Width], other: Vector[bool, _Width] | bool
        ) -> Vector[bool, _Width]: ...
        @overload
        def __and__(
            self: Vector[int, _Width], other: Vector[int, _Width] | int
        ) -> Vector[int, _Width]: ...
        def __and__(self, other: Any) -> Any: ...

        __or__ = __xor__ = __lshift__ = __rshift__ = __and__
        __rand__ = __ror__ = __rxor__ = __rlshift__ = __rrshift__ = __and__

        def __lt__(self, other: Vector[float, _Width] | float) -> Vector[bool, _Width]: ...

        __le__ = __gt__ = __ge__ = __lt__

        def __eq__(self, other: object) -> Vector[bool, _Width]: ...  # type: ignore[override]
        def __ne__(self, other: object) -> Vector[bool, _Width]: ...  # type: ignore[override]

        # Python's `min` and `max` ask for this of a comparison's result.
        def __bool__(self) -> bool: ...
