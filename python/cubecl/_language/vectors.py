"""Vectors: a few numbers of one type, on which operators and math work lane by lane."""

from __future__ import annotations

from typing import Any, TypeVar

from cubecl._compiler import frontend
from cubecl._language.declaring import builtin, emit, value_class
from cubecl.types import ScalarType, VectorType
from cubecl.types._parameters import Annotation, vector_of


@value_class
class Vector(Annotation):
    """`Vector[f32, 4]` is a `VectorType` of a scalar."""

    _example = "f32, 4"

    def __class_getitem__(cls, arguments: tuple[ScalarType | TypeVar, int]) -> VectorType:
        return vector_of(arguments)

    @builtin
    def __getitem__(self, lane: int) -> Any:
        """A lane. One that does not exist reads as 0."""
        return emit(frontend.arrays.lane, self, lane)

    @builtin
    def __len__(self) -> int:
        """The number of lanes, which is known at compile time."""
        return emit(frontend.arrays.lane_count, self)

    @builtin
    def dot(self, right: Vector) -> Any:
        """The sum of the products of the lanes, added from the first to the last."""
        return emit(frontend.arithmetic.dot, self, right)
