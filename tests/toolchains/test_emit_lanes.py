"""On CUDA, a plane operation combines exactly the lanes that the program's structure brings to it.

Generated kernels run on the host, where a mask that names too many lanes is a deadlock.
"""

import ctypes
import random

import numpy as np
import pytest

from cubecl._compiler.ir import ops
from cubecl._compiler.ir.attributes import Reduction, Scan
from cubecl._compiler.ir.builder import const
from cubecl.types import bool_, i32, u32, u64
from tests.support.cuda_driver import on_host
from tests.support.programs import ProgramBuilder

PROGRAMS = 10
JUMPS = {"break": ops.BREAK, "continue": ops.CONTINUE, "return": ops.RETURN}


def statements(rng, depth, in_loop):
    block = []
    for _ in range(rng.randint(1, 3)):
        kind = rng.choice(["plane", "if", "if", "for", "while"] if depth else ["plane"])
        if kind == "plane":
            block.append((rng.choice(["sum", "scan", "ballot", "elect", "none"]),))
        elif kind == "if":
            sides = [statements(rng, depth - 1, in_loop), []]
            if rng.random() < 0.4:
                sides[1] = statements(rng, depth - 1, in_loop)
            if rng.random() < 0.6:
                sides[0].append((rng.choice(list(JUMPS)) if in_loop else "return",))
            block.append(("if", rng.choice([None, 3, 9, 17]), *sides))
        else:
            block.append((kind, rng.choice([None, 5]), statements(rng, depth - 1, True)))
    return [*block, ("sum",)]


def build(b, block, state):
    """Each unit stirs what it learns into `state`, whose bits also decide where it goes."""

    def bits(shift, mask):
        return b.apply(ops.AND, b.apply(ops.SHIFT_RIGHT, b.get(state), shift), mask)

    for kind, *rest in block:
        if kind in JUMPS:
            b.emit(JUMPS[kind])
        elif kind == "if":
            shift, then, otherwise = rest
            value = b.cast(b.builtin("cube_pos", 1), u32) if shift is None else bits(shift, 3)
            with b.when(b.apply(ops.EQ, value, 0 if shift else 1)) as other:
                build(b, then, state)
            with b.inside(other):
                build(b, otherwise, state)
        elif kind in ("for", "while"):
            trips = const(u32, 2) if rest[0] is None else bits(rest[0], 3)
            if kind == "for":
                with b.count(const(u32, 0), trips, const(i32, 1)):
                    build(b, rest[1], state)
                continue
            left = b.var(trips, "left")
            with b.nested(ops.LOOP):
                with b.when(b.apply(ops.EQ, b.get(left), 0)):
                    b.emit(ops.BREAK)
                b.set(left, b.sub(b.get(left), 1))
                build(b, rest[1], state)
        else:
            value = b.get(state)
            if kind == "sum":
                value = b.emit(ops.PLANE_REDUCE, (value,), u32, Reduction(ops.ADD))
            elif kind == "scan":
                value = b.emit(ops.PLANE_SCAN, (value,), u32, Scan(ops.ADD, False))
            elif kind == "ballot":
                value = b.emit(ops.PLANE_BALLOT, (b.apply(ops.EQ, bits(7, 1), 0),), u64)
            elif kind == "elect":
                value = b.emit(ops.PLANE_ELECT, (), bool_)
            b.set(state, b.add(b.mul(b.get(state), 2654435761), b.cast(value, u32)))
            b.store(b.program.buffers[0], b.slot, b.get(state))


def evaluate(block, state, active, cube, left):
    """Runs a plane in step. Gives the lanes that reach the end, and adds the others to `left`."""
    for kind, *rest in block:
        if kind in JUMPS:
            left[kind] |= active
            return active & False
        if kind == "if":
            shift, then, otherwise = rest
            holds = np.full(len(state), cube == 1) if shift is None else state >> shift & 3 == 0
            sides = ((then, active & holds), (otherwise, active & ~holds))
            active = np.logical_or(*(evaluate(s, state, lanes, cube, left) for s, lanes in sides))
        elif kind in ("for", "while"):
            trips = 2 if rest[0] is None else state >> rest[0] & 3
            inner = {"return": left["return"], "break": active & False, "continue": active & False}
            for trip in range(3):
                entering = active & (trip < trips) & ~inner["break"] & ~inner["return"]
                evaluate(rest[1], state, entering, cube, inner)
            active = active & ~inner["return"]
        elif active.any():
            v, lanes = state[active], np.flatnonzero(active)
            value = {
                "sum": v.sum(),
                "scan": v.cumsum() - v,
                "ballot": np.sum(1 << lanes[v >> 7 & 1 == 0]),
                "elect": lanes == lanes[0],
                "none": v,
            }[kind]
            state[active] = v * np.uint32(2654435761) + np.asarray(value).astype(np.uint32)
    return active


@pytest.mark.parametrize("cube_dim", [(32, 1, 1), (9, 5, 1), (3, 2, 2)])
def test_generated_control_flow(cube_dim):
    rng, units = random.Random(str(cube_dim)), int(np.prod(cube_dim))
    blocks = [statements(rng, 3, False) for _ in range(PROGRAMS)]
    b = ProgramBuilder("cuda", cube_dim)
    buffer = b.buffer("states", u32)
    cube = b.add(b.mul(b.builtin("cube_pos", 0), 2), b.builtin("cube_pos", 1))
    b.slot = b.add(b.mul(cube, units), b.unit_pos())
    state = b.var(b.load(buffer, b.slot), "state")
    for number, block in enumerate(blocks):
        with b.when(b.apply(ops.EQ, b.builtin("cube_pos", 0), number)):
            build(b, block, state)

    states = np.random.default_rng(0).integers(0, 2**32, (len(blocks), 2, units), np.uint32)
    expected = states.copy()
    for block, cubes in zip(blocks, expected, strict=True):
        for y, first in np.ndindex(2, (units + 31) // 32):
            plane = cubes[y, 32 * first : 32 * first + 32]
            everyone = np.ones(len(plane), bool)
            evaluate(block, plane, everyone, y, {"return": ~everyone})

    pointer, info = ctypes.c_void_p(states.ctypes.data), ctypes.c_uint64()
    parameters = (ctypes.c_void_p * 2)(ctypes.addressof(pointer), ctypes.addressof(info))
    extents = (ctypes.c_uint * 6)(len(blocks), 2, 1, *cube_dim)
    assert on_host(str(b.source()), "k")(extents, parameters) == 0
    np.testing.assert_array_equal(states, expected)
