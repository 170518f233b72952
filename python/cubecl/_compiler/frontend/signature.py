"""A function's parameters, as its annotations declare them."""

import inspect
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple, TypeVar

from cubecl._compiler import limits
from cubecl._compiler.frontend.source import Source
from cubecl._compiler.function import (
    CubeFunction,
    Definition,
    cell_value,
    mentioned_names,
)
from cubecl._compiler.ir.numbers import STORED, WORDS
from cubecl._errors import CompileError
from cubecl.types import AtomicType, ScalarType, VectorType, f32, flex32, isize, tf32, usize
from cubecl.types._parameters import (
    Annotation,
    BufferParameter,
    Comptime,
    ComptimeParameter,
    split_item,
)


class Parameter(NamedTuple):
    """A kernel's parameter."""

    declared: inspect.Parameter
    kind: Literal["scalar", "array", "tensor", "comptime"]
    scalar: ScalarType | TypeVar | None = None
    width: int = 1
    is_vector: bool = False
    is_atomic: bool = False

    @property
    def name(self) -> str:
        return self.declared.name


def annotations(definition: Definition) -> dict[str, Any]:
    """The function's annotations, evaluated if they are strings."""
    function = definition.function
    scope = {p.__name__: p for p in getattr(function, "__type_params__", ())}
    scope |= definition.annotation_scope
    found = {**function.__annotations__, **definition.overrides}
    for name, annotation in found.items():
        try:
            # Twice: under `from __future__ import annotations` a quoted one is quoted again.
            for _ in range(2):
                if isinstance(found[name], str):
                    found[name] = eval(found[name], function.__globals__, scope)
        except Exception as error:
            raise CompileError(
                f"cannot evaluate the annotation {annotation!r} of {name!r} in "
                f"{function.__name__}(): {type(error).__name__}: {error}"
            ) from None
    return found


def computed_as(ty: ScalarType) -> ScalarType:
    """The type that a kernel sees values of `ty` as."""
    if ty in (flex32, tf32):
        return f32
    if ty not in STORED and ty not in (isize, usize):
        raise CompileError(f"kernels cannot use {ty}; only the builders and Packer take it")
    return ty


def check_item(scalar: ScalarType, width: int, is_atomic: bool) -> None:
    """Refuse what an array cannot hold."""
    if width > limits.VECTOR_WIDTH:
        raise CompileError(f"a Vector has at most {limits.VECTOR_WIDTH} lanes, not {width}")
    if is_atomic and (width > 1 or computed_as(scalar) not in WORDS | {isize, usize}):
        raise CompileError("an Atomic holds one i32, u32, i64, u64, f32 or f64")


def has_lanes(item: object) -> bool:
    """Whether an array's item is a vector, be it of one lane."""
    return isinstance(item.inner if isinstance(item, AtomicType) else item, VectorType)


def type_variable(annotation: Any) -> TypeVar | None:
    """The type variable in an annotation, if it has one."""
    item = annotation.item if isinstance(annotation, BufferParameter) else annotation
    while isinstance(item, VectorType | AtomicType):
        item = item.inner
    return item if isinstance(item, TypeVar) else None


def _is_comptime(annotation: Any) -> bool:
    return annotation is Comptime or isinstance(annotation, ComptimeParameter)


def specializable(definition: Definition) -> dict[str, TypeVar | None]:
    """The `Comptime` parameters, and the type variables that a function or its helpers name."""
    declared = annotations(definition)
    found: dict[str, TypeVar | None] = {n: None for n, a in declared.items() if _is_comptime(a)}
    named, functions = list(declared.values()), [definition.function]
    for function in functions:
        used = [function.__globals__.get(name) for name in mentioned_names(function.__code__)]
        for cell in function.__closure__ or ():
            used += cell_value(cell)
        named += used
        helpers = {v._definition.function: None for v in used if isinstance(v, CubeFunction)}
        functions += [helper for helper in helpers if helper not in functions]
    return found | {v.__name__: v for v in map(type_variable, reversed(named)) if v is not None}


def kernel_parameters(definition: Definition) -> list[Parameter]:
    """The parameters of a function that is to be launched."""
    declared = annotations(definition)
    parameters = []
    for name, parameter in inspect.signature(definition.function).parameters.items():
        try:
            parameters.append(_parameter(parameter, declared))
        except CompileError as error:
            source = Source(definition)
            raise CompileError(str(error), source.locate(source.parameter(name), None)) from None
    return parameters


def _parameter(parameter: inspect.Parameter, declared: Mapping[str, Any]) -> Parameter:
    name = parameter.name
    if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
        raise CompileError("a kernel cannot take *args or **kwargs: name each parameter")
    if name == "stream" and parameter.kind is not parameter.POSITIONAL_ONLY:
        raise CompileError("launch() takes `stream` itself: give this parameter another name")
    annotation = declared.get(name, parameter.empty)
    if _is_comptime(annotation):
        return Parameter(parameter, "comptime")
    if isinstance(annotation, ScalarType):
        computed_as(annotation)
    if isinstance(annotation, ScalarType | TypeVar):
        return Parameter(parameter, "scalar", annotation)
    if isinstance(annotation, BufferParameter) and annotation.kind != "tensor_map":
        scalar, width, is_atomic = split_item(annotation.item)
        is_vector = has_lanes(annotation.item)
        return Parameter(parameter, annotation.kind, scalar, width, is_vector, is_atomic)
    raise CompileError(f"the kernel parameter {name!r} {_mistake(annotation)}")


def _mistake(annotation: Any) -> str:
    choices = "a scalar type such as f32, Array[f32], Tensor[f32] or Comptime[int]"
    if annotation is inspect.Parameter.empty:
        return f"needs an annotation: {choices}"
    if annotation in Annotation.__subclasses__() and annotation.__name__ in ("Array", "Tensor"):
        return f"needs an element type, as in {annotation.__name__}[f32]"
    for python, ours in ((int, "i32 or i64"), (float, "f32 or f64"), (bool, "bool_")):
        if annotation is python:
            return (
                f"cannot be a Python {python.__name__}: write {ours}, or "
                f"Comptime[{python.__name__}] to compile a variant for each value"
            )
    return f"cannot be {inspect.formatannotation(annotation)}: it takes {choices}"
