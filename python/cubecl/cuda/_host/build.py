"""Compiles the runner and kernels through the disk cache, and runs the runner's commands."""

import functools
import os
import re
import signal
import subprocess
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

from cubecl._backends.cpu.toolchain import Compiler, find_compiler, processor
from cubecl._errors import CubeclError, DeviceError, ToolchainError
from cubecl._runtime import cache
from cubecl._runtime.entries import digest

T = TypeVar("T")

NATIVE = Path(__file__).parent / "native"
_SHOWN_ERRORS = 5


class HostLibrary:
    """The kernel `name` of CUDA `source`, compiled against the model."""

    def __init__(self, source: str, name: str) -> None:
        self.name = name
        self._source = source
        self._compiler = find_compiler()
        self._key = [_model_digest(), processor(), *self._compiler.identity()]

    def parameter_sizes(self) -> list[int]:
        done = self.use(lambda path: self._run(["parameters", path], None, subprocess.PIPE))
        self._check(done, ToolchainError)
        return [int(size) for size in done.stdout.split()]

    def launch(self, words: Sequence[str], folder: Path) -> None:
        """Runs `launch LIBRARY *words` in a folder."""
        self._check(self.use(lambda path: self._run(["launch", path, *words], folder)), DeviceError)

    def use(self, load: Callable[[Path], T]) -> T:
        """Calls `load` with the library's path, which may be gone afterwards."""
        return cache.fetch([self._source, self.name, *self._key], ".host.so", self._build, load)

    def _build(self, output: Path) -> None:
        folder = output.parent
        (folder / "kernel.cu").write_text(self._source, encoding="utf-8")
        self._check(self._run(["translate", self.name], folder), ToolchainError)
        flags = [*self._compiler.flags, f"@{NATIVE / 'kernel.flags'}", f"-I{NATIVE / 'include'}"]
        arguments = [str(folder / "kernel.cpp"), *flags, "-o", str(output)]
        status, printed = self._compiler.attempt(arguments, folder)
        if status != 0:
            raise ToolchainError(_refusal(self.name, self._source, printed))

    def _run(
        self, words: Sequence[str | Path], folder: Path | None, stdout: int | None = None
    ) -> subprocess.CompletedProcess[str]:
        def run(runner: Path) -> subprocess.CompletedProcess[str]:
            if not os.access(runner, os.X_OK):  # The cache stores plain files.
                runner.chmod(0o700)
            return subprocess.run(
                [runner, *words],
                cwd=folder,
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=subprocess.PIPE,
                errors="replace",
            )

        return cache.fetch(
            self._key, ".runner", functools.partial(_build_runner, self._compiler), run
        )

    def _check(self, done: subprocess.CompletedProcess[str], error: type[CubeclError]) -> None:
        if done.returncode < 0:
            raise error(f"{self.name}: its process ended: {signal.strsignal(-done.returncode)}")
        if done.returncode != 0:
            raise error(f"{self.name}: {done.stderr.strip()}")


def _build_runner(compiler: Compiler, output: Path) -> None:
    options = ["-std=c++17", "-O1", "-fno-exceptions", "-o", str(output), "-ldl"]
    compiler.for_programs().run([NATIVE / "runner.cpp", *options], output.parent)


def _refusal(name: str, source: str, printed: str) -> str:
    """The compiler's first errors, each with its line of the source."""
    lines, shown = source.split("\n"), []
    for error in [line for line in printed.splitlines() if " error: " in line][:_SHOWN_ERRORS]:
        shown.append(error.replace(f"{NATIVE}{os.sep}", ""))
        if place := re.match(r"kernel\.cu:(\d+):", error):
            shown += [f"    {line.strip()}" for line in lines[int(place[1]) - 1 :][:1]]
    heading = (
        f"{name}: cannot compile it for the host. It has an error, or uses a part of CUDA that the "
        "host's model lacks:"
    )
    return "\n".join([heading, *(shown or [printed])])


@functools.cache
def _model_digest() -> str:
    files = sorted(path for path in NATIVE.rglob("*") if path.is_file())
    return digest([path.read_text(encoding="utf-8") for path in files])
