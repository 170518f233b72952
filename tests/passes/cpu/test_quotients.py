from cubecl import UNIT_POS, Array, cube, i32, sync_plane
from tests.support.passes import before_and_after, ir


def general_version(text):
    return ir("\n" + text.partition("else:\n")[2].rstrip())


def test_a_gang_that_may_straddle_rows_takes_them_in_turn():
    @cube
    def kernel(x: Array[i32], n: i32):
        for k in range(n):
            x[UNIT_POS % n + k] = 1

    texts = before_and_after(kernel, "cpu", "run_row_by_row", 4, checked=False)
    before, after = map(general_version, texts)
    assert before == ir("""
        gang<(4, 1, 1)> 0, 0, 0:
            %unit_pos_x.1: i32 = builtin<unit_pos_x>
            %k.1: i32 = for 0, %n, 1:
                %11: i32 = floor_mod %unit_pos_x.1, %n
                %12: i32 = add %11, %k.1
                store<@x> %12, true, 1
    """)
    assert after == ir("""
        gang<(4, 1, 1)> 0, 0, 0:
            %unit_pos_x.1: i32 = builtin<unit_pos_x>
            %11: i32 = floor_mod %unit_pos_x.1, %n
            %12: i32 = sub %unit_pos_x.1, %11
            loop:
                %13: i32 = first_lane %12
                %14: bool = eq %12, %13
                if %14:
                    %unit_pos_x.2: i32 = builtin<unit_pos_x>
                    %k.1: i32 = for 0, %n, 1:
                        %15: i32 = sub %unit_pos_x.2, %13
                        %16: i32 = add %15, %k.1
                        store<@x> %16, true, 1
                    break
    """)


def test_the_lanes_of_a_plane_stay_together():
    @cube
    def kernel(x: Array[i32], n: i32):
        for k in range(n):
            x[UNIT_POS % n + k] = 1
            sync_plane()

    before, after = before_and_after(kernel, "cpu", "run_row_by_row", 4, checked=False)
    assert "speculated" in before
    assert after == before
