from cubecl import UNIT_POS_X, UNIT_POS_Y, Array, cube, i32, plane_sum
from tests.support.passes import before_and_after, ir


def test_the_axis_with_adjacent_accesses_becomes_x():
    @cube
    def kernel(x: Array[i32]):
        x[UNIT_POS_X * 8 + UNIT_POS_Y] = 1

    before, after = before_and_after(kernel, "cpu", "choose_lane_axis", (4, 8), checked=False)
    assert before == ir("""
        %unit_pos_x: i32 = builtin<unit_pos_x>
        %unit_pos_y: i32 = builtin<unit_pos_y>
        %0: i32 = mul %unit_pos_x, 8
        %1: i32 = add %0, %unit_pos_y
        store<@x> %1, true, 1
    """)
    assert after == ir("""
        %unit_pos_y: i32 = builtin<unit_pos_y>
        %unit_pos_x: i32 = builtin<unit_pos_x>
        %0: i32 = mul %unit_pos_y, 8
        %1: i32 = add %0, %unit_pos_x
        store<@x> %1, true, 1
    """)


def test_x_stays_if_its_accesses_are_adjacent():
    @cube
    def kernel(x: Array[i32]):
        x[UNIT_POS_Y * 4 + UNIT_POS_X] = 1

    before, after = before_and_after(kernel, "cpu", "choose_lane_axis", (4, 8), checked=False)
    assert after == before


def test_planes_keep_the_users_order():
    @cube
    def kernel(x: Array[i32]):
        x[UNIT_POS_X * 8 + UNIT_POS_Y] = plane_sum(i32(UNIT_POS_X))

    before, after = before_and_after(kernel, "cpu", "choose_lane_axis", (4, 8), checked=False)
    assert after == before


def test_a_cube_whose_planes_are_not_boxes_becomes_a_row():
    @cube
    def kernel(x: Array[i32]):
        x[UNIT_POS_Y] = plane_sum(i32(UNIT_POS_X))

    before, after = before_and_after(kernel, "cpu", "choose_lane_axis", (10, 10), checked=False)
    assert before == ir("""
        %unit_pos_x: i32 = builtin<unit_pos_x>
        %unit_pos_y: i32 = builtin<unit_pos_y>
        %0: i32 = plane_reduce<add> %unit_pos_x
        store<@x> %unit_pos_y, true, %0
    """)
    assert after == ir("""
        %unit_pos_x: i32 = builtin<unit_pos_x>
        %0: i32 = floor_mod %unit_pos_x, 10
        %unit_pos_x.1: i32 = builtin<unit_pos_x>
        %1: i32 = floor_div %unit_pos_x.1, 10
        %2: i32 = floor_mod %1, 10
        %3: i32 = plane_reduce<add> %0
        store<@x> %2, true, %3
    """)
