"""No word that a toolchain's headers use is unsafe as the name of a variable or of a kernel."""

import keyword
import os
import re
from pathlib import Path

import pytest
from cuda.pathfinder import find_nvidia_header_directory

from cubecl._backends.cpp.helpers import _sections, helper_text
from cubecl._backends.cpp.names import Names, kernel_name
from cubecl._backends.cuda.toolchain import _nvrtc
from tests.toolchains.compilers import TARGETS

CUDA_HEADERS = ["cuda_[bf]*.h*", "*mma.h", "cooperative_groups.h", "crt/*.h", "cuda/std/c*"]
QUALIFIERS = {"cuda": "__device__", "hip": "__device__"}
KERNELS = {"cuda": 'extern "C" __global__', "hip": 'extern "C" __global__', "metal": "[[kernel]]"}


def header_files(dialect):
    """Both run-time compilers keep their built-in header inside a library."""
    if dialect == "cuda":
        yield from Path(_nvrtc().path).parent.glob("libnvrtc-builtins.so*")
        for part in ("cudart", "cccl"):
            root = Path(find_nvidia_header_directory(part))
            for pattern in CUDA_HEADERS:
                yield from root.glob(pattern)
    elif dialect == "hip":
        yield Path(os.environ["CUBECL_TEST_HIP_PREFIX"], "lib", "libhiprtc-builtins.so")
    elif dialect == "metal":
        yield from (Path(__file__).parent / "metal").iterdir()


def words(dialect, helpers):
    texts = [
        helpers.encode(),
        *(path.read_bytes() for path in header_files(dialect) if path.is_file()),
    ]
    found = {word.decode() for text in texts for word in re.findall(rb"\b[A-Za-z]\w+", text)}
    return sorted({*found, *keyword.kwlist, "linux", "unix", "größe", "名前", "_", "__x"})


def declarations(dialect):
    """All helpers, then a line for each word as a variable, and one for it as a kernel."""
    helpers = helper_text([name for name, on in _sections() if on in (dialect, "*")], dialect)
    lines = [helpers]
    for number, word in enumerate(words(dialect, helpers)):
        name = Names().claim(word)
        head = f"template <int> {QUALIFIERS.get(dialect, '')} int32 function{number}_"
        lines.append(f"{head}(int32 {name}) {{ return {name}; }}")
        if dialect in KERNELS:
            lines.append(f"{KERNELS[dialect]} void {kernel_name(word)}(int, int, int, short);")
    return "\n".join(lines)


@pytest.mark.parametrize("target", ["sm_80", "gfx90a", "metal", "clang++"])
def test_the_words_of_the_headers_are_safe(target):
    dialect, compile_text = TARGETS[target]
    compile_text(declarations(dialect))
