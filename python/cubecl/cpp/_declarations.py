"""What a kernel declares ahead of its first statement."""

import numbers
import operator
from collections.abc import Iterable
from typing import Any, Literal, get_args

import numpy as np

from cubecl._core import encode_scalar
from cubecl.types import ScalarType, Type, bool_, isize, usize
from cubecl.types._base import Frozen, TypeLike, check_choice, check_count
from cubecl.types._composites import AtomicType, VectorType

BarrierLevel = Literal["Unit", "CubeCoop", "CubeManual"]


class Declaration(Frozen):
    """An entry of a body: `index` tells it from others of its class, and gives its default name."""

    index: int
    name: str
    _default_name: str

    def _declare(self, index: int, name: str | None, **arguments: object) -> None:
        index = check_count("index", index)
        if name is None:
            name = self._default_name.format(index)
        elif not isinstance(name, str) or not name.isidentifier():
            raise ValueError(f"name must be an identifier, not {name!r}")
        self._freeze(index=index, **arguments, name=name)


def _scalar_of(item: TypeLike) -> ScalarType:
    inner = item.inner if isinstance(item, AtomicType) else item
    scalar = inner.inner if isinstance(inner, VectorType) else inner
    if not isinstance(scalar, ScalarType):
        raise TypeError(f"item must be a scalar type, or a vector or atomic of one, not {item!r}")
    if scalar in (usize, isize):
        raise TypeError(f"item {item!r} has no size: pass item.resolve(address_type)")
    return scalar


class SharedMemory(Declaration):
    """`length` items that the units of a cube share, aligned to `align` or else to an item."""

    item: Type
    length: int
    align: int | None
    _default_name = "shared_memory_{}"

    def __init__(
        self,
        index: int,
        item: TypeLike,
        length: int,
        align: int | None = None,
        name: str | None = None,
    ) -> None:
        _scalar_of(item)
        if align is not None:
            align = check_count("align", align, 1)
        self._declare(index, name, item=item, length=check_count("length", length), align=align)


def alignment(memory: SharedMemory) -> int:
    """What a shared memory's address is a multiple of."""
    return memory.align or memory.item.size


class LocalArray(Declaration):
    """`length` items, uninitialized, that belong to one unit."""

    item: Type
    length: int
    _default_name = "l_arr_{}"

    def __init__(self, index: int, item: TypeLike, length: int, name: str | None = None) -> None:
        _scalar_of(item)
        self._declare(index, name, item=item, length=check_count("length", length))


class ConstArray(Declaration):
    """Numbers, each cast to the scalar type of `item`. Those of vectors are listed lane by lane."""

    item: Type
    values: tuple[float, ...]
    _default_name = "arrays_{}"

    def __init__(
        self, index: int, item: TypeLike, values: Iterable[float], name: str | None = None
    ) -> None:
        scalar = _scalar_of(item)
        if isinstance(item, AtomicType):
            raise TypeError(f"a constant array cannot hold {item!r}")
        checked = tuple(_number(value, scalar, position) for position, value in enumerate(values))
        lanes = item.vector_size if isinstance(item, VectorType) else 1
        if not checked or len(checked) % lanes:
            raise ValueError(
                f"a constant array of {item!r} needs a positive multiple of {lanes} "
                f"values, not {len(checked)}"
            )
        self._declare(index, name, item=item, values=checked)


def cast(value: float, ty: ScalarType) -> float:
    """What C++ keeps of a number that it converts to an integer type or to `bool`."""
    if ty is bool_:
        return bool(value)
    return int(value) if ty.is_integer else value


def _number(value: Any, scalar: ScalarType, position: int) -> float:
    """A plain Python number that stays in range when it is cast to `scalar`."""
    number: float
    if isinstance(value, bool | np.bool_):
        number = bool(value)
    elif isinstance(value, numbers.Integral):
        number = operator.index(value)
    elif hasattr(value, "__float__") and np.ndim(value) == 0 and not np.iscomplexobj(value):
        number = float(value)
    else:
        raise TypeError(f"value {position} of a constant array is not a real number: {value!r}")
    try:
        encode_scalar(scalar.name, cast(number, scalar))
    except (OverflowError, ValueError) as error:
        raise OverflowError(f"value {position} of a constant array of {scalar}: {error}") from None
    return number


class Pipeline(Declaration):
    """The group of one unit through which it starts asynchronous copies and waits for them."""

    _default_name = "pipeline_{}_block"

    def __init__(self, index: int, name: str | None = None) -> None:
        self._declare(index, name)


class Barrier(Declaration):
    """A barrier of one unit, or of the cube, which its `elected_unit` then initializes.

    On CUDA, a barrier of the cube also declares `{name}_token`; `"CubeCoop"` adds the thread
    block `block_{name}`, for cooperative copies; and `fence` makes the barrier visible to the
    bulk-copy engine of compute capability 9.0.
    """

    level: BarrierLevel
    elected_unit: int
    fence: bool
    _default_name = "barrier_{}"

    def __init__(
        self,
        index: int,
        level: BarrierLevel = "Unit",
        elected_unit: int = 0,
        fence: bool = False,
        name: str | None = None,
    ) -> None:
        self._declare(
            index,
            name,
            level=check_choice("level", level, get_args(BarrierLevel)),
            elected_unit=check_count("elected_unit", elected_unit, bits=10),
            fence=bool(fence),
        )
