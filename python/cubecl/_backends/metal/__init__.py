"""The Metal Shading Language."""

from __future__ import annotations

from typing import TYPE_CHECKING

from cubecl._backends.backend import Backend
from cubecl._compiler.ir.target import Target

if TYPE_CHECKING:
    from cubecl._backends.cpp.declarations import Declarations
    from cubecl._compiler.ir.nodes import Program
    from cubecl._compiler.passes.pipeline import Pass
    from cubecl.cpp import KernelSource


class Metal(Backend):
    dialect = "metal"

    def passes(self, target: Target) -> list[Pass]:
        from cubecl._backends.metal.pipeline import passes

        return passes(target)

    def emit(self, program: Program) -> KernelSource:
        from cubecl._backends.metal.printer import MetalPrinter

        return MetalPrinter(program).source()

    def declarations(self) -> Declarations:
        from cubecl._backends.metal.declarations import MetalDeclarations

        return MetalDeclarations()


METAL = Metal()
