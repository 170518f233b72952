"""Compiles the variants of a kernel, and describes them to the launcher.

Nothing here takes a lock. Threads that want the same variant may each trace it, to the same text,
and the disk cache has one of them run the C++ compiler.
"""

from __future__ import annotations

import inspect
import operator
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

from cubecl import _core
from cubecl._backends import backend_of, backend_on, runnable_of
from cubecl._backends.backend import Backend, Recipe, Runnable
from cubecl._compiler import limits
from cubecl._compiler.frontend.signature import Parameter, kernel_parameters, specializable
from cubecl._compiler.function import Definition
from cubecl._compiler.ir.target import Target
from cubecl._runtime.dependencies.churn import Churn
from cubecl._runtime.dependencies.search import Dependencies
from cubecl._runtime.recipes import Recipes
from cubecl._runtime.reporting import reports_errors
from cubecl.abi._names import format_name
from cubecl.types import AddressType, AtomicType, ScalarType, VectorType
from cubecl.types._parameters import BufferParameter

if TYPE_CHECKING:
    from cubecl._backends.compiled import CompiledKernel
    from cubecl._runtime.translation import Translation
    from cubecl.abi._signature import Entry

_T = TypeVar("_T")


@reports_errors
def check_bindings(definition: Definition, bindings: Mapping[str, Any]) -> None:
    """Refuse what `specialize` cannot fix."""
    name = definition.function.__name__
    choices = specializable(definition)
    for key, value in bindings.items():
        if key not in choices:
            others = f"it has {', '.join(choices)}" if choices else "it has none"
            raise TypeError(f"{name} has no type variable or Comptime parameter {key!r}: {others}")
        if (variable := choices[key]) is not None:
            _check_type(name, variable, value)


def _check_type(kernel: str, variable: TypeVar, ty: object) -> None:
    allowed = variable.__constraints__
    if not isinstance(ty, ScalarType) or (allowed and ty not in allowed):
        wanted = " or ".join(map(str, allowed)) or "a scalar type such as f32"
        raise TypeError(f"{kernel}: {variable.__name__} must be {wanted}, not {ty!r}")


class Variants:
    """A kernel's source and parameters, from which each variant is compiled."""

    def __init__(self, definition: Definition, bindings: Mapping[str, Any]) -> None:
        self._definition = definition
        self._fixed = bindings
        self._churn = Churn()
        self._name = definition.function.__name__
        self._parameters = kernel_parameters(definition)
        self._free = [p for p in self._parameters if p.kind != "comptime" or p.name not in bindings]
        self._type_vars = {
            p.scalar.__name__: p.scalar
            for p in self._parameters
            if isinstance(p.scalar, TypeVar) and p.scalar.__name__ not in bindings
        }
        self._comptime = [p.declared for p in self._free if p.kind == "comptime"]

    def signature(self) -> tuple[list[_core.Parameter], list[str]]:
        """The parameters and the type variables that a launch binds."""
        names, described = list(self._type_vars), []
        for parameter in self._free:
            declared, scalar = parameter.declared, parameter.scalar
            if isinstance(scalar, TypeVar):
                scalar = self._fixed.get(scalar.__name__, scalar)
            described.append(
                _core.Parameter(
                    parameter.name,
                    parameter.kind,
                    scalar=scalar.name if isinstance(scalar, ScalarType) else None,
                    type_var=names.index(scalar.__name__) if isinstance(scalar, TypeVar) else None,
                    width=parameter.width,
                    positional=declared.kind is not declared.KEYWORD_ONLY,
                    keyword=declared.kind is not declared.POSITIONAL_ONLY,
                    default=() if declared.default is declared.empty else (declared.default,),
                )
            )
        return described, names

    def packed_parameters(self) -> dict[str, Entry]:
        """The annotations of all but the `Comptime` parameters, with type variables replaced."""
        if self._type_vars:
            arguments = ", ".join(f"{name}=f32" for name in self._type_vars)
            raise TypeError(
                f"the signature of {self._name} depends on {', '.join(self._type_vars)}: "
                f"pass {self._name}.specialize({arguments})"
            )
        packed = (p for p in self._parameters if p.kind != "comptime")
        return {p.name: _concrete(p, self._fixed) for p in packed}

    def prepare(self, variant: _core.Variant) -> _core.Compiled:
        """Translate a variant. Its C++ is compiled once a launch's arguments are accepted."""
        self._churn.before_compiling(variant, self._name)
        bindings = dict(zip((p.name for p in self._comptime), variant.comptime, strict=True))
        for variable, name in zip(self._type_vars.values(), variant.type_vars, strict=True):
            bindings[variable.__name__] = ScalarType(name)
            _check_type(self._name, variable, ScalarType(name))
        backend = backend_on(variant.device)
        target = Target(
            backend.dialect,
            variant.cube_dim,
            AddressType[variant.address_type.upper()],
            checked=variant.checked or variant.sanitize,
            sanitize=variant.sanitize,
        )
        target = backend.complete(target)
        recipes = self._recipes({**bindings, **self._fixed}, backend, target)
        usage = recipes.usage(backend.first_target(target), variant.dynamic_slots)

        @reports_errors
        def load(may_overlap: bool) -> _core.CpuKernel | _core.CudaKernel:
            recipe_for = partial(recipes.recipe, dynamic_slots=variant.dynamic_slots)
            return backend.load(
                target._replace(may_overlap=may_overlap), recipe_for, variant.device
            )

        compiled = _core.Compiled(*usage, recipes.dependencies.guards, load)
        self._churn.compiled(variant, compiled, recipes.dependencies.guards)
        return compiled

    def emit(
        self,
        dialect: Any,
        cube_dim: Any,
        width: AddressType,
        checked: bool,
        may_overlap: bool,
        abi: str | None,
        finish: Callable[[Translation, Backend], _T],
    ) -> _T:
        """What `finish` makes of the variant in which each `Comptime` parameter has its default."""
        backend = backend_of(dialect)
        bindings = self._default_bindings("emit")
        target = _target(backend, cube_dim, width, checked, may_overlap, abi)
        return finish(self._translate(bindings, target), backend)

    def compile(
        self,
        dialect: Any,
        cube_dim: Any,
        width: AddressType,
        checked: bool,
        may_overlap: bool,
        abi: str | None,
        arch: str | None,
    ) -> CompiledKernel:
        """Compile the variant that `emit` prints, into the entries that its launch looks for.

        With `abi` it has upstream's parameter list, which no launch of ours passes.
        """
        backend = runnable_of(dialect)
        bindings = self._default_bindings("compile")
        target = _target(backend, cube_dim, width, checked, may_overlap, abi)
        if abi is None:
            recipes = self._recipes(bindings, backend, target)
            return backend.compile(target, recipes.ahead_of_launch, arch)

        def emitted(target: Target) -> Recipe:
            source = self._translate(bindings, target).source(backend)
            return Recipe(str(source), source.name, source.shared_memory_size)

        return backend.compile(target, emitted, arch)

    def _recipes(self, bindings: Mapping[str, Any], backend: Runnable, target: Target) -> Recipes:
        # In one order, so that the key is the same whether `specialize` or a launch bound a name.
        bindings = {name: bindings[name] for name in sorted(bindings)}
        dependencies = Dependencies(self._definition, bindings)
        return Recipes(dependencies, backend, partial(self._translate, bindings, target))

    def _default_bindings(self, method: str) -> dict[str, Any]:
        defaults = {p.name: p.default for p in self._comptime}
        unbound = [name for name, value in defaults.items() if value is inspect.Parameter.empty]
        if unbound or self._type_vars:
            arguments = [f"{name}=f32" for name in self._type_vars] + [f"{n}=..." for n in unbound]
            raise TypeError(
                f"{method}() has no arguments to bind {', '.join([*self._type_vars, *unbound])} "
                f"with: write {self._name}.specialize({', '.join(arguments)}).{method}(...)"
            )
        return {**self._fixed, **defaults}

    def _translate(self, bindings: Mapping[str, Any], target: Target) -> Translation:
        from cubecl._runtime.translation import Translation

        return Translation(self._definition, self._parameters, bindings, target)


def _concrete(parameter: Parameter, bindings: Mapping[str, Any]) -> Entry:
    scalar = parameter.scalar
    item: Any = bindings[scalar.__name__] if isinstance(scalar, TypeVar) else scalar
    if parameter.is_vector:
        item = VectorType(item, parameter.width)
    if parameter.is_atomic:
        item = AtomicType(item)
    return BufferParameter(parameter.kind, item) if parameter.kind in ("array", "tensor") else item


def _target(
    backend: Backend,
    cube_dim: Any,
    width: AddressType,
    checked: bool,
    may_overlap: bool,
    abi: str | None,
) -> Target:
    format = backend.formats[0] if abi is None else format_name(abi)
    if format not in backend.formats:
        raise ValueError(
            f"the {backend.dialect} dialect takes abi={backend.formats[0]!r} or later, not {abi!r}"
        )
    options = bool(checked), bool(may_overlap)
    return backend.complete(
        Target(backend.dialect, _cube_dim(cube_dim), width, *options, abi=format)
    )


def _cube_dim(value: Any) -> tuple[int, int, int]:
    try:
        sizes = list(map(operator.index, value if isinstance(value, Sequence) else [value]))
    except TypeError:
        raise TypeError(f"cube_dim must be an int or up to three, not {value!r}") from None
    x, y, z = [*sizes, 1, 1, 1][:3]
    if not 1 <= len(sizes) <= 3 or min(sizes) < 1 or x * y * z > limits.CUBE_UNITS:
        raise ValueError(
            f"cube_dim must be one to three positive sizes, with at most {limits.CUBE_UNITS} "
            f"units in all, not {value!r}"
        )
    return x, y, z
