from cubecl import UNIT_POS, Array, Vector, cube, i32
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
