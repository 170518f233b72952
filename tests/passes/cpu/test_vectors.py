from cubecl import UNIT_POS, Array, Vector, cube, i32, local_array, u8, u16
from tests.support.passes import before_and_after, ir


def test_a_vector_is_accessed_lane_by_lane():
    @cube
    def kernel(x: Array[Vector[i32, 2]]):
        x[0] = x[UNIT_POS]

    before, after = before_and_after(kernel, "cpu", "split_vectors", 4, checked=False)
    assert before == ir("""
        %unit_pos_x: i32 = builtin<unit_pos_x>
        %0: i32x2 = load<@x> %unit_pos_x, true
        %1: i32 = lane<number=0> %0
        %2: i32 = lane<number=1> %0
        %3: i32x2 = vector %1, %2
        store<@x> 0, true, %3
    """)
    assert after == ir("""
        %unit_pos_x: i32 = builtin<unit_pos_x>
        %0: i32 = mul %unit_pos_x, 2
        %1: i32 = add %0, 1
        %2: i32 = load<@x> %0, true
        %3: i32 = load<@x> %1, true
        store<@x> 0, true, %2
        store<@x> 1, true, %3
    """)


def test_a_local_array_that_is_viewed_holds_its_narrowest_type():
    @cube
    def kernel(x: Array[u16]):
        own = local_array(u16, 1)
        x[0] = u16(own.view(u8)[UNIT_POS])

    before, after = before_and_after(kernel, "cpu", "separate_local_overlays", 2, checked=False)
    assert before == ir("""
        %unit_pos_x: i32 = builtin<unit_pos_x>
        store<@own> 0, true, 0_u16
        %0: u8 = load<@own as u8> %unit_pos_x, true
        %1: u16 = cast %0
        store<@x> 0, true, %1
    """)
    assert after == ir("""
        %unit_pos_x: i32 = builtin<unit_pos_x>
        store<@own> 0, true, 0_u8
        store<@own> 1, true, 0_u8
        %0: u8 = load<@own> %unit_pos_x, true
        %1: u16 = cast %0
        store<@x> 0, true, %1
    """)
