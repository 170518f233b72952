from cubecl import UNIT_POS, Array, cube, i32
from tests.support.passes import before_and_after, ir


def test_a_failed_index_check_becomes_a_fault():
    @cube
    def kernel(x: Array[i32]):
        x[UNIT_POS] = 1

    before, after = before_and_after(kernel, "cpu", "instrument", 4, sanitize=True)
    assert before == ir("""
        %x_len: i32 = len<@x>
        %unit_pos_x: i32 = builtin<unit_pos_x>
        %0: bool = in_range %unit_pos_x, %x_len
        store<@x> %unit_pos_x, %0, 1
    """)
    assert after == ir("""
        once:
            %i: i32 = for 0, 2, 1:
                store<@running> %i, true, 0
        %unit_pos_x: i32 = builtin<unit_pos_x>
        %unit_pos_x.1: i32 = builtin<unit_pos_x>
        %0: i32 = floor_div %unit_pos_x.1, 32
        %epoch: i32 = var 1
        %epoch.1: i32 = var 1
        %1: i32 = load<@running> %0, true
        %2: i32 = add %1, 1
        store<@running> %0, true, %2
        %3: i32 = load<@running> 1, true
        %4: i32 = add %3, 1
        store<@running> 1, true, %4
        sync_cube
        %x_len: i32 = len<@x>
        %unit_pos_x.2: i32 = builtin<unit_pos_x>
        %5: bool = in_range %unit_pos_x.2, %x_len
        %6: bool = not %5
        %cube_pos_x: i32 = builtin<cube_pos_x>
        %cube_pos_y: i32 = builtin<cube_pos_y>
        %cube_pos_z: i32 = builtin<cube_pos_z>
        if %6:
            %7: i64 = cast %cube_pos_x
            %8: i64 = cast %cube_pos_y
            %9: i64 = cast %cube_pos_z
            %10: i64 = cast %unit_pos_x
            %11: i64 = cast %unit_pos_x.2
            %12: i64 = cast %x_len
            fault 0_i64, %7, %8, %9, %10, %11, %12
        store<@x> %unit_pos_x.2, %5, 1
    """)
