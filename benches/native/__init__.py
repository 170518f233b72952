"""Builds the benchmarks' own C, C++ and ISPC, and loads Python modules from files."""

import ctypes
import functools
import importlib.util
import re
import subprocess
import sysconfig
from pathlib import Path

import numpy as np


def _library(compiler, name, scratch, *flags):
    source = Path(__file__).with_name(name)
    output = scratch / f"{source.stem}.so"
    options = ["-O3", "-march=native", "-DNDEBUG", "-shared", "-fPIC"]
    subprocess.run([compiler, *options, source, "-o", output, *flags], check=True)
    return output


def load_module(path):
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


@functools.cache
def floor(scratch):
    includes = (sysconfig.get_path("include"), np.get_include())
    return load_module(_library("cc", "floor.c", scratch, *(f"-I{path}" for path in includes)))


def allocation_counter(scratch):
    return _library("cc", "allocations.c", scratch)


def ispc_graphics(scratch):
    """The library's path, and words for what built it."""
    flags = Path("/proc/cpuinfo").read_text().split()
    target = (
        "avx512skx-i32x16" if "avx512f" in flags else "avx2-i32x16" if "avx2" in flags else "host"
    )
    source = Path(__file__).with_name("graphics.ispc")
    compiled, library = scratch / "graphics.o", scratch / "graphics.so"
    options = ["-O3", "--pic", "--woff", f"--target={target}"]
    subprocess.run(["ispc", *options, source, "-o", compiled], check=True)
    subprocess.run(["cc", "-shared", compiled, "-o", library, "-lm"], check=True)
    version = re.search(r"\d+(\.\d+)+", subprocess.check_output(["ispc", "--version"], text=True))
    return library, f"ISPC {version[0]} for {target}"


def ispc_call(library, name, arguments):
    """A function bound to its arguments, which are ints, and arrays that the caller keeps alive."""
    flat = []
    for argument in arguments:
        if isinstance(argument, np.ndarray):
            flat += [ctypes.c_void_p(argument.ctypes.data), *argument.shape]
        else:
            flat.append(argument)
    return functools.partial(ctypes.CDLL(library)[name], *flat)


@functools.cache
def tvm_blend(scratch):
    import tvm_ffi
    from tvm_ffi import libinfo

    flags = ["-std=c++17", *(f"-I{path}" for path in libinfo.include_paths())]
    library = _library("c++", "tvm_blend.cpp", scratch, *flags, libinfo.find_libtvm_ffi())
    function = tvm_ffi.load_module(str(library)).blend
    function.release_gil = False  # Its setting for a call this short.
    return function
