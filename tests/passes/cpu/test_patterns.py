# ruff: noqa: E501
import re
from itertools import groupby

from cubecl import UNIT_POS, Array, cube, i32, sync_plane
from tests.support.passes import before_and_after, ir


def test_interleaved_loads_are_two_runs_and_shuffles():
    @cube
    def kernel(x: Array[i32], y: Array[i32]):
        y[UNIT_POS] = x[2 * UNIT_POS] - x[2 * UNIT_POS + 1]

    before, after = before_and_after(kernel, "cpu", "lower_patterns", 4, checked=False)
    assert before == ir("""
        cubes:
            %0: i32x4 = load_pattern<@x, ((0, 0), (0, 0), (0, 0), (0, 0)), first=0, (0, 2, 4, 6)> 1, 0
            %1: i32x4 = load_pattern<@x, ((0, 0), (0, 0), (0, 0), (0, 0)), first=0, (1, 3, 5, 7)> 1, 0
            %2: i32x4 = sub %0, %1
            store_run<@y, displacement=0, count=4> 0, %2
    """)
    assert after == ir("""
        cubes:
            %0: i32x4 = load_run<@x, displacement=0, count=4> 0
            %1: i32x4 = load_run<@x, displacement=4, count=4> 0
            %2: i32x4 = shuffle<(0, 2, 4, 6)> %0, %1
            %3: i32x4 = shuffle<(1, 3, 5, 7)> %0, %1
            %4: i32x4 = sub %2, %3
            store_run<@y, displacement=0, count=4> 0, %4
    """)


def test_stores_are_not_merged_across_a_planes_barrier():
    @cube
    def kernel(x: Array[i32]):
        x[2 * UNIT_POS] = 1
        sync_plane()
        x[2 * UNIT_POS + 1] = 2

    before, after = before_and_after(kernel, "cpu", "lower_patterns", 4, checked=False)
    assert before == ir("""
        cubes:
            %0: i32x4 = splat 1
            store_pattern<@x, ((0, 0), (0, 0), (0, 0), (0, 0)), first=0, (0, 2, 4, 6)> %0, 1, 0
            sync_plane
            %1: i32x4 = splat 2
            store_pattern<@x, ((0, 0), (0, 0), (0, 0), (0, 0)), first=0, (1, 3, 5, 7)> %1, 1, 0
    """)
    assert after == ir("""
        cubes:
            %0: i32x4 = splat 1
            %1: i32x4 = constants<(0, 2, 4, 6)>
            %2: boolx4 = constants<(True, True, True, True)>
            scatter<@x> %2, %0, %1
            %3: i32x4 = splat 2
            %4: i32x4 = constants<(1, 3, 5, 7)>
            scatter<@x> %2, %3, %4
    """)


def test_a_load_is_not_moved_ahead_of_a_store():
    @cube
    def kernel(x: Array[i32], y: Array[i32]):
        x[UNIT_POS] = x[2 * UNIT_POS]
        y[UNIT_POS] = x[2 * UNIT_POS + 1]

    before, after = before_and_after(kernel, "cpu", "lower_patterns", 4, checked=False)
    assert accesses(before) == ["load", "store", "load", "store"]
    assert accesses(after) == accesses(before)


def accesses(text):
    """The loads and stores in order, with each run of like ones as one."""
    return [kind for kind, _ in groupby(re.findall(r"(load|store)_", text))]
