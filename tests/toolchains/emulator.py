"""Runs the CPU's kernels as aarch64 programs under QEMU, behind an ordinary launch.

The library that a launch loads is a stub. It hands its arguments back to Python, which sends the
arrays through the emulated program.
"""

import ctypes
import os
import re
import subprocess
import threading
from pathlib import Path

import numpy as np

from cubecl._backends.cpu import toolchain
from cubecl._compiler.frontend.values import leaves

_Entry = ctypes.CFUNCTYPE(
    ctypes.c_int,
    ctypes.POINTER(ctypes.c_size_t),
    *[ctypes.c_size_t] * 2,
    *[ctypes.c_uint64] * 2,
    ctypes.c_size_t,
)
_STUB = """
// %s
typedef unsigned long word;
extern "C" {
int (*target)(word, word, word, word, word, word);
int cubecl_entry(word a, word b, word c, word d, word e, word f) {
  return target(a, b, c, d, e, f);
}
}
"""
# The memory comes on stdin and goes back on stderr, as kernels print to stdout.
# Its arguments are cubes, then offsets into that memory.
_MAIN = """
#include <stdio.h>
#include <stdlib.h>
alignas(64) static char all_memory[1 << 28];
int main(int count, char** words) {
  const size_t size = fread(all_memory, 1, sizeof all_memory, stdin);
  void* at[64];
  for (int n = 3; n < count; ++n) at[n - 3] = all_memory + atol(words[n]);
  int64 fault[8];
  const uint64 first = atol(words[1]), last = atol(words[2]);
  const bool never = false;
  cubecl::Pause pause = {&never, 0};
  const int status = cubecl_entry(at + 2, at[0], (uint32*)at[1], first, last, fault, &pause);
  return fwrite(all_memory, 1, size, stderr) != size || status;
}
"""
_MOST_INFO_BYTES = 4096


def _compile(text, path):
    command = ["aarch64-linux-gnu-g++", "-march=armv8-a"]
    flags = [flag for flag in toolchain.flags_for(command, "linux", "aarch64") if flag != "-shared"]
    command += [*flags, "-static", "-o", str(path), "-xc++", "-"]
    subprocess.run(command, input=text, text=True, check=True)


class Emulator:
    def __init__(self, folder):
        self.folder, self.runs = Path(folder), 0
        self._load_library = toolchain.load_library
        self._entries, self._spans, self._errors = [], [], []
        self._lock = threading.Lock()

    def load_library(self, source, load):
        """Stands in for the toolchain's."""
        program = self.folder / f"kernel_{len(self._entries)}"
        _compile(source + _MAIN, program)
        buffers = len(re.findall(r"\(buffers\[\d+\]\)", source))

        @_Entry
        def entry(pointers, info, cube_count, first, last, _):
            try:
                with self._lock:
                    self._run(program, pointers[:buffers], info, cube_count, first, last)
            except Exception as error:
                self._errors.append(error)
            return 0

        def connect(path):
            target = ctypes.c_void_p.in_dll(ctypes.CDLL(path), "target")
            target.value = ctypes.cast(entry, ctypes.c_void_p).value
            return load(path)

        self._entries.append(entry)
        return self._load_library(_STUB % program, connect)

    def launching(self, launch):
        """Wraps a function that launches, to learn where its arrays end."""

        def wrapper(*args, **named):
            arrays = [a for a in leaves((args, named)) if isinstance(a, np.ndarray)]
            self._spans = _merged(np.lib.array_utils.byte_bounds(a) for a in arrays if a.size)
            launch(*args, **named)
            if self._errors:
                raise self._errors.pop()

        return wrapper

    def _run(self, program, pointers, info, cube_count, first, last):
        memory = bytearray(ctypes.string_at(cube_count, 12).ljust(64) + _read_info(info))
        places = []
        for low, high in self._spans:
            memory += bytes((low - len(memory)) % 64)
            places.append((low, high, len(memory)))
            memory += ctypes.string_at(low, high - low)
        # An empty array is in no span, and is never read.
        offsets = [
            next((at + p - low for low, high, at in places if low <= p < high), 0) for p in pointers
        ]
        command = ["qemu-aarch64", *map(str, (program, first, last, 64, 0, *offsets))]
        done = subprocess.run(command, input=memory, stderr=subprocess.PIPE, timeout=60, check=True)
        after = done.stderr
        self.runs += 1
        for low, high, at in places:
            if (data := after[at : at + high - low]) != memory[at : at + high - low]:
                ctypes.memmove(low, data, len(data))


def _merged(spans):
    merged = []
    for low, high in sorted(spans):
        if merged and low < merged[-1][1]:
            merged[-1][1] = max(merged[-1][1], high)
        else:
            merged.append([low, high])
    return merged


def _read_info(address):
    """The launch does not say how long it is. This way, reading past it cannot crash."""
    with open("/proc/self/mem", "rb", buffering=0) as memory:
        return os.pread(memory.fileno(), _MOST_INFO_BYTES, address)
