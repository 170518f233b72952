from cubecl import UNIT_POS, Array, Atomic, cube, i32, shared_array
from tests.support.passes import before_and_after, ir


def test_items_that_are_read_with_a_stride_become_adjacent():
    @cube
    def kernel(x: Array[i32]):
        tile = shared_array(i32, 8)
        x[0] = tile[2 * UNIT_POS]

    before, after = before_and_after(kernel, "cpu", "rearrange_shared_arrays", 4, checked=False)
    assert before == ir("""
        %unit_pos_x: i32 = builtin<unit_pos_x>
        %0: i32 = mul 2, %unit_pos_x
        %1: i32 = load<@tile> %0, true
        store<@x> 0, true, %1
    """)
    assert after == ir("""
        %unit_pos_x: i32 = builtin<unit_pos_x>
        %0: i32 = mul 2, %unit_pos_x
        %1: i32 = and %0, -8
        %2: i32 = floor_mod %0, 2
        %3: i32 = floor_div %0, 2
        %4: i32 = floor_mod %3, 4
        %5: i32 = mul %2, 4
        %6: i32 = add %1, %5
        %7: i32 = add %6, %4
        %8: i32 = load<@tile> %7, true
        store<@x> 0, true, %8
    """)


def test_an_array_that_ends_inside_a_group_stays():
    @cube
    def kernel(x: Array[i32]):
        tile = shared_array(i32, 7)
        x[0] = tile[2 * UNIT_POS]

    before, after = before_and_after(kernel, "cpu", "rearrange_shared_arrays", 4, checked=False)
    assert after == before


def test_an_array_of_atomics_stays():
    @cube
    def kernel(x: Array[i32]):
        tile = shared_array(Atomic[i32], 8)
        x[0] = tile[2 * UNIT_POS].fetch_add(1)

    before, after = before_and_after(kernel, "cpu", "rearrange_shared_arrays", 4, checked=False)
    assert after == before
