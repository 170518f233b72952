"""The C++ compiler of CPU kernels: which one, with what flags, and running it.

Choosing the compiler and keying the cache start no process, so a cache hit starts none.
"""

import contextlib
import functools
import os
import shlex
import sys
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

from cubecl._errors import ToolchainError
from cubecl._runtime import cache

T = TypeVar("T")

_FLAGS = (
    "-std=c++17",
    "-O3",
    "-fno-fast-math",  # Undoes one in CXX. It resets the next three, so it comes before them.
    "-fno-math-errno",
    "-fno-trapping-math",
    "-ffp-contract=fast",
    # Kernels are SIMD code already. On the scalar loops that are left, the loop vectorizer of
    # g++ 12 can crash, or give masked loads the wrong mask.
    "-fno-tree-vectorize",
    "-ftree-slp-vectorize",
    "-fno-strict-aliasing",
    "-fno-exceptions",
    "-fPIC",
    "-shared",
)

# The lines of /proc/cpuinfo, on x86-64 and on aarch64, that decide what "native" means.
_CPU_FIELDS = {
    *("vendor_id", "cpu family", "model", "flags"),
    *("CPU implementer", "CPU part", "Features"),
}

_SHOWN_LINES = 30


class Compiler(NamedTuple):
    """A command that compiles C++ into a shared library, and the flags that we add to it."""

    command: tuple[str, ...]
    flags: tuple[str, ...]

    def identity(self) -> list[str]:
        """Key parts that change with the command, or with an upgrade of a program in it."""
        parts = [*self.command, *self.flags]
        for program in filter(None, map(_which, self.command)):
            status = os.stat(program)
            parts.append(f"{os.path.realpath(program)} {status.st_size} {status.st_mtime_ns}")
        return parts

    def compile(self, source: str, output: str) -> None:
        """Build the library `output`, leaving the source beside it."""
        folder = os.path.dirname(output)
        path = os.path.join(folder, "kernel.cpp")
        with open(path, "w", encoding="utf-8") as file:
            file.write(source)
        # Zig's own cache has no bound, and needs a home directory that can be written to.
        scratch = dict.fromkeys(("ZIG_GLOBAL_CACHE_DIR", "ZIG_LOCAL_CACHE_DIR"), folder)
        self.run([path, *self.flags, "-o", output], **scratch)
        if not os.path.isfile(output):
            raise ToolchainError(
                f"`{shlex.join(self.command)}` wrote no library. Set CXX to g++ or clang++."
            )

    def run(self, arguments: Sequence[str], **environment: str) -> str:
        """What the compiler prints when given `arguments`."""
        import subprocess

        shown = shlex.join(self.command)
        try:
            done = subprocess.run(
                [*self.command, *arguments],
                env=os.environ | environment,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                errors="replace",
            )
        except OSError as error:
            raise ToolchainError(
                f"cannot run the C++ compiler `{shown}` ({error}). Set CXX to g++ or clang++."
            ) from error
        if done.returncode != 0:
            heading = (
                f"the C++ compiler `{shown}` failed with status {done.returncode}. "
                "Kernels need g++ or clang++ with C++17; set CXX to choose another."
            )
            raise ToolchainError("\n".join([heading, *done.stdout.splitlines()[:_SHOWN_LINES]]))
        return done.stdout


def find_compiler() -> Compiler:
    """`CXX`, else `c++`, else the compiler of the `ziglang` package."""
    command = _chosen_command() or _system_command() or _zig_command()
    if command is None:
        raise ToolchainError(
            "running a kernel on the CPU needs a C++ compiler, and there is no `c++` on PATH. "
            'Run `pip install "cubecl[compiler]"`, or install g++ or clang++, or set CXX to one.'
        )
    return Compiler(command, flags_for(command, sys.platform, os.uname().machine))


def flags_for(command: Sequence[str], platform: str, machine: str) -> tuple[str, ...]:
    """The flags for `command` on such a host. A target that the command names is kept."""
    flags = list(_FLAGS)
    given = {word.partition("=")[0] for word in command}
    if not given & {"-march", "-mcpu"}:
        if machine == "x86_64":
            flags.append("-march=native")
        elif machine == "aarch64":  # On Apple's arm64, the default target has all that we use.
            flags.append("-mcpu=native")
    if machine == "x86_64" and "-mprefer-vector-width" not in given:
        flags.append("-mprefer-vector-width=512")
    if any(os.path.basename(word) in ("zig", "ziglang", "python-zig") for word in command):
        # Zig would spend minutes building libc++. The C library is in the process already.
        flags += ["-nostdlib", "-g0"]
        if platform == "darwin":
            flags.append("-Wl,-undefined,dynamic_lookup")
    elif (platform, machine) == ("linux", "x86_64"):
        flags += ["-nostdlib", "-lm", "-lgcc"]  # Reading the others is a sixth of a short compile.
    return tuple(flags)


def load_library(source: str, load: Callable[[str], T]) -> T:
    """`load` the shared library compiled from `source`, through the disk cache."""
    compiler = find_compiler()
    key = [source, _processor(), *compiler.identity()]
    return cache.fetch_by_name(key, ".so", functools.partial(compiler.compile, source), load)


def register_bytes() -> int:
    """The width of the SIMD registers that kernels are written for. Any width gives right results.

    It is this processor's, unless `CXX` has a `-m` option: then the compiler is asked, once.
    """
    features = _processor().split()
    if " -m" in os.environ.get("CXX", ""):
        with contextlib.suppress(ToolchainError):  # Emitting needs no compiler.
            features = _target_macros(find_compiler()).lower().replace("_", " ").split()
    if {"avx512bw", "avx512dq", "avx512vl"} <= set(features):
        return 64
    return 32 if "avx2" in features else 16


@functools.cache
def _target_macros(compiler: Compiler) -> str:
    def build(path: str) -> None:
        with open(path, "w", encoding="utf-8") as file:
            targets = [flag for flag in compiler.flags if flag.startswith("-m")]
            file.write(compiler.run([*targets, "-dM", "-E", "-xc++", os.devnull]))

    def load(path: str) -> str:
        with open(path, encoding="utf-8") as file:
            return file.read()

    return cache.fetch_by_name([_processor(), *compiler.identity()], ".macros", build, load)


def describe() -> list[tuple[str, str]]:
    """Labelled facts about the compiler, or why there is none."""
    try:
        compiler = find_compiler()
        version = compiler.run(["--version"]).partition("\n")[0]
    except ToolchainError as error:
        return [("C++ compiler", str(error))]
    return [
        ("C++ compiler", shlex.join(compiler.command)),
        ("C++ version", version),
        ("C++ flags", shlex.join(compiler.flags)),
    ]


def _chosen_command() -> tuple[str, ...] | None:
    chosen = os.environ.get("CXX", "")
    try:
        words = shlex.split(chosen)
    except ValueError as error:
        raise ToolchainError(f"CXX is {chosen!r}, which is not a command: {error}") from None
    if not words:
        return None
    program = _which(words[0])
    if program is None:
        raise ToolchainError(
            f"CXX is {chosen!r}, but {words[0]!r} is not a program. Unset CXX, or set it to a "
            "C++ compiler such as g++ or clang++, in quotes if its path has spaces."
        )
    return (program, *words[1:])


def _system_command() -> tuple[str, ...] | None:
    program = _which("c++")
    return None if program is None else (program,)


def _zig_command() -> tuple[str, ...] | None:
    from importlib.util import find_spec

    spec = find_spec("ziglang")
    if spec is None or spec.origin is None:
        return None
    program = _which(os.path.join(os.path.dirname(spec.origin), "zig"))
    return None if program is None else (program, "c++")


def _which(name: str) -> str | None:
    """`shutil.which`, whose import alone would take longer than a cache hit."""
    for folder in [""] if os.sep in name else os.get_exec_path():
        path = os.path.join(folder, name)
        if os.path.isfile(path) and os.access(path, os.X_OK):
            return os.path.abspath(path)
    return None


@functools.cache
def _processor() -> str:
    """The model and features of this CPU, so that unlike machines can share a cache."""
    host = os.uname()
    facts = [host.sysname, host.machine]
    try:
        with open("/proc/cpuinfo", encoding="utf-8", errors="replace") as lines:
            for line in lines:
                if line.isspace():
                    break
                if line.partition(":")[0].strip() in _CPU_FIELDS:
                    facts.append(line)
    except OSError:
        facts.append(host.nodename)  # As on macOS. Entries are then not shared between machines.
    return "\n".join(facts)
