"""What the rest of the package asks of a backend.

A launch from a warm cache uses a backend too, so each method imports only what it needs.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

if TYPE_CHECKING:
    from cubecl import _core
    from cubecl._backends.compiled import CompiledKernel
    from cubecl._backends.cpp.declarations import Declarations
    from cubecl._compiler.ir.nodes import Program
    from cubecl._compiler.ir.target import Target
    from cubecl._compiler.passes.pipeline import Pass
    from cubecl.cpp import KernelSource


class Recipe(NamedTuple):
    """C++ that is ready to compile.

    `name` is the kernel's, and on CUDA its symbol. `memory` is a cube's stack on the CPU, or its
    shared memory. `assertions` has what the CPU needs to word the failure of each.
    """

    source: str
    name: str
    memory: int
    cube_cost: int | None = None
    on_fault: Callable[[tuple[int, ...]], BaseException] | None = None
    assertions: tuple[Any, ...] = ()
    needs_one_thread: bool = False


class Backend(ABC):
    """Turns the frontend's IR into the text of one dialect."""

    dialect: ClassVar[str]
    # The formats of the info buffer that it can print for. The first is the default.
    formats: ClassVar[tuple[str, ...]] = ("0.10", "0.11")

    def complete(self, target: Target) -> Target:
        """A target, with what this backend knows about its devices filled in."""
        return target

    @abstractmethod
    def passes(self, target: Target) -> list[Pass]:
        """What turns the frontend's IR into what `emit` takes, in order."""

    @abstractmethod
    def emit(self, program: Program) -> KernelSource:
        """The text of a program that the passes have run on, with upstream's parameter list."""

    @abstractmethod
    def declarations(self) -> Declarations:
        """What prints a `Body`."""


class Runnable(Backend):
    """A backend whose kernels can be launched."""

    @abstractmethod
    def recipe(self, traced: Program, lowered: Program, dynamic_slots: int) -> Recipe:
        """The text for our own launches, which pass that many slots of shapes and strides."""

    def dynamic_slots(self, total_rank: int) -> int:
        """The slots that a launch passes for tensors whose ranks add up to this."""
        return 0

    def first_target(self, target: Target) -> Target:
        """The target whose recipe `load` will ask for first."""
        return target

    @abstractmethod
    def load(
        self, target: Target, recipe_for: Callable[[Target], Recipe], device: int | None
    ) -> _core.CpuKernel | _core.CudaKernel:
        """A prebuilt binary that this machine runs, or else one compiled through the disk cache."""

    @abstractmethod
    def compile(
        self, target: Target, recipe_for: Callable[[Target], Recipe], arch: str | None
    ) -> CompiledKernel:
        """Compile through the disk cache, by default for what `load` would compile for."""

    @abstractmethod
    def describe(self) -> list[tuple[str, str]]:
        """Labelled facts about the toolchain and the devices, or why there are none."""
