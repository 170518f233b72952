from cubecl import UNIT_POS, Array, cube, i32
from tests.support.passes import before_and_after, ir


def test_what_is_added_is_kept_apart_from_the_first_value():
    @cube
    def kernel(x: Array[i32], n: i32):
        at = UNIT_POS
        for _ in range(n):
            x[at] = 1
            at += 4

    before, after = before_and_after(kernel, "cpu", "separate_increments", 4, checked=False)
    assert before == ir("""
        %n: i32 = scalar<@n>
        %at: i32 = builtin<unit_pos_x>
        %at.1: i32 = var %at
        %_: i32 = for 0, %n, 1:
            %at.2: i32 = get %at.1
            store<@x> %at.2, true, 1
            %at.3: i32 = add %at.2, 4
            set %at.1, %at.3
    """)
    assert after == ir("""
        %n: i32 = scalar<@n>
        %at: i32 = builtin<unit_pos_x>
        %added: i32 = var 0
        %_: i32 = for 0, %n, 1:
            %added.1: i32 = get %added
            %at.1: i32 = add %at, %added.1
            store<@x> %at.1, true, 1
            %at.2: i32 = add %at.1, 4
            %0: i32 = add %added.1, 4
            set %added, %0
    """)


def test_a_variable_that_is_multiplied_stays():
    @cube
    def kernel(x: Array[i32], n: i32):
        at = UNIT_POS
        for _ in range(n):
            x[at] = 1
            at *= 3

    before, after = before_and_after(kernel, "cpu", "separate_increments", 4, checked=False)
    assert after == before
