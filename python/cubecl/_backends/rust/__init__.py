"""Rust: a `#[cube(launch)]` function for upstream 0.11."""

from __future__ import annotations

from typing import TYPE_CHECKING, NoReturn

from cubecl._backends.backend import Backend
from cubecl._compiler.ir.target import Target

if TYPE_CHECKING:
    from cubecl._compiler.ir.nodes import Program
    from cubecl._compiler.passes.pipeline import Pass
    from cubecl.cpp import KernelSource


class Rust(Backend):
    dialect = "rust"
    formats = ("0.11",)

    def passes(self, target: Target) -> list[Pass]:
        from cubecl._backends.rust.pipeline import PASSES

        return list(PASSES)

    def emit(self, program: Program) -> KernelSource:
        from cubecl._backends.rust.printer import RustPrinter

        return RustPrinter(program).source()

    def declarations(self) -> NoReturn:
        raise ValueError(
            "a Body holds C++, so its dialect cannot be 'rust': only a @cube kernel has that one"
        )


RUST = Rust()
