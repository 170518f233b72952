"""Compiles the variants of a kernel, and describes them to the launcher.

Nothing here takes a lock. Threads that want the same variant may each trace it, to the same text,
and the disk cache has one of them run the C++ compiler.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

from cubecl import _core
from cubecl._backends import backend_of, backend_on, runnable_of
from cubecl._backends.backend import Backend, Recipe, Runnable
from cubecl._compiler import limits
from cubecl._compiler.function import Definition
from cubecl._compiler.ir.target import Target
from cubecl._runtime.dependencies.churn import Churn
from cubecl._runtime.dependencies.guards import Guard
from cubecl._runtime.dependencies.search import Dependencies
from cubecl._runtime.flattening import Flattening, Parameters
from cubecl._runtime.recipes import Recipes
from cubecl._runtime.reporting import reports_errors
from cubecl._runtime.specializing import check_type
from cubecl.abi._names import format_name
from cubecl.types import AddressType, ScalarType
from cubecl.types._nesting import COMPTIME, pattern

if TYPE_CHECKING:
    from cubecl._backends.compiled import CompiledKernel
    from cubecl._runtime.translation import Translation
    from cubecl.abi._signature import Entry

_T = TypeVar("_T")


class Variants:
    """A kernel's source and parameters, from which each variant is compiled."""

    def __init__(self, definition: Definition, bindings: Mapping[str, Any]) -> None:
        self._definition = definition
        self._fixed = bindings
        self._churn = Churn()
        self.guards: list[Guard] = []  # Those of the last variant to be compiled.
        self._name = definition.function.__name__
        self.parameters = Parameters(definition, bindings)
        self._compilers: dict[Hashable, _LeafCompiler] = {}

    def flatten(self, arguments: Sequence[Any]) -> tuple[Any, ...]:
        """For nested arguments: their patterns, the signature of their leaves, and its compiler."""
        flat = self.parameters.flatten(arguments)
        patterns = [pattern(flat.entries[it.name]) for it in self.parameters.free]
        compiler = self._compilers.setdefault((*flat.entries.values(),), _LeafCompiler(self, flat))
        return patterns, *flat.signature({}), compiler

    def packed_parameters(self) -> dict[str, Entry]:
        """The entries of all parameters but the `Comptime` and the absent ones."""
        flat = self.parameters.default_flattening
        if unbound := [*flat.type_vars, *flat.missing]:
            raise TypeError(
                f"the signature of {self._name} depends on {', '.join(unbound)}: "
                f"pass {flat.specialized(unbound)}"
            )
        return {name: it for name, it in flat.entries.items() if it not in (COMPTIME, None)}

    def prepare(self, variant: _core.Variant, flat: Flattening) -> _core.Compiled:
        """Translate a variant. Its C++ is compiled once a launch's arguments are accepted."""
        self._churn.before_compiling(variant, self._name)
        bindings = dict(zip(flat.comptime, variant.comptime, strict=True))
        for path in bindings.keys() & self._fixed.keys():
            if bindings[path] != self._fixed[path]:
                raise ValueError(
                    f"{self._name}: argument '{path}': expected {self._fixed[path]!r}, which it is "
                    f"specialized to, got {bindings[path]!r}"
                )
        for variable, name in zip(flat.type_vars.values(), variant.type_vars, strict=True):
            bindings[variable.__name__] = ScalarType(name)
            check_type(self._name, variable, ScalarType(name))
        backend = backend_on(variant.device)
        target = Target(
            backend.dialect,
            variant.cube_dim,
            AddressType[variant.address_type.upper()],
            checked=variant.checked or variant.sanitize,
            sanitize=variant.sanitize,
        )
        target = backend.complete(target)
        recipes = self._recipes(flat, {**bindings, **self._fixed}, backend, target)
        usage = recipes.usage(backend.first_target(target), variant.dynamic_slots)

        @reports_errors
        def load(may_overlap: bool) -> _core.CpuKernel | _core.CudaKernel:
            recipe_for = partial(recipes.recipe, dynamic_slots=variant.dynamic_slots)
            return backend.load(
                target._replace(may_overlap=may_overlap), recipe_for, variant.device
            )

        written, ranks, min_ranks, views = usage
        guards = self.guards = recipes.dependencies.guards
        compiled = _core.Compiled(written, ranks, min_ranks, guards, load, views)
        self._churn.compiled(variant, compiled, guards)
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
        flat, bindings = self.parameters.default_flattening, self._default_bindings("emit")
        target = _target(backend, cube_dim, width, checked, may_overlap, abi)
        return finish(self._translate(flat, bindings, target), backend)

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
        flat, bindings = self.parameters.default_flattening, self._default_bindings("compile")
        target = _target(backend, cube_dim, width, checked, may_overlap, abi)
        if abi is None:
            recipes = self._recipes(flat, bindings, backend, target)
            return backend.compile(target, recipes.ahead_of_launch, arch)

        def emitted(target: Target) -> Recipe:
            source = self._translate(flat, bindings, target).source(backend)
            return Recipe(str(source), source.name, source.shared_memory_size)

        return backend.compile(target, emitted, arch)

    def _recipes(
        self, flat: Flattening, bindings: Mapping[str, Any], backend: Runnable, target: Target
    ) -> Recipes:
        # In one order, so that the key is the same whether `specialize` or a launch bound a name.
        bindings = flat.traced_bindings({name: bindings[name] for name in sorted(bindings)})
        dependencies = Dependencies(self._definition, {**bindings, "<nesting>": flat.key(bindings)})
        return Recipes(dependencies, backend, partial(self._translate, flat, bindings, target))

    def _default_bindings(self, method: str) -> dict[str, Any]:
        flat = self.parameters.default_flattening
        bindings = {**flat.nester.chosen, **self._fixed}
        unbound = [path for path in flat.comptime if path not in bindings]
        if unbound := [*flat.type_vars, *flat.missing, *unbound]:
            raise TypeError(
                f"{method}() has no arguments to bind {', '.join(unbound)} "
                f"with: write {flat.specialized(unbound)}.{method}(...)"
            )
        return flat.traced_bindings(bindings)

    def _translate(
        self, flat: Flattening, bindings: Mapping[str, Any], target: Target
    ) -> Translation:
        from cubecl._runtime.translation import Translation

        return Translation(self._definition, flat.entries, bindings, target)


class _LeafCompiler:
    """Compiles for the launcher of one flattening's leaves."""

    def __init__(self, variants: Variants, flat: Flattening) -> None:
        self._variants, self._flat = variants, flat

    @reports_errors
    def _compile_variant(self, variant: _core.Variant) -> _core.Compiled:
        return self._variants.prepare(variant, self._flat)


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
