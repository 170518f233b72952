"""Calls functions in child processes, so that a crash or a hang loses one call and not the run."""

from __future__ import annotations

import contextlib
import math
import multiprocessing
import os
import resource
import signal
import tempfile
import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from cubecl._errors import ToolchainError

A = TypeVar("A")
R = TypeVar("R")

# A forked child has the compiler imported already, which takes longer than most calls do.
_FORK = multiprocessing.get_context("fork")


class Crash(NamedTuple):
    """A call raised, or its process ended."""

    message: str


class Children:
    """Runs up to `jobs` at a time. Their files go to `scratch`, and not to the user's cache."""

    def __init__(self, jobs: int, scratch: Path) -> None:
        self.jobs, self._scratch = jobs, scratch

    def map(self, function: Callable[[A], R], items: Sequence[A]) -> list[R | Crash]:
        results = dict(self.as_completed(function, items))
        return [results[position] for position in range(len(items))]

    def as_completed(
        self, function: Callable[[A], R], items: Sequence[A]
    ) -> Iterator[tuple[int, R | Crash]]:
        """Each item's position and its result. A `ToolchainError` is raised again here."""
        pending = list(enumerate(items))[::-1]
        running: dict[Any, tuple[int, BaseProcess]] = {}
        try:
            while pending or running:
                while pending and len(running) < self.jobs:
                    position, item = pending.pop()
                    reader, writer = _FORK.Pipe(duplex=False)
                    readers = [*running, reader]
                    child = _FORK.Process(target=self._call, args=(function, item, writer, readers))
                    running[reader] = position, child
                    child.start()
                    writer.close()
                ready = wait(list(running))[0]
                position, process = running[ready]
                result = _receive(ready, process)
                del running[ready]
                yield position, result
        finally:
            for _, process in running.values():
                _stop(process)

    def _call(
        self, function: Callable[[A], R], item: A, writer: Connection, readers: list[Connection]
    ) -> None:
        # If it kept its copies open and the parent were killed, it would wait for good to send.
        for reader in readers:
            reader.close()
        # In a group of its own, Ctrl-C does not reach it, and `_stop` reaches its compilers.
        os.setpgid(0, 0)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        os.environ["TMPDIR"] = tempfile.tempdir = str(self._scratch)
        os.environ["CUBECL_CACHE_DIR"] = str(self._scratch / "cache")
        result: object
        try:
            result = function(item)
        except ToolchainError as error:
            result = error
        except Exception:
            result = Crash(traceback.format_exc(-4).rstrip())
        with contextlib.suppress(BrokenPipeError):
            writer.send(result)


def _receive(reader: Any, process: BaseProcess) -> Any:
    with reader:
        try:
            result = reader.recv()
        except EOFError:
            process.join()
            status = process.exitcode or 0
            return Crash(signal.strsignal(-status) or "" if status < 0 else "its process exited")
    process.join()
    if isinstance(result, ToolchainError):
        raise result
    return result


def _stop(process: BaseProcess) -> None:
    if process.pid is not None:
        with contextlib.suppress(ProcessLookupError):  # It has no group yet, or has ended.
            os.killpg(process.pid, signal.SIGKILL)
        process.kill()
        process.join()


def limit_cpu_time(seconds: int) -> None:
    """End this process, and each that it starts, after about that much more work.

    Unlike a time on the clock, this does not make a hang out of a busy machine.
    """
    _, hard = resource.getrlimit(resource.RLIMIT_CPU)
    soft = math.ceil(time.process_time()) + seconds
    is_allowed = hard == resource.RLIM_INFINITY or soft < hard
    resource.setrlimit(resource.RLIMIT_CPU, (soft if is_allowed else hard, hard))
