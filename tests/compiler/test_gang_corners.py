"""Control flow and addresses that are rare in kernels, and that gangs could easily get wrong."""

import contextlib

import numpy as np
import pytest

from cubecl import (
    UNIT_POS,
    Array,
    cube,
    i32,
    plane_any,
    sanitize,
    shared_array,
    sync_cube,
    sync_plane,
    unroll,
)


@cube
def step_that_folds_to_zero(x: Array[i32], y: Array[i32], n: i32):
    odd = 0
    if plane_any(UNIT_POS >= 32):  # Never, which is found only once the lanes are known.
        odd = n
    at = UNIT_POS * 1000 * ((odd & 1) * (len(y) // 1000))
    y[at] = x[at] + 7


def test_a_step_that_turns_out_to_be_zero_stays_in_range():
    x, y = np.arange(40_000, dtype=np.int32), np.zeros(40_000, np.int32)
    step_that_folds_to_zero.launch(1, 32, x[:100], y[:100], 3)
    assert (np.flatnonzero(y).tolist(), y[0]) == ([0], 7)


@cube
def barrier_on_one_side(x, y, s, sync):
    if UNIT_POS < 16:
        sync()
        y[UNIT_POS] = s[UNIT_POS + 16]
    else:
        s[UNIT_POS] = x[UNIT_POS]


@cube
def skips_in_a_branch(x: Array[i32], y: Array[i32]):
    s = shared_array(i32, 32)
    if UNIT_POS < 16:
        sync_plane()
        y[UNIT_POS] = s[UNIT_POS + 16]
    else:
        s[UNIT_POS] = x[UNIT_POS]
        if x[UNIT_POS] > 0:
            return
        y[UNIT_POS] = 1


@cube
def skips_its_own_barrier(x: Array[i32], y: Array[i32]):
    s = shared_array(i32, 32)
    if UNIT_POS < 16:
        sync_cube()
        y[UNIT_POS] = s[UNIT_POS + 16]
    else:
        s[UNIT_POS] = x[UNIT_POS]
        if x[UNIT_POS] > 0:
            return
        sync_cube()


@cube
def skips_a_loop(x: Array[i32], y: Array[i32]):
    s = shared_array(i32, 32)
    for _ in range(1 if UNIT_POS < 16 else 0):
        sync_cube()
        y[UNIT_POS] = s[UNIT_POS + 16]
    if UNIT_POS >= 16:
        s[UNIT_POS] = x[UNIT_POS]
        return


def assert_upper_half_arrives(kernel):
    x, y = np.arange(100, 132, dtype=np.int32), np.zeros(32, np.int32)
    kernel.launch(1, 32, x, y)
    assert y.tolist() == [*range(116, 132), *[0] * 16]


@pytest.mark.parametrize("mode", [contextlib.nullcontext, sanitize])
@pytest.mark.parametrize("kernel", [skips_in_a_branch, skips_its_own_barrier, skips_a_loop])
def test_a_barrier_waits_for_units_that_store_and_then_return(kernel, mode):
    with mode():
        assert_upper_half_arrives(kernel)


@pytest.mark.parametrize("sync", [sync_cube, sync_plane])
def test_units_that_skip_a_barrier_and_end_have_done_their_stores(sync):
    @cube
    def kernel(x: Array[i32], y: Array[i32]):
        barrier_on_one_side(x, y, shared_array(i32, 32), sync)

    assert_upper_half_arrives(kernel)


@cube
def many_returns(x: Array[i32], y: Array[i32]):
    total = 0
    if x[UNIT_POS] > 3:
        for k in unroll(range(250)):
            total += x[k]
            if total == UNIT_POS:
                return
    y[UNIT_POS] = total


def test_hundreds_of_returns_in_a_branch_stay_flat():
    lines = str(many_returns.emit("cpu", 16)).splitlines()
    assert max(len(line) - len(line.lstrip()) for line in lines) < 80


@cube
def sparse_nest(y: Array[i32]):
    for a in range(32):
        for b in range(32):
            for c in range(32):
                for d in range(32):
                    if a + b + c + d == 1:
                        y[UNIT_POS] += a + 1


def test_a_nest_whose_trips_fold_to_nothing_is_not_tried_in_full():
    assert "for (int32 a = 0; a < 32; ++a)" in str(sparse_nest.emit("cpu", 4))
    y = np.zeros(4, np.int32)
    sparse_nest.launch(1, 4, y)
    assert y.tolist() == [5] * 4


@cube
def shared_conditions(x: Array[i32], y: Array[i32]):
    a, b = UNIT_POS < x[0], UNIT_POS > x[1]
    for k in unroll(range(2, 40)):
        a, b = a & b & (x[k] != UNIT_POS), a & b & (x[k] != UNIT_POS + 100)
    if a:
        y[UNIT_POS] = 1


def test_conditions_that_share_their_parts_are_taken_apart_once():
    x, y = np.full(40, 7, np.int32), np.zeros(16, np.int32)
    x[:2] = 10, 4
    shared_conditions.launch(1, 16, x, y)
    assert np.flatnonzero(y).tolist() == [5, 6, 8, 9]
