"""Atomics whose result is unused, which a thread keeps to itself or applies several at a time."""

import threading
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numpy as np
import pytest

from cubecl import (
    ABSOLUTE_POS,
    UNIT_POS,
    Array,
    Atomic,
    Comptime,
    Tensor,
    cube,
    f32,
    f64,
    i32,
    i64,
    u32,
    u64,
)
from cubecl._backends.cpu.passes.cubes import _PRIVATE_BYTES
from tests.support.suite import assert_same, dtype

T = TypeVar("T")
UNITS = 64
UPDATES = {
    "add": np.add,
    "sub": np.subtract,
    "min": np.minimum,
    "max": np.maximum,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
}


@cube
def update(cell, kind, value):
    if kind == "add":
        cell.fetch_add(value)
    elif kind == "sub":
        cell.fetch_sub(value)
    elif kind == "min":
        cell.fetch_min(value)
    elif kind == "max":
        cell.fetch_max(value)
    elif kind == "and":
        cell.fetch_and(value)
    elif kind == "or":
        cell.fetch_or(value)
    else:
        cell.fetch_xor(value)


@cube
def scattered(
    a: Array[Atomic[T]],
    b: Array[Atomic[T]],
    c: Array[Atomic[T]],
    at: Array[i32],
    x: Array[T],
    kinds: Comptime,
):
    for cells, kind in zip((a, b, c), kinds, strict=True):
        update(cells[at[ABSOLUTE_POS]], kind, x[ABSOLUTE_POS])


def operands(rng, ty, size):
    """Their sums are exact in any order."""
    if not ty.is_float:
        return np.frombuffer(rng.bytes(size * ty.size), dtype(ty)).copy()
    return rng.choice([-0.0, -0.0, -0.0, 0.0, 1, -2, 3.5, -7, np.inf, np.nan], size).astype(
        dtype(ty)
    )


@pytest.mark.parametrize(
    ("ty", "kinds"),
    [
        (i32, ("sub", "min", "max")),
        (u32, ("min", "max", "and")),
        (i64, ("add", "or", "xor")),
        (u64, ("sub", "min", "and")),
        (f32, ("add", "sub", "min")),
        (f64, ("add", "sub", "max")),
    ],
    ids=str,
)
def test_every_kind_on_either_side_of_the_private_capacity(ty, kinds):
    rng, capacity, cubes = np.random.default_rng(0), _PRIVATE_BYTES // ty.size, 256
    for length in (0, 1, capacity - 1, capacity, capacity + 1):
        # Many items get no update or only one, and some indices are out of range.
        at = (rng.integers(-length - 1, 3 * length + 2, cubes * UNITS)).astype(np.int32)
        at[-2:] = length - 1, length
        x, inside = operands(rng, ty, at.size), (at >= 0) & (at < length)
        arrays = [operands(rng, ty, length + 1) for _ in kinds]
        expected = [array.copy() for array in arrays]
        scattered.launch(cubes, UNITS, *(array[:length] for array in arrays), at, x, kinds)
        for kind, found, wanted in zip(kinds, arrays, expected, strict=True):
            UPDATES[kind].at(wanted, at[inside], x[inside])
            if ty.is_float and kind in ("min", "max"):  # Either zero may be the lesser.
                found, wanted = found + 0, wanted + 0
            assert_same(found, wanted, f"{kind} on {length} items")


@cube
def into_a_tensor(cells: Tensor[Atomic[f32]], x: Array[f32]):
    cells[ABSOLUTE_POS // 16 % 6, ABSOLUTE_POS % 16].fetch_add(x[ABSOLUTE_POS])


@pytest.mark.parametrize("pitch", [40, 4000], ids=["private", "shared"])
@pytest.mark.parametrize(
    "view",
    [lambda a: a[:, 3:19], lambda a: a[:, 1:33:2], lambda a: a[:5, :13], lambda a: a[:, :16].T],
    ids=["rows", "steps", "short", "transposed"],
)
def test_a_tensors_gaps_are_left_alone(view, pitch):
    x = np.random.default_rng(0).integers(1, 9, 96 * UNITS).astype(np.float32)
    whole, expected = np.full((2, 6, pitch), -0.0, np.float32)
    into_a_tensor.launch(96, UNITS, view(whole), x)
    reached = view(expected)[:6, :16]
    reached += x.reshape(-1, 6, 16).sum(0)[: reached.shape[0], : reached.shape[1]]
    assert_same(whole, expected)


@cube
def adjacent(cells: Array[Atomic[T]], x: Array[T]):
    cells[UNIT_POS].fetch_add(x[ABSOLUTE_POS])
    cells[UNIT_POS + UNITS].fetch_sub(x[ABSOLUTE_POS])


@pytest.mark.parametrize("ty", [f32, f64, i32, u64], ids=str)
def test_adjacent_items_at_every_alignment(ty):
    rng = np.random.default_rng(0)
    for first in range(4):
        for length in (2 * UNITS - 3, 2 * UNITS, _PRIVATE_BYTES):
            whole, x = operands(rng, ty, first + length + 4), operands(rng, ty, 2 * UNITS)
            expected = whole.copy()
            adjacent.launch(2, UNITS, whole[first : first + length], x)
            for row in x.reshape(2, UNITS):
                expected[first : first + UNITS] += row
                rest = expected[first + UNITS : first + min(length, 2 * UNITS)]
                rest -= row[: rest.size]
            assert_same(whole, expected, f"{length} items from {first}")


@pytest.mark.parametrize("ty", [f32, u64], ids=str)
def test_launches_from_several_threads_add_up(ty):
    """One thread has a private copy, and the others' views differ in their alignment."""
    whole, cubes, rounds = np.zeros(2 * _PRIVATE_BYTES, dtype(ty)), 500, 20
    views = [whole[: 2 * UNITS], whole, whole[1:], whole[4:]]
    x, start = np.ones(cubes * UNITS, whole.dtype), threading.Barrier(len(views))

    def work(view):
        start.wait()
        for _ in range(rounds):
            adjacent.launch(cubes, UNITS, view, x)

    with ThreadPoolExecutor(len(views)) as pool:
        list(pool.map(work, views))
    expected = np.zeros_like(whole)
    for first in (0, 0, 1, 4):
        expected[first : first + UNITS] += cubes * rounds
        expected[first + UNITS : first + 2 * UNITS] -= cubes * rounds
    assert_same(whole, expected)


@cube
def count_twice(a: Array[Atomic[i32]], b: Array[Atomic[i32]], seen: Array[i32]):
    a[UNIT_POS].fetch_add(1)
    seen[UNIT_POS] = b[UNIT_POS].load()


def test_a_unit_sees_its_own_update_through_an_argument_that_overlaps():
    cells, seen = np.arange(UNITS, dtype=np.int32), np.zeros(UNITS, np.int32)
    count_twice.launch(1, UNITS, cells, cells, seen)
    assert_same(seen, np.arange(UNITS) + 1)
