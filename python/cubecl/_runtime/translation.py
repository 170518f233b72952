"""From a kernel's source to its C++. Importing this imports the compiler."""

from collections.abc import Mapping
from typing import Any

from cubecl._backends.backend import Backend, Recipe, Runnable
from cubecl._compiler.frontend.source import Source
from cubecl._compiler.frontend.tracer import trace
from cubecl._compiler.function import Definition
from cubecl._compiler.ir.target import Target
from cubecl._compiler.passes.pipeline import lower, stages
from cubecl._language import complete  # noqa: F401
from cubecl._runtime.usage import Usage
from cubecl.cpp import KernelSource


class Translation:
    """One trace of a kernel, which can be finished for arguments that overlap or that do not."""

    def __init__(
        self,
        definition: Definition,
        entries: Mapping[str, Any],
        bindings: Mapping[str, Any],
        target: Target,
    ) -> None:
        self._traced = trace(definition, Source(definition), entries, bindings, target)
        self.target = target
        buffers = self._traced.buffers
        self.usage = Usage(
            [buffer.written for buffer in buffers],
            [buffer.rank for buffer in buffers],
            [buffer.min_rank for buffer in buffers],
            [
                (index, buffer.dense_rows, buffer.counted_in)
                for index, buffer in enumerate(buffers)
                if buffer.dense_rows or buffer.counted_in
            ],
        )

    def source(self, backend: Backend) -> KernelSource:
        """The text with upstream's parameter list."""
        return backend.emit(lower(self._traced, self.target, backend.passes(self.target)))

    def ir(self, backend: Backend, stage: str | None) -> str:
        """The IR after a stage, or after the last."""
        from cubecl._compiler.ir.printer import program_text

        passes = backend.passes(self.target)
        if stage is not None:
            names = stages(passes)
            if stage not in names:
                raise ValueError(
                    f"the {backend.dialect} dialect has no pass {stage!r}: "
                    f"it has {', '.join(names)}"
                )
            passes = passes[: names.index(stage)]
        return program_text(lower(self._traced, self.target, passes))

    def recipe(self, backend: Runnable, target: Target, dynamic_slots: int) -> Recipe:
        """The text for our own launches.

        The target may differ from the traced one in what only passes read: `may_overlap` and
        `register_bytes`.
        """
        lowered = lower(self._traced, target, backend.passes(target))
        return backend.recipe(self._traced, lowered, dynamic_slots)

    def least_rank(self) -> int | None:
        """The least that the ranks of the tensors add up to, or `None` without a tensor."""
        ranks = [it.rank or it.min_rank for it in self._traced.buffers if it.is_tensor]
        return sum(ranks) if ranks else None
