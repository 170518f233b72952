"""Kernels run on SIMD registers with index checks on, and loop idioms keep their meaning."""

import math

import numpy as np
import pytest

from cubecl import ABSOLUTE_POS, CUBE_COUNT, CUBE_DIM, UNIT_POS, AddressType, Array, cube, f32, i32
from cubecl._backends.cpu import ops as cpu
from cubecl._compiler.ir import ops
from cubecl._compiler.ir.nodes import walk
from cubecl._compiler.passes.pipeline import lower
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


def fast_nodes(block):
    """The nodes that run away from the edges of the data."""
    for node in block:
        yield node
        for inner in node.blocks[: 1 if isinstance(node.attr, cpu.Speculated) else None]:
            yield from fast_nodes(inner)


@pytest.mark.parametrize(
    ("kernel", "cube_dim", "work", "address_type"),
    [
        (*kernel_and_dim("saxpy"), "mul", AddressType.U32),
        (*kernel_and_dim("gelu"), "tanh", AddressType.U32),
        (*kernel_and_dim("gelu"), "tanh", AddressType.U64),
        (*kernel_and_dim("softmax"), "exp", AddressType.U32),
        (*kernel_and_dim("tiled_matmul"), "mul", AddressType.U32),
        (grid_for, 256, "exp", AddressType.U32),
        (grid_while, 256, "exp", AddressType.U32),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_the_work_is_on_registers_with_no_checks(kernel, cube_dim, work, address_type):
    def finish(translation, backend):
        return lower(translation._traced, translation.target, backend.passes(translation.target))

    program = kernel._emit(finish, "cpu", cube_dim, address_type)
    assert any(node.op is ops.IN_RANGE and node.width > 1 for node in walk(program.body))
    fast = list(fast_nodes(program.body))
    assert any(node.op.name == work and node.type is f32 and node.width > 1 for node in fast)
    assert any(node.op is cpu.LOAD_RUN and node.memory.space == "global" for node in fast)
    if kernel not in (grid_for, grid_while):  # These keep a copy for a step that has overflowed.
        assert not {node.op for node in fast} & {cpu.LOAD_MASKED, cpu.GATHER, cpu.SCATTER}
    assert not program.notes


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
