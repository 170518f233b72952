"""Locks, however they are spelled, neither hang nor lose an update."""

import multiprocessing

import numpy as np
import pytest

from cubecl import (
    UNIT_POS,
    Array,
    Atomic,
    cube,
    i32,
    local_array,
    plane_sum,
    shared_array,
    sync_cube,
    sync_plane,
)

# Seconds for one launch, the C++ compiler included. Only a hang takes so long.
PATIENCE = 60
Cells = Array[Atomic[i32]]


def total_after(kernel, cubes, units, *scalars):
    lock, total = np.zeros(2, np.int32), np.zeros(1, np.int32)
    kernel.launch(cubes, units, lock, total, *scalars)
    return total[0]


@pytest.fixture(scope="module")
def run():
    """`total_after`, in a process that is replaced if it hangs."""
    context = multiprocessing.get_context("spawn")
    pool = context.Pool(1)

    def run(*arguments):
        nonlocal pool
        try:
            return pool.apply_async(total_after, arguments).get(PATIENCE)
        except multiprocessing.TimeoutError:
            pool.terminate()
            pool = context.Pool(1)
            pytest.fail("the launch hung, or its process died")

    yield run
    pool.terminate()


@cube
def increase(total, by=1):
    """Loses updates unless a lock is held."""
    total[0].store(total[0].load() + by)


@cube
def with_a_break(lock: Cells, total: Cells, n: i32, last: i32):
    for step in range(n):
        while lock[0].compare_exchange(0, 1) != 0:
            pass
        increase(total)
        if step == last:
            lock[0].store(0)
            break
        lock[0].store(0)
        sync_cube()


@pytest.mark.parametrize("units", [2, 40])
def test_a_lock_that_is_released_before_a_break_or_a_barrier(run, units):
    assert run(with_a_break, 1, units, 5, 2) == 3 * units


@cube
def with_few_tries(lock: Cells, total: Cells, n: i32):
    got = False
    for _ in range(100000):
        if lock[0].compare_exchange(0, 1) == 0:
            got = True
            break
    if got:
        for _ in range(n):
            increase(total)
        lock[0].store(0)


@pytest.mark.parametrize("units", [4, 64])
def test_every_unit_gets_a_lock_that_it_tries_in_a_for_loop(run, units):
    assert run(with_few_tries, 1, units, 3) == 3 * units


@cube
def by_ticket(lock: Cells, total: Cells):
    ticket = lock[0].fetch_add(1)
    while lock[1].load() != ticket:
        pass
    increase(total)
    lock[1].fetch_add(1)


@cube
def through_a_variable(lock: Cells, total: Cells):
    was_held = 1
    while was_held != 0:
        was_held = lock[0].swap(1)
    increase(total)
    lock[0].store(0)


@cube
def through_a_local_array(lock: Cells, total: Cells):
    seen = local_array(i32, 20)
    while True:
        seen[UNIT_POS % 20] = lock[0].fetch_or(1)
        if seen[UNIT_POS % 20] == 0:
            break
    increase(total)
    lock[0].fetch_and(0)


@cube
def through_shared_memory(lock: Cells, total: Cells):
    seen = shared_array(i32, 64)
    seen[UNIT_POS] = 1
    while seen[UNIT_POS] != 0:
        seen[UNIT_POS] = lock[0].compare_exchange(0, 1)
    increase(total)
    lock[0].store(0)


@cube
def held_in_shared_memory(lock: Cells, total: Cells):
    own_lock, count = shared_array(Atomic[i32], 1), shared_array(Atomic[i32], 1)
    if UNIT_POS == 0:
        own_lock[0].store(0)
        count[0].store(0)
    sync_cube()
    while own_lock[0].swap(1) != 0:
        pass
    increase(count)
    own_lock[0].store(0)
    sync_cube()
    if UNIT_POS == 0:
        total[0].fetch_add(count[0].load())


@cube
def between_plane_operations(lock: Cells, total: Cells):
    before = plane_sum(i32(1))
    sync_plane()
    while lock[0].compare_exchange(0, 1) != 0:
        pass
    increase(total, before + 1)
    lock[0].store(0)
    after = plane_sum(i32(1))
    sync_cube()
    while lock[0].compare_exchange(0, 1) != 0:
        pass
    increase(total, -after)
    lock[0].store(0)


@pytest.mark.parametrize(
    "kernel",
    [
        by_ticket,
        through_a_variable,
        through_a_local_array,
        through_shared_memory,
        held_in_shared_memory,
        between_plane_operations,
    ],
    ids=lambda kernel: kernel.__name__,
)
def test_each_unit_gets_its_turn(run, kernel):
    assert run(kernel, 6, 40) == 240
