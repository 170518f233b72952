"""The C++ compiler of CPU kernels: which one, with what flags, and running it.

Choosing the compiler and keying the cache start no process, so a cache hit starts none.
"""

import contextlib
import functools
import os
import re
import shlex
import sys
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias, TypeVar

from cubecl._errors import ToolchainError
from cubecl._runtime import cache
from cubecl._runtime.entries import digest, read_file

T = TypeVar("T")
_Word: TypeAlias = str | os.PathLike[str]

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

_ADDS_NO_FEATURE = r"-m(|64|no-.*|tune=.*|prefer-.*|.*=native)"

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

    def is_native(self) -> bool:
        """Whether the command names no target but the processor that it runs on."""
        options = [word for word in self.command if word.startswith("-m")]
        return all(re.fullmatch(_ADDS_NO_FEATURE, word) for word in options)

    def compile(self, source: str, output: str, *options: str) -> None:
        """Build the library `output`, leaving the source beside it."""
        folder = os.path.dirname(output)
        path = os.path.join(folder, "kernel.cpp")
        with open(path, "w", encoding="utf-8") as file:
            file.write(source)
        self.run([path, *self.flags, *options, "-o", output], folder)
        if not os.path.isfile(output):
            raise ToolchainError(
                f"`{shlex.join(self.command)}` wrote no library. Set CXX to g++ or clang++."
            )

    def for_programs(self) -> "Compiler":
        """The same for a program that needs no C++ library. Zig takes minutes to build that."""
        if not _is_zig(self.command):
            return self
        return self._replace(command=tuple("cc" if it == "c++" else it for it in self.command))

    def run(self, arguments: Sequence[_Word], folder: _Word | None = None) -> str:
        """What the compiler prints when given `arguments`, with a folder for its own files."""
        status, printed = self.attempt(arguments, folder)
        if status != 0:
            heading = (
                f"the C++ compiler `{shlex.join(self.command)}` failed with status {status}. "
                "Kernels need g++ or clang++ with C++17; set CXX to choose another."
            )
            raise ToolchainError("\n".join([heading, *printed.splitlines()[:_SHOWN_LINES]]))
        return printed

    def attempt(self, arguments: Sequence[_Word], folder: _Word | None) -> tuple[int, str]:
        """As `run`, with the exit status in place of an error for it."""
        import subprocess

        try:
            done = subprocess.run(
                [*self.command, *arguments],
                env=os.environ | (_scratch(os.fspath(folder)) if folder else {}),
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                errors="replace",
            )
        except OSError as error:
            raise ToolchainError(
                f"cannot run the C++ compiler `{shlex.join(self.command)}` ({error}). "
                "Set CXX to g++ or clang++."
            ) from error
        return done.returncode, done.stdout


def find_compiler() -> Compiler:
    """`CXX`, else `c++`, else the compiler of the `ziglang` package."""
    command = _chosen_command() or _system_command() or _zig_command()
    if command is None:
        raise ToolchainError(
            "running a kernel on the CPU needs a C++ compiler, and there is no `c++` on PATH. "
            'Run `pip install "cubecl[compiler]"`, or install g++ or clang++, or set CXX to one.'
        )
    return Compiler(command, flags_for(command, sys.platform, os.uname().machine))


def is_cxx_mistaken() -> bool:
    """Given that `find_compiler` fails: whether the machine does have a compiler."""
    return _system_command() is not None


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
    if _is_zig(command):
        # Zig would spend minutes building libc++. The C library is in the process already.
        flags += ["-nostdlib", "-g0"]
        if platform == "darwin":
            flags.append("-Wl,-undefined,dynamic_lookup")
    elif (platform, machine) == ("linux", "x86_64"):
        flags += ["-nostdlib", "-lm", "-lgcc"]  # Reading the others is a sixth of a short compile.
    return tuple(flags)


def retargeted(compiler: Compiler, arch: str) -> tuple[Compiler, int]:
    """The compiler for a target such as "x86-64-v3", and the width of that target's registers."""
    if not re.fullmatch(r"[a-z0-9][a-z0-9_.+-]*", arch):
        raise ValueError(
            f"arch must name a processor as the C++ compiler does, such as 'x86-64-v3' or "
            f"'neoverse-n1', not {arch!r}"
        )
    machine = os.uname().machine
    option = "-march" if machine == "x86_64" or arch.startswith("armv") else "-mcpu"
    spelled = arch.replace("-", "_") if _is_zig(compiler.command) else arch
    kept = [word for word in compiler.command if not word.startswith(("-march=", "-mcpu="))]
    command = (*kept, f"{option}={spelled}")
    compiler = Compiler(command, flags_for(command, sys.platform, machine))
    try:
        return compiler, _widest_register(_target_features(compiler))
    except ToolchainError as error:
        raise ToolchainError(f"cannot compile for arch={arch!r} on {machine}: {error}") from None


def load_library(source: str, load: Callable[[str], T]) -> T:
    """`load` the shared library compiled from `source`, through the disk cache."""
    compiler = find_compiler()

    def load_if_it_runs(path: str) -> T:
        from cubecl._backends.cpu.features import UNLISTED

        # For what the system does not list, as macOS lists nothing, there is the user's word.
        lacking = [it for it in lacking_features(read_file(path)) if it not in UNLISTED]
        if lacking and _lists_features():
            raise ToolchainError(
                f"`{shlex.join(compiler.command)}` compiles for {', '.join(lacking)}, which this "
                "processor lacks. Name another target in CXX, or none."
            )
        return load(path)

    checked_load = load if compiler.is_native() else load_if_it_runs
    return _fetch_library(compiler, source, register_bytes(), checked_load)


def library_bytes(compiler: Compiler, source: str, width: int) -> bytes:
    """The shared library of a source for registers of `width` bytes, through the disk cache."""
    return _fetch_library(compiler, source, width, read_file)


def library_key(source: str) -> list[str]:
    """What libraries have in common that can stand in for each other."""
    return [source, *_FLAGS]


def library_suffix(width: int) -> str:
    return f".simd{8 * width}.so"


def lacking_features(library: bytes) -> list[str]:
    """What a library was compiled for, and this machine does not have."""
    from cubecl._backends.cpu.features import needs_of

    needs = needs_of(library)
    if needs.native_to == digest([processor()]):
        return []
    return sorted(needs.features.difference(processor().split()))


def _fetch_library(compiler: Compiler, source: str, width: int, load: Callable[[str], T]) -> T:
    def build(path: str) -> None:
        from cubecl._backends.cpu.features import declaration

        native_to = digest([processor()]) if compiler.is_native() else ""
        compiler.compile(f"{source}\n{declaration(native_to)}", path)

    builder = [processor(), *compiler.identity()]
    return cache.fetch_by_name(library_key(source), library_suffix(width), build, load, builder)


def assembly(compiler: Compiler, source: str) -> str:
    """The compiler's listing of a source, through the disk cache."""

    def build(path: str) -> None:
        compiler.compile(source, path, "-S")

    key = [source, processor(), *compiler.identity()]
    return cache.fetch_by_name(key, ".s", build, read_file).decode(errors="replace")


def register_bytes() -> int:
    """The width of the SIMD registers that kernels are written for. Any width gives right results.

    It is this processor's, unless `CXX` has a `-m` option: then the compiler is asked, once.
    """
    names = processor().split()
    if " -m" in os.environ.get("CXX", ""):
        with contextlib.suppress(ToolchainError):  # Emitting needs no compiler.
            names = _target_features(find_compiler())
    return _widest_register(names)


def _widest_register(feature_names: list[str]) -> int:
    if {"avx512bw", "avx512dq", "avx512vl"} <= set(feature_names):
        return 64
    return 32 if "avx2" in feature_names else 16


@functools.cache
def _target_features(compiler: Compiler) -> list[str]:
    """The words in the compiler's predefined macros, such as "avx2" for `__AVX2__`."""

    def build(path: str) -> None:
        targets = [flag for flag in compiler.flags if flag.startswith("-m")]
        arguments = [*targets, "-dM", "-E", "-xc++", os.devnull]
        with open(path, "w", encoding="utf-8") as file:
            file.write(compiler.run(arguments, os.path.dirname(path)))

    macros = cache.fetch_by_name([processor(), *compiler.identity()], ".macros", build, read_file)
    return macros.decode().lower().replace("_", " ").split()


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


def _is_zig(command: Sequence[str]) -> bool:
    return any(os.path.basename(word) in ("zig", "ziglang", "python-zig") for word in command)


def _scratch(folder: str) -> dict[str, str]:
    """Zig's own cache has no bound, and needs a home directory that can be written to."""
    return dict.fromkeys(("ZIG_GLOBAL_CACHE_DIR", "ZIG_LOCAL_CACHE_DIR"), folder)


def _which(name: str) -> str | None:
    """`shutil.which`, whose import alone would take longer than a cache hit."""
    for folder in [""] if os.sep in name else os.get_exec_path():
        path = os.path.join(folder, name)
        if os.path.isfile(path) and os.access(path, os.X_OK):
            return os.path.abspath(path)
    return None


def _lists_features() -> bool:
    return not {"flags", "Features"}.isdisjoint(processor().split())


@functools.cache
def processor() -> str:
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
