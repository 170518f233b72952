"""The CPU: one thread runs a whole cube, as C++ for g++, clang or Zig."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from cubecl import _core
from cubecl._backends.backend import Recipe, Runnable
from cubecl._compiler.ir.target import PLANE_DIM, Target

if TYPE_CHECKING:
    from cubecl._backends.compiled import CompiledKernel
    from cubecl._backends.cpp.declarations import Declarations
    from cubecl._compiler.ir.nodes import Program
    from cubecl._compiler.passes.pipeline import Pass
    from cubecl.cpp import KernelSource


class Cpu(Runnable):
    dialect = "cpu"

    def complete(self, target: Target) -> Target:
        from cubecl._backends.cpu.toolchain import register_bytes

        return target._replace(plane_dim=PLANE_DIM, register_bytes=register_bytes())

    def passes(self, target: Target) -> list[Pass]:
        from cubecl._backends.cpu.pipeline import passes

        return passes(target)

    def emit(self, program: Program) -> KernelSource:
        from cubecl._backends.cpu.printer import CpuPrinter

        return CpuPrinter(program).source()

    def declarations(self) -> Declarations:
        from cubecl._backends.cpu.declarations import CpuDeclarations

        return CpuDeclarations()

    def recipe(self, traced: Program, lowered: Program, dynamic_slots: int) -> Recipe:
        from cubecl._backends.cpu.failures import assertion_of
        from cubecl._backends.cpu.faults import describe_fault
        from cubecl._backends.cpu.passes.footprint import cube_cost, stack_bytes
        from cubecl._backends.cpu.printer import CpuPrinter

        memory, source = stack_bytes(lowered), CpuPrinter(lowered, can_pause=True).source()
        on_fault = None
        if lowered.target.sanitize:
            on_fault = partial(describe_fault, lowered.name, lowered.target, lowered.sites)
        failures = tuple(map(assertion_of, lowered.assertions)), lowered.needs_one_thread
        return Recipe(str(source), lowered.name, memory, cube_cost(traced), on_fault, *failures)

    def first_target(self, target: Target) -> Target:
        from cubecl._backends.cpu.libraries import ReadyLibraries

        widths = (width for _, width in ReadyLibraries(target.register_bytes).places())
        return target._replace(register_bytes=next(widths, target.register_bytes))

    def load(
        self, target: Target, recipe_for: Callable[[Target], Recipe], device: int | None
    ) -> _core.CpuKernel:
        from cubecl._backends.cpu.libraries import ReadyLibraries
        from cubecl._backends.cpu.toolchain import load_library

        ready = ReadyLibraries(target.register_bytes)
        for listing, width in ready.places():
            recipe = recipe_for(target._replace(register_bytes=width))
            if kernel := ready.load(listing, width, recipe.source, _loader(recipe, target)):
                return kernel
        recipe = recipe_for(target)
        ready.require_compiler(recipe.name)
        return load_library(recipe.source, _loader(recipe, target))

    def compile(
        self, target: Target, recipe_for: Callable[[Target], Recipe], arch: str | None
    ) -> CompiledKernel:
        from cubecl._backends.compiled import CompiledKernel
        from cubecl._backends.cpu import toolchain

        compiler, width = toolchain.find_compiler(), target.register_bytes
        if arch is not None:
            compiler, width = toolchain.retargeted(compiler, arch)
        recipe = recipe_for(target._replace(register_bytes=width))
        binary = toolchain.library_bytes(compiler, recipe.source, width)
        assembly = partial(toolchain.assembly, compiler, recipe.source)
        return CompiledKernel(recipe, arch or "this processor", binary, assembly)

    def describe(self) -> list[tuple[str, str]]:
        from cubecl._backends.cpu.toolchain import describe

        return describe()


def _loader(recipe: Recipe, target: Target) -> Callable[[str], _core.CpuKernel]:
    return partial(
        _core.CpuKernel,
        cube_cost=recipe.cube_cost,
        stack_bytes=recipe.memory,
        on_fault=partial(_error, recipe._replace(source=""), target),
        serial=recipe.needs_one_thread,
    )


def _error(recipe: Recipe, target: Target, record: tuple[int, ...]) -> BaseException:
    from cubecl._backends.cpu.failures import describe_failure

    if failure := describe_failure(recipe.name, target, recipe.assertions, record):
        return failure
    assert recipe.on_fault is not None, "only the sanitizer reports other faults"
    return recipe.on_fault(record)


CPU = Cpu()
