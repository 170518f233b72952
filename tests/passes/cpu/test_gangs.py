from cubecl import UNIT_POS, Array, cube, i32
from tests.support.passes import before_and_after, ir


def test_a_gang_has_a_version_without_index_checks():
    @cube
    def kernel(x: Array[i32]):
        x[UNIT_POS] = 1

    before, after = before_and_after(kernel, "cpu", "form_gangs", 4)
    assert before == ir("""
        cubes:
            %x_len: i32 = len<@x>
            units:
                %unit_pos_x: i32 = builtin<unit_pos_x>
                %0: bool = in_range %unit_pos_x, %x_len
                store<@x> %unit_pos_x, %0, 1
    """)
    assert after == ir("""
        cubes:
            %x_len: i32 = len<@x>
            %0: i64 = cast %x_len
            %1: bool = le 4_i64, %0
            if<speculated> %1:
                gang<(4, 1, 1)> 0, 0, 0:
                    %unit_pos_x: i32 = builtin<unit_pos_x>
                    %2: bool = in_range %unit_pos_x, %x_len
                    store<@x> %unit_pos_x, true, 1
            else:
                gang<(4, 1, 1)> 0, 0, 0:
                    %unit_pos_x.1: i32 = builtin<unit_pos_x>
                    %3: bool = in_range %unit_pos_x.1, %x_len
                    store<@x> %unit_pos_x.1, %3, 1
    """)


def test_a_tiny_cube_is_a_plain_loop():
    @cube
    def kernel(x: Array[i32]):
        x[UNIT_POS] = 1

    before, after = before_and_after(kernel, "cpu", "form_gangs", 2, checked=False)
    assert before == ir("""
        cubes:
            units:
                %unit_pos_x: i32 = builtin<unit_pos_x>
                store<@x> %unit_pos_x, true, 1
    """)
    assert after == ir("""
        cubes:
            %x: i32 = for 0, 2, 1:
                store<@x> %x, true, 1
    """)
