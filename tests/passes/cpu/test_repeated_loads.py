import pytest

from cubecl import UNIT_POS, Array, cube, i32, sync_cube, sync_plane
from tests.support.passes import before_and_after, ir


def test_a_second_load_is_dropped():
    @cube
    def kernel(x: Array[i32], y: Array[i32]):
        y[0] = x[UNIT_POS]
        y[1] = x[UNIT_POS]

    before, after = before_and_after(kernel, "cpu", "merge_repeated_loads", 4, checked=False)
    assert before == ir("""
        %unit_pos_x: i32 = builtin<unit_pos_x>
        %0: i32 = load<@x> %unit_pos_x, true
        store<@y> 0, true, %0
        %1: i32 = load<@x> %unit_pos_x, true
        store<@y> 1, true, %1
    """)
    assert after == ir("""
        %unit_pos_x: i32 = builtin<unit_pos_x>
        %0: i32 = load<@x> %unit_pos_x, true
        store<@y> 0, true, %0
        store<@y> 1, true, %0
    """)


def test_a_load_stays_after_a_store_to_an_argument_that_may_overlap():
    @cube
    def kernel(x: Array[i32], y: Array[i32]):
        y[0] = x[UNIT_POS]
        y[1] = x[UNIT_POS]

    before, after = before_and_after(kernel, "cpu", "merge_repeated_loads", 4, may_overlap=True)
    assert after == before
    assert after.count("load<@x>") == 2


def test_a_load_stays_after_a_store_to_its_array():
    @cube
    def kernel(x: Array[i32]):
        x[0] = x[UNIT_POS]
        x[1] = x[UNIT_POS]

    before, after = before_and_after(kernel, "cpu", "merge_repeated_loads", 4, checked=False)
    assert after == before
    assert after.count("load<@x>") == 2


@pytest.mark.parametrize("wait", [sync_cube, sync_plane])
def test_a_load_stays_after_a_barrier(wait):
    @cube
    def kernel(x: Array[i32], y: Array[i32]):
        y[0] = x[UNIT_POS]
        wait()
        y[1] = x[UNIT_POS]

    before, after = before_and_after(kernel, "cpu", "merge_repeated_loads", 4, checked=False)
    assert after == before
    assert after.count("load<@x>") == 2


def test_a_load_stays_in_a_loop_that_stores_later():
    @cube
    def kernel(x: Array[i32], y: Array[i32], n: i32):
        y[0] = x[UNIT_POS]
        for i in range(n):
            x[i] = x[UNIT_POS] + 1

    before, after = before_and_after(kernel, "cpu", "merge_repeated_loads", 4, checked=False)
    assert after == before
    assert after.count("load<@x>") == 2


def test_a_load_in_a_branch_does_not_serve_after_it():
    @cube
    def kernel(x: Array[i32], y: Array[i32], n: i32):
        if n > 0:
            y[0] = x[UNIT_POS]
        y[1] = x[UNIT_POS]

    before, after = before_and_after(kernel, "cpu", "merge_repeated_loads", 4, checked=False)
    assert after == before
    assert after.count("load<@x>") == 2
