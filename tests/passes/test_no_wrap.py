from cubecl import UNIT_POS, Array, cube, i32
from tests.support.passes import before_and_after, ir


def test_only_arithmetic_with_known_bounds_is_marked():
    @cube
    def kernel(x: Array[i32], n: i32):
        x[UNIT_POS * 2] = n + 1

    before, after = before_and_after(kernel, "cuda", "mark_no_wrap", checked=False)
    assert before == ir("""
        %n: i32 = scalar<@n>
        %unit_pos_x: i32 = builtin<unit_pos_x>
        %0: i32 = add %n, 1
        %1: i32 = mul %unit_pos_x, 2
        store<@x> %1, true, %0
    """)
    assert after == ir("""
        %n: i32 = scalar<@n>
        %unit_pos_x: i32 = builtin<unit_pos_x>
        %0: i32 = add %n, 1
        %1: i32 = mul<no_wrap> %unit_pos_x, 2
        store<@x> %1, true, %0
    """)
