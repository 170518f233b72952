"""HIP, for hipRTC and hipcc."""

from __future__ import annotations

from typing import TYPE_CHECKING

from cubecl._backends.backend import Backend
from cubecl._compiler.ir.target import Target

if TYPE_CHECKING:
    from cubecl._backends.cpp.declarations import Declarations
    from cubecl._compiler.ir.nodes import Program
    from cubecl._compiler.passes.pipeline import Pass
    from cubecl.cpp import KernelSource


class Hip(Backend):
    dialect = "hip"

    def passes(self, target: Target) -> list[Pass]:
        from cubecl._backends.hip.pipeline import passes

        return passes(target)

    def emit(self, program: Program) -> KernelSource:
        from cubecl._backends.hip.printer import HipPrinter

        return HipPrinter(program).source()

    def declarations(self) -> Declarations:
        from cubecl._backends.hip.declarations import HipDeclarations

        return HipDeclarations()


HIP = Hip()
