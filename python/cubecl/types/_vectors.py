"""A vector outside a kernel: a constant, a field of a struct or an argument of a launch."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from numbers import Real
from typing import TYPE_CHECKING, Any

from cubecl import _core
from cubecl.types._base import Frozen
from cubecl.types._scalars import ScalarType

if TYPE_CHECKING:
    from cubecl.types._composites import VectorType

LANE_NAMES = "xyzw"


def _lanewise(
    function: Callable[[Any, Any], Any], is_reflected: bool = False
) -> Callable[[VectorValue, Any], Any]:
    def method(self: VectorValue, other: Any) -> Any:
        if isinstance(other, Real):
            other = [other] * len(self)
        elif not isinstance(other, VectorValue):
            return NotImplemented
        elif other.type != self.type:
            raise TypeError(f"cannot mix {self._name} and {other._name} outside a kernel")
        sides = (other, self) if is_reflected else (self, other)
        return VectorValue(self.type, list(map(function, *sides)))

    return method


def _named_lane(name: str) -> property:
    def lane(self: VectorValue) -> Any:
        if LANE_NAMES.index(name) >= len(self):
            raise AttributeError(f"a {self._name} has no lane {name}")
        return self.lanes[LANE_NAMES.index(name)]

    return property(lane, doc=f"Lane {LANE_NAMES.index(name)}.")


class VectorValue(Frozen):
    """What `Vector[f32, 3](0, 1, 0)` gives in plain Python. Its lanes are rounded to their type."""

    type: VectorType
    lanes: tuple[Any, ...]

    def __init__(self, type: VectorType, lanes: Sequence[Any]) -> None:
        scalar, width = type.inner, type.vectorization
        if not isinstance(scalar, ScalarType) or not isinstance(width, int):
            raise TypeError("outside a kernel, a Vector needs a scalar type and a width")
        vars(self)["type"] = type
        if len(lanes) == 1:
            lanes = list(lanes[0]) if isinstance(lanes[0], Iterable) else [lanes[0]] * width
        if len(lanes) != width:
            raise TypeError(f"{self._name}() takes one value, or {width} lanes, not {len(lanes)}")
        self._freeze(type=type, lanes=tuple(self._rounded(scalar, lane) for lane in lanes))

    def _rounded(self, scalar: ScalarType, lane: Any) -> Any:
        try:
            return _core.decode_scalar(scalar.name, _core.encode_scalar(scalar.name, lane))
        except (TypeError, OverflowError) as error:
            reason = str(error).removeprefix("scalar: ")
            raise error.__class__(f"a lane of {self._name}: {reason}") from None

    @property
    def _name(self) -> str:
        return f"Vector[{self.type.inner!r}, {self.type.vectorization}]"

    def __repr__(self) -> str:
        return f"{self._name}({', '.join(map(repr, self.lanes))})"

    def __len__(self) -> int:
        return len(self.lanes)

    def __iter__(self) -> Iterator[Any]:
        return iter(self.lanes)

    def __getitem__(self, lane: int) -> Any:
        return self.lanes[lane]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        import numpy as np

        from cubecl.types._numpy import dtype_of

        if copy is False:
            raise ValueError(f"a {self._name} has no memory that an array could share")
        return np.array(self.lanes, dtype_of(self.type.inner) if dtype is None else dtype)

    x, y, z, w = map(_named_lane, LANE_NAMES)

    __add__, __radd__ = _lanewise(operator.add), _lanewise(operator.add, True)
    __sub__, __rsub__ = _lanewise(operator.sub), _lanewise(operator.sub, True)
    __mul__, __rmul__ = _lanewise(operator.mul), _lanewise(operator.mul, True)
    __truediv__, __rtruediv__ = _lanewise(operator.truediv), _lanewise(operator.truediv, True)

    def __neg__(self) -> VectorValue:
        return VectorValue(self.type, [-lane for lane in self])

    def dot(self, right: VectorValue) -> Any:
        """The sum of the products of the lanes."""
        return sum(self * right)

    def cross(self, right: VectorValue) -> VectorValue:
        """The cross product of two vectors of three lanes."""
        if len(self) != 3 or len(right) != 3:
            raise TypeError("cross() takes two vectors of 3 lanes")
        (a, b, c), (d, e, f) = self, right
        return VectorValue(self.type, [b * f - c * e, c * d - a * f, a * e - b * d])


VectorValue.__name__ = "Vector"  # What Python's own messages call it.
