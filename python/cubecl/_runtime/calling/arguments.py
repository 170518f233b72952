"""The arguments of a call from Python, as the parameters of a kernel."""

from collections.abc import Mapping
from typing import Any, NamedTuple, TypeVar, get_args, get_origin

import numpy as np

from cubecl import _core
from cubecl._compiler.frontend.signature import type_variable
from cubecl._compiler.frontend.structs import annotation_of
from cubecl._compiler.frontend.values import Runtime, stored
from cubecl._errors import CompileError
from cubecl._language.arrays import Tensor
from cubecl._runtime.calling.trees import Branch, Seen, Tree
from cubecl.types import ComplexType, ScalarType, VectorType, bool_, complex128, f64, i32, i64, u64
from cubecl.types._dtypes import as_type
from cubecl.types._nesting import COMPTIME, without_none
from cubecl.types._parameters import BufferParameter, is_comptime, substitute
from cubecl.types._structs import is_struct
from cubecl.types._vectors import VectorValue


class Leaf(NamedTuple):
    """A parameter of the kernel."""

    path: str
    annotation: Any
    # A Python float is passed in 64 bits, and then computed in what it meets, as a literal is.
    is_untyped: bool = False


class Arguments:
    """One call's arguments, taken apart.

    With `has_literals`, a Python integer or bool that no annotation types is a compile-time value.
    """

    def __init__(
        self,
        given: Mapping[str, Any],
        declared: Mapping[str, Any],
        fixed: Mapping[str, Any],
        has_literals: bool,
    ) -> None:
        self._fixed = fixed
        self._has_literals = has_literals
        self.leaves: list[Leaf] = []
        self.values: list[Any] = []
        self.seen = Seen()
        self.tree: Branch = self.seen.branch(
            given, dict, dict(given), lambda name, it: self._split(name, it, declared.get(name))
        )

    def _split(self, path: str, value: Any, annotation: Any) -> Tree:
        if isinstance(value, Runtime):
            raise CompileError(
                f"ordinary Python, such as map(), cannot pass {value} to a @cube function: "
                "call it in a comprehension or a lambda"
            )
        annotation = substitute(without_none(annotation)[0], self._fixed)
        if value is None or is_comptime(annotation):
            leaf = Leaf(path, COMPTIME)
        elif isinstance(annotation, BufferParameter) or (
            isinstance(annotation, ScalarType | VectorType | ComplexType)
            and not type_variable(annotation)
        ):
            leaf = Leaf(path, annotation)
        elif type(value) in (tuple, list, dict) or is_struct(type(value)):
            return self._branch(path, value, annotation)
        else:
            leaf = self._by_value(path, value, annotation)
        self.leaves.append(leaf)
        self.values.append(value)
        return len(self.leaves) - 1

    def _branch(self, path: str, value: Any, annotation: Any) -> Tree:
        cls = type(value)
        try:
            if again := self.seen.again(value):
                return again
        except ValueError as error:
            raise ValueError(f"the argument '{path}' is {error}") from None
        items = get_args(annotation) if get_origin(annotation) in (tuple, list) else ()

        def split(key: Any, part: Any) -> Tree:
            if is_struct(cls):
                return self._split(f"{path}.{key}", part, annotation_of(cls, key))
            is_uniform = len(items) != len(value) or items[-1] is ...
            declared = items[0 if is_uniform else key] if items and cls is not dict else None
            return self._split(f"{path}[{key!r}]", part, declared)

        parts = stored(value) if is_struct(cls) else value if cls is dict else enumerate(value)
        return self.seen.branch(value, cls, dict(parts), split)

    def _by_value(self, path: str, value: Any, annotation: Any) -> Leaf:
        cls = type(value)
        if cls is complex or (cls in (int, float) and annotation is complex):
            return Leaf(path, complex128, is_untyped=True)
        if cls is float or (cls is int and annotation is float):
            return Leaf(path, f64, is_untyped=True)
        if cls is bool and not self._has_literals:
            return Leaf(path, bool_)
        if cls is int and not self._has_literals:
            return Leaf(path, i32 if -(2**31) <= value < 2**31 else i64 if value < 2**63 else u64)
        if cls is VectorValue:
            return Leaf(path, value.type)
        if isinstance(value, np.generic):
            ty = as_type(value.dtype)
            return Leaf(path, ty if isinstance(ty, ScalarType | ComplexType) else COMPTIME)
        return Leaf(path, _as_array(path, value, annotation) or COMPTIME)


def _as_array(path: str, value: Any, annotation: Any) -> BufferParameter | None:
    """An `Array` for what has one contiguous axis, and a `Tensor` for any other array."""
    if isinstance(value, np.ndarray):
        item, is_flat = as_type(value.dtype), value.ndim == 1 and value.flags.c_contiguous
    elif not isinstance(value, str | bytes | type) and (array := _core.inspect_array(value)):
        item, is_flat = ScalarType(array.scalar), array.strides == (1,)
    else:
        return None
    if not isinstance(item, ScalarType | ComplexType | TypeVar):
        raise TypeError(
            f"the argument '{path}' is an array of {item}: annotate its parameter, as in "
            "Array[Particle], to say what its items are"
        )
    return BufferParameter("array" if is_flat and annotation is not Tensor else "tensor", item)
