"""From a kernel's source to its C++. Importing this imports the compiler."""

from collections.abc import Mapping, Sequence
from typing import Any

from cubecl._backends.backend import Backend, Recipe, Runnable
from cubecl._compiler.frontend.signature import Parameter
from cubecl._compiler.frontend.source import Source
from cubecl._compiler.frontend.tracer import trace
from cubecl._compiler.function import Definition
from cubecl._compiler.ir.target import Target
from cubecl._compiler.passes.pipeline import lower
from cubecl._runtime.usage import Usage
from cubecl.cpp import KernelSource


class Translation:
    """One trace of a kernel, which can be finished for arguments that overlap or that do not."""

    def __init__(
        self,
        definition: Definition,
        parameters: Sequence[Parameter],
        bindings: Mapping[str, Any],
        target: Target,
    ) -> None:
        self._traced, self.guards = trace(
            definition, Source(definition), parameters, bindings, target
        )
        buffers = self._traced.buffers
        self.usage = Usage(
            [buffer.written for buffer in buffers],
            [buffer.rank for buffer in buffers],
            [buffer.min_rank for buffer in buffers],
        )

    def source(self, backend: Backend) -> KernelSource:
        """The text with upstream's parameter list."""
        target = self._traced.target
        return backend.emit(lower(self._traced, target, backend.passes(target)))

    def recipe(self, backend: Runnable, may_overlap: bool, dynamic_slots: int) -> Recipe:
        """The text for our own launches."""
        target = self._traced.target._replace(may_overlap=may_overlap)
        lowered = lower(self._traced, target, backend.passes(target))
        return backend.recipe(self._traced, lowered, dynamic_slots)
