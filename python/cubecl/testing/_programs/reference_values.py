"""The numbers, vectors and arrays of the reference evaluator.

A kernel's text runs on these as Python does, so an operand may be any of them or a bare literal.
"""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cubecl.testing._programs.races import Recorder

Operator = Callable[[Any, Any], Any]


class Type:
    """A number type. Calling it casts. Of two types that are mixed, the higher `rank` wins."""

    def __init__(self, dtype: str, rank: int) -> None:
        self.dtype: np.dtype[Any] = np.dtype(dtype)
        self.rank = rank
        self.is_float = self.dtype.kind == "f"
        self.overflows = 0
        if not self.is_float:
            self.low, self.high = int(np.iinfo(dtype).min), int(np.iinfo(dtype).max)

    def __call__(self, value: Any) -> Any:
        if type(value) is Number:
            if value.type is self:
                return value
            value = value.type.dtype.type(value.value) if self.is_float else value.value
        elif type(value) is Vector:
            return Vector(map(self, value.lanes))
        if self.is_float:
            return Number(self, float(self.dtype.type(value)))
        if type(value) is float:
            value = 0 if math.isnan(value) else int(max(self.low, min(self.high, value)))
        return Number(self, (value - self.low & self.high - self.low) + self.low)

    def result(self, exact: float) -> Any:
        """The exact result of some arithmetic, cast. `overflows` counts those that wrap."""
        self.overflows += not self.is_float and not self.low <= exact <= self.high
        return self(exact)


class Number:
    """A Python number with its type. The binary operators are added further down."""

    __slots__ = ("type", "value")

    def __init__(self, ty: Type, value: Any) -> None:
        self.type, self.value = ty, value

    def __bool__(self) -> bool:
        return bool(self.value)

    def __neg__(self) -> Any:
        return self.type.result(-self.value)

    def __abs__(self) -> Any:
        return self.type.result(abs(self.value))

    def __invert__(self) -> Any:
        return self.type(~self.value)


class Vector:
    """A value: nothing changes its lanes."""

    def __init__(self, lanes: Iterable[Any]) -> None:
        self.lanes = tuple(lanes)

    def __class_getitem__(cls, key: tuple[Type, int]) -> VectorType:
        return VectorType(*key)

    def __iter__(self) -> Iterator[Any]:
        return iter(self.lanes)

    def __getitem__(self, lane: Any) -> Any:
        lane = plain(lane)
        return self.lanes[lane] if 0 <= lane < len(self.lanes) else self.lanes[0].type(0)

    def __neg__(self) -> Vector:
        return Vector(-lane for lane in self.lanes)

    def __abs__(self) -> Vector:
        return Vector(map(abs, self.lanes))

    @property
    def type(self) -> VectorType:
        return VectorType(self.lanes[0].type, len(self.lanes))

    def dot(self, other: Any) -> Any:
        return sum(operator.mul(self, other))

    def with_item(self, lane: Any, value: Any) -> Vector:
        return Vector(v.type(value) if i == plain(lane) else v for i, v in enumerate(self.lanes))


class VectorType:
    def __init__(self, scalar: Type, width: int) -> None:
        self.scalar, self.width = scalar, width

    def __call__(self, *lanes: Any) -> Vector:
        if len(lanes) == 1:
            lanes = lanes[0].lanes if type(lanes[0]) is Vector else lanes * self.width
        return Vector(map(self.scalar, lanes))


def plain(value: Any) -> Any:
    return value.value if type(value) is Number else value


def common(*values: Any) -> Type:
    """The type in which some numbers are mixed."""
    return max((v.type for v in values if type(v) is Number), key=operator.attrgetter("rank"))


def _binary(apply: Callable[[Type, Any, Any], Any]) -> Operator:
    """An operator, from a function of the operands and the type in which they are mixed."""

    def mixed(left: Any, right: Any) -> Any:
        if type(left) is Vector or type(right) is Vector:
            width = len((left if type(left) is Vector else right).lanes)
            sides = [side if type(side) is Vector else [side] * width for side in (left, right)]
            return Vector(map(mixed, *sides))
        if type(left) is not Number:
            return apply(right.type, left, right)
        if type(right) is not Number or right.type.rank <= left.type.rank:
            return apply(left.type, left, right)
        return apply(right.type, left, right)

    return mixed


def _arithmetic(exact: Operator) -> Operator:
    return _binary(lambda ty, left, right: ty.result(exact(ty(left).value, ty(right).value)))


def _comparison(holds: Operator) -> Operator:
    def apply(ty: Type, left: Any, right: Any) -> Any:
        if ty.is_float:
            left, right = ty(left), ty(right)
        return holds(plain(left), plain(right))

    return _binary(apply)


def _extremum(pick: Operator) -> Operator:
    return _arithmetic(lambda a, b: math.nan if a != a or b != b else pick(a, b))


def _reflected(exact: Operator) -> Operator:
    return lambda right, left: exact(left, right)


# Each operator on Python's unbounded numbers. Its result is then wrapped or rounded.
_EXACT = {n: getattr(operator, f"__{n}__") for n in ("add", "sub", "mul", "and", "or", "xor")}
_EXACT |= {
    "truediv": operator.truediv,
    "floordiv": lambda a, b: a // b if b else 0,
    "mod": lambda a, b: a % b if b else 0,
    "lshift": lambda a, n: a << (n if 0 <= n < 64 else 64),
    "rshift": lambda a, n: a >> (n if 0 <= n < 64 else 64),
}
for _class in (Number, Vector):
    for _name, _exact in _EXACT.items():
        setattr(_class, f"__{_name}__", _arithmetic(_exact))
        setattr(_class, f"__r{_name}__", _arithmetic(_reflected(_exact)))
    for _name in ("eq", "ne", "lt", "le", "gt", "ge"):
        setattr(_class, f"__{_name}__", _comparison(getattr(operator, _name)))

_FIXED = {"i8": "i1", "u8": "u1", "i16": "i2", "u16": "u2", "i32": "i4", "u32": "u4"}
_FIXED |= {"i64": "i8", "u64": "u8"}
TYPES: dict[str, Any] = {name: Type(code, int(code[1])) for name, code in _FIXED.items()}
TYPES |= {"f16": Type("f2", 9), "f32": Type("f4", 10), "f64": Type("f8", 11)}
DTYPES: dict[str, np.dtype[Any]] = {name: ty.dtype for name, ty in TYPES.items()}
TYPES["bool_"], DTYPES["bool_"] = bool, np.dtype(bool)
# By the bits of the address type. Either ranks between `i32` and `i64`.
ISIZE = {32: Type("i4", 6), 64: Type("i8", 6)}
minimum, maximum = _extremum(min), _extremum(max)


def _ignore(index: Hashable, is_write: bool) -> None:
    """The recorder of an array in which no races are sought."""


class Array:
    """Checked access to a NumPy array, of any rank. The lanes of vectors are its last axis."""

    def __init__(self, data: NDArray[Any], ty: Any, record: Recorder | None = None) -> None:
        self.data, self.type, self.record = data, ty, record or _ignore
        self.has_vectors = isinstance(ty, VectorType)
        self.shape = data.shape[:-1] if self.has_vectors else data.shape

    @classmethod
    def zeros(cls, ty: Any, shape: Any, record: Recorder | None = None) -> Array:
        scalar, shape = getattr(ty, "scalar", ty), shape if type(shape) is tuple else (shape,)
        lanes = (ty.width,) if isinstance(ty, VectorType) else ()
        data = np.zeros((*map(plain, shape), *lanes), getattr(scalar, "dtype", bool))
        return cls(data, ty, record)

    def locate(self, key: Any) -> Any:
        """A NumPy index, or None if the key is out of range."""
        if type(key) is not tuple:
            return plain(key) if 0 <= plain(key) < self.shape[0] else None
        indices = tuple(map(plain, key))
        is_inside = all(0 <= i < n for i, n in zip(indices, self.shape, strict=True))
        return indices if is_inside else None

    def __getitem__(self, key: Any) -> Any:
        if type(key) is slice:
            start = 0 if key.start is None else plain(key.start)
            stop = len(self.data) if key.stop is None else plain(key.stop)
            part = self.data[start:stop] if start >= 0 else self.data[:0]
            return Array(part, self.type, lambda i, is_write: self.record(start + i, is_write))
        if (at := self.locate(key)) is None:
            return self.type(0)
        self.record(at, False)
        if self.has_vectors:
            return self.type(*self.data[at].tolist())
        return self.type(self.data.item(at))

    def with_item(self, key: Any, value: Any) -> Array:
        """Store in place."""
        if (at := self.locate(key)) is not None:
            self.record(at, True)
            value = self.type(value)
            self.data[at] = list(map(plain, value)) if self.has_vectors else plain(value)
        return self


class Atomics(Array):
    def __getitem__(self, key: Any) -> _AtomicItem:
        return _AtomicItem(self, key)


class _AtomicItem:
    """Its operations are recorded as reads, since they race with a plain store and nothing else."""

    def __init__(self, array: Atomics, key: Any) -> None:
        self.array, self.key = array, key

    def load(self) -> Any:
        return Array.__getitem__(self.array, self.key)

    def update(self, combine: Operator, value: Any) -> Any:
        old = self.load()
        if (at := self.array.locate(self.key)) is not None:
            self.array.data[at] = plain(combine(old, old.type(value)))
        return old

    def compare_exchange(self, expected: Any, value: Any) -> Any:
        return self.update(lambda old, new: new if old == expected else old, value)

    store = swap = functools.partialmethod(update, lambda old, new: new)
    fetch_add = functools.partialmethod(update, operator.add)
    fetch_sub = functools.partialmethod(update, operator.sub)
    fetch_min = functools.partialmethod(update, minimum)
    fetch_max = functools.partialmethod(update, maximum)
    fetch_and = functools.partialmethod(update, operator.and_)
    fetch_or = functools.partialmethod(update, operator.or_)
    fetch_xor = functools.partialmethod(update, operator.xor)
