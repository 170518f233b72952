"""What all types share: immutability, structural equality, and the queries."""

from __future__ import annotations

import operator
from typing import TYPE_CHECKING, Any, NoReturn, TypeAlias, Union

if TYPE_CHECKING:
    from cubecl.types._address import AddressType

MAX_NESTING = 64


class Frozen:
    """An immutable value that compares, hashes, prints and pickles by its constructor arguments.

    It stands in for a frozen dataclass, whose import alone would double that of the package.
    """

    _arguments: tuple[Any, ...] = ()

    def _freeze(self, **arguments: object) -> None:
        vars(self).update(arguments, _arguments=tuple(arguments.values()))

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError(f"cannot set {name}: {self!r} is immutable")

    def __delattr__(self, name: str) -> NoReturn:
        raise AttributeError(f"cannot delete {name}: {self!r} is immutable")

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Frozen):
            return NotImplemented
        return type(self) is type(other) and self._arguments == other._arguments

    def __hash__(self) -> int:
        return hash((type(self), self._arguments))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(map(repr, self._arguments))})"

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self._arguments


class MayBeOptional(Frozen):
    """An annotation that is no class, and can still be written as `T | None`."""

    def __or__(self, other: Any) -> Any:
        return Union[self, other]  # noqa: UP007

    def __ror__(self, other: Any) -> Any:
        return Union[other, self]  # noqa: UP007


class Type(MayBeOptional):
    """A type of CubeCL's IR.

    A query that a type cannot answer raises an `AttributeError` that names both.
    """

    _depth = 0

    def _freeze(self, **arguments: object) -> None:
        depth = max((a._depth + 1 for a in arguments.values() if isinstance(a, Type)), default=0)
        if depth > MAX_NESTING:
            raise ValueError(f"types nest at most {MAX_NESTING} deep")
        super()._freeze(**arguments)
        vars(self)["_depth"] = depth

    def _lacks(self, query: str, reason: str = "") -> AttributeError:
        return AttributeError(f"{self!r} has no {query}{reason}")

    @property
    def size(self) -> int:
        """The bytes that a value takes."""
        raise self._lacks("size")

    @property
    def size_bits(self) -> int:
        """The bits that a value takes: eight to the byte, but 4 for a lone `e2m1`."""
        return 8 * self._ask(self, "size", "size_bits")

    @property
    def align(self) -> int:
        """The alignment in bytes, which is not always a power of two."""
        raise self._lacks("align")

    @property
    def vector_size(self) -> int:
        """The lanes of the outermost vector, or 1 for a scalar."""
        raise self._lacks("vector_size")

    @property
    def packing_factor(self) -> int:
        """The numbers that one scalar holds: 2 for `e2m1x2`, else 1."""
        raise self._lacks("packing_factor")

    @property
    def scalar_type(self) -> Type:
        """The type of a vector's lanes. A scalar gives itself."""
        raise self._lacks("scalar_type")

    @property
    def element_type(self) -> Type | None:
        """The scalar or vector inside arrays, pointers, atomics and matrices, or None."""
        raise self._lacks("element_type")

    @property
    def indexed_type(self) -> Type:
        """The type that indexing gives."""
        raise self._lacks("indexed_type")

    @property
    def subelements(self) -> tuple[Type, ...]:
        """The types of the parts that a value can be split into."""
        raise self._lacks("subelements")

    @property
    def scalar_ty(self) -> Type:
        """The `scalar_type` of the `element_type`."""
        element = getattr(self, "element_type", None)
        if element is None:
            raise self._lacks("scalar_ty")
        scalar: Type = element.scalar_type
        return scalar

    @property
    def unpacked_size_bits(self) -> int:
        """The bits of one number: those of `scalar_ty` over the packing factor."""
        query = "unpacked_size_bits"
        bits = self._ask(self, "scalar_ty.size_bits", query)
        return bits // self._ask(self, "packing_factor", query)

    def _ask(self, source: Type, path: str, query: str = "") -> int:
        """A number that `source` gives, needed to answer a query about this type."""
        try:
            answer: int = operator.attrgetter(path)(source)
        except AttributeError as error:
            cause = str(error).rpartition(", since ")[2]
            raise self._lacks(query or path, f", since {cause}") from None
        return answer

    def resolve(self, address_type: AddressType) -> Type:
        """This type with `usize` and `isize` replaced by the integers of an address type."""
        return type(self)(
            *(a.resolve(address_type) if isinstance(a, Type) else a for a in self._arguments)
        )

    def to_text(self) -> str:
        """The type in upstream's IR syntax, which `parse_type` reads."""
        raise NotImplementedError

    def _refuse_call(self) -> NoReturn:
        raise TypeError(f"{self!r}(...) is a cast, and casts belong inside a @cube function")


# What a public function takes for a type. To type checkers `cubecl.f32` is the class `float`, and
# `Vector[f32, Literal[4]]` is a class too: see `_language/scalars.py`.
TypeLike: TypeAlias = Type | type[object]


def check_count(name: str, value: object, minimum: int = 0, bits: int = 64) -> int:
    """An argument as an `int` of at least `minimum` that fits an unsigned word of `bits`."""
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise TypeError(f"{name} must be an integer, not {type(value).__name__}")
    count = operator.index(value)
    if not minimum <= count < 1 << bits:
        shown = count if count.bit_length() <= 128 else "a far larger number"
        raise ValueError(f"{name} must be at least {minimum} and below 2**{bits}, not {shown}")
    return count


def check_choice(name: str, value: object, choices: tuple[str, ...]) -> object:
    """An argument that must be one of a few strings."""
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")
    return value
