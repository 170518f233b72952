"""Barriers, and the asynchronous copies that they wait for."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from cubecl._compiler import frontend
from cubecl._errors import CompileError
from cubecl._language.declaring import builtin, emit, value_class

if TYPE_CHECKING:
    from cubecl._language.arrays import Array, Tensor


@builtin
def sync_cube() -> None:
    """Wait for the cube's other units, and see what they wrote."""
    return emit(frontend.synchronization.sync_cube)


@builtin
def sync_plane() -> None:
    """Wait for the plane's other units, and see what they wrote."""
    return emit(frontend.synchronization.sync_plane)


@value_class
class Token:
    """What `Barrier.arrive()` gives, and `Barrier.wait()` takes."""


@value_class
class Barrier:
    """A barrier that also waits for the asynchronous copies started on it."""

    @builtin
    def __init__(self) -> None:
        """Use `Barrier.local()` or `Barrier.shared(...)`."""
        raise CompileError("a barrier is made by Barrier.local() or Barrier.shared(...)")

    @staticmethod
    @builtin
    def local() -> Barrier:
        """A barrier of the unit's own."""
        return emit(frontend.synchronization.unit_barrier)

    @staticmethod
    @builtin
    def shared(arrival_count: int, is_elected: bool) -> Barrier:
        """A barrier of the cube, set up by the one unit for which `is_elected` holds."""
        return emit(frontend.synchronization.cube_barrier, arrival_count, is_elected)

    @builtin
    def memcpy_async(
        self, source: Array[Any] | Tensor[Any], destination: Array[Any] | Tensor[Any]
    ) -> None:
        """Start copying an array or slice into shared memory."""
        return emit(frontend.synchronization.copy, self, source, destination, False)

    @builtin
    def memcpy_async_cooperative(
        self, source: Array[Any] | Tensor[Any], destination: Array[Any] | Tensor[Any]
    ) -> None:
        """The same, as one copy that all units of the cube ask for and share."""
        return emit(frontend.synchronization.copy, self, source, destination, True)

    @builtin
    def arrive(self) -> Token:
        """Arrive without waiting. Gives the token for `wait`."""
        return emit(frontend.synchronization.arrive, self)

    @builtin
    def wait(self, token: Token) -> None:
        """Wait for the other units to arrive, and for the copies."""
        return emit(frontend.synchronization.wait, self, token)

    @builtin
    def arrive_and_wait(self) -> None:
        """Arrive, then wait."""
        return emit(frontend.synchronization.arrive_and_wait, self)


@value_class
class Pipeline:
    """A unit's queue of batches of asynchronous copies."""

    @builtin
    def __init__(self, num_stages: int = 1) -> None:
        """A pipeline with room for `num_stages` batches in flight."""
        return emit(frontend.synchronization.pipeline, num_stages)

    @builtin
    def producer_acquire(self) -> None:
        """Open a batch."""
        return emit(frontend.synchronization.pipeline_step, self, "producer_acquire")

    @builtin
    def memcpy_async(
        self, source: Array[Any] | Tensor[Any], destination: Array[Any] | Tensor[Any]
    ) -> None:
        """Add the copy of an array or slice into shared memory to the open batch."""
        return emit(frontend.synchronization.copy, self, source, destination, False)

    @builtin
    def producer_commit(self) -> None:
        """Close the batch."""
        return emit(frontend.synchronization.pipeline_step, self, "producer_commit")

    @builtin
    def consumer_wait(self) -> None:
        """Wait for the oldest batch."""
        return emit(frontend.synchronization.pipeline_step, self, "consumer_wait")

    @builtin
    def consumer_release(self) -> None:
        """Retire the oldest batch."""
        return emit(frontend.synchronization.pipeline_step, self, "consumer_release")
