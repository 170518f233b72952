from cubecl import UNIT_POS, Array, cube, i32
from tests.support.passes import before_and_after, ir


def test_equal_values_merge_and_bounds_decide_a_branch():
    @cube
    def kernel(x: Array[i32], n: i32):
        if UNIT_POS < 100:
            x[n + 1] = n + 1

    before, after = before_and_after(kernel, "cuda", "simplify", checked=False)
    assert before == ir("""
        %x_len: i32 = len<@x>
        %n: i32 = scalar<@n>
        %unit_pos_x: i32 = builtin<unit_pos_x>
        %0: bool = lt %unit_pos_x, 100
        if %0:
            %1: i32 = add %n, 1
            %2: i32 = add %n, 1
            store<@x> %2, true, %1
    """)
    assert after == ir("""
        %x_len: i32 = len<@x>
        %n: i32 = scalar<@n>
        %unit_pos_x: i32 = builtin<unit_pos_x>
        %0: i32 = add %n, 1
        store<@x> %0, true, %0
    """)


def test_a_first_store_joins_its_declaration_and_a_loop_hides_the_value():
    @cube
    def kernel(x: Array[i32], n: i32):
        total = n
        for i in range(n):
            total += i
        x[0] = total

    before, after = before_and_after(kernel, "cuda", "simplify", checked=False)
    assert before == ir("""
        %x_len: i32 = len<@x>
        %n: i32 = scalar<@n>
        %total: i32 = var
        set %total, %n
        %i: i32 = for 0, %n, 1:
            %total.1: i32 = get %total
            %total.2: i32 = add %total.1, %i
            set %total, %total.2
        %total.3: i32 = get %total
        store<@x> 0, true, %total.3
    """)
    assert after == ir("""
        %x_len: i32 = len<@x>
        %n: i32 = scalar<@n>
        %total: i32 = var %n
        %i: i32 = for 0, %n, 1:
            %total.1: i32 = get %total
            %total.2: i32 = add %total.1, %i
            set %total, %total.2
        %total.3: i32 = get %total
        store<@x> 0, true, %total.3
    """)
