"""Loops over units vectorize with index checks on, and loop idioms keep their meaning."""

import math
import re

import numpy as np
import pytest

from cubecl import ABSOLUTE_POS, CUBE_COUNT, CUBE_DIM, UNIT_POS, AddressType, Array, cube, f32, i32
from cubecl._backends.cpu.toolchain import find_compiler
from tests.support.examples import kernel_and_dim


@cube
def grid_for(x: Array[f32], y: Array[f32]):
    for i in range(ABSOLUTE_POS, len(x), CUBE_DIM * CUBE_COUNT):
        y[i] = math.exp(x[i])


@cube
def grid_while(x: Array[f32], y: Array[f32]):
    i = ABSOLUTE_POS
    while i < len(x):
        y[i] = math.exp(x[i])
        i += CUBE_DIM * CUBE_COUNT


def vectorized_loops(source, directory):
    """The text of each loop that the C++ compiler reports as vectorized."""
    compiler, path = find_compiler(), directory / "kernel.cpp"
    path.write_text(source)
    is_clang = "clang" in compiler.run(["--version"])
    ask = "-Rpass=loop-vectorize" if is_clang else "-fopt-info-vec-optimized"
    report = compiler.run([*compiler.flags, ask, str(path), "-o", str(directory / "kernel.so")])
    lines = source.splitlines()
    for number in re.findall(r"kernel\.cpp:(\d+):.*(?:loop vectorized|vectorized loop)", report):
        head, *rest = lines[int(number) - 1 :]
        closing = head[: len(head) - len(head.lstrip())] + "}"
        yield "\n".join(rest[: rest.index(closing)])


@pytest.mark.parametrize(
    ("kernel", "cube_dim", "work", "address_type"),
    [
        (*kernel_and_dim("saxpy"), "a * x[", AddressType.U32),
        (*kernel_and_dim("gelu"), "tanh(", AddressType.U32),
        (*kernel_and_dim("gelu"), "tanh(", AddressType.U64),
        (*kernel_and_dim("softmax"), "exp(", AddressType.U32),
        (*kernel_and_dim("tiled_matmul"), "* tile_b[", AddressType.U32),
        (grid_for, 256, "exp(", AddressType.U32),
        (grid_while, 256, "exp(", AddressType.U32),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_the_work_is_in_a_vectorized_loop_with_no_checks(
    kernel, cube_dim, work, address_type, tmp_path
):
    source = str(kernel.emit("cpu", cube_dim, address_type=address_type))
    assert "in_range(" in source
    assert any(
        work in loop and "in_range(" not in loop for loop in vectorized_loops(source, tmp_path)
    )


@cube
def visits(counts: Array[i32], start: i32, stop: i32, step: i32):
    i = start + i32(UNIT_POS)
    while i < stop:
        counts[UNIT_POS] += 1
        if counts[UNIT_POS] == 20:
            return
        i += step


@pytest.mark.parametrize(
    ("start", "stop", "step"),
    [(0, 100, 8), (-50, 3, 16), (5, 5, 8), (0, 4, 0), (0, 4, -8), (2**31 - 30, 2**31 - 3, 8)],
)
def test_a_strided_while_keeps_its_meaning_when_it_stalls_or_wraps(start, stop, step):
    expected = []
    for i in range(start, start + 8):
        count = 0
        while i < stop and count < 20:
            count += 1
            i = (i + step + 2**31) % 2**32 - 2**31
        expected.append(count)

    counts = np.zeros(8, np.int32)
    visits.launch(1, 8, counts, start, stop, step)
    assert counts.tolist() == expected
