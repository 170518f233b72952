from cubecl import Array, cube, i32
from tests.support.passes import before_and_after, ir


def test_what_no_effect_needs_is_removed():
    @cube
    def kernel(x: Array[i32], n: i32):
        _unused = x[n] * 2
        x[0] = n

    before, after = before_and_after(kernel, "cuda", "remove_dead_code", checked=False)
    assert before == ir("""
        %x_len: i32 = len<@x>
        %n: i32 = scalar<@n>
        %0: i32 = load<@x> %n, true
        %_unused: i32 = mul %0, 2
        store<@x> 0, true, %n
    """)
    assert after == ir("""
        %n: i32 = scalar<@n>
        store<@x> 0, true, %n
    """)


def test_a_loop_that_only_writes_an_unread_variable_is_removed():
    @cube
    def kernel(x: Array[i32], n: i32):
        total = n
        for i in range(n):
            total += i
        x[0] = 1

    before, after = before_and_after(kernel, "cuda", "remove_dead_code", checked=False)
    assert before == ir("""
        %x_len: i32 = len<@x>
        %n: i32 = scalar<@n>
        %total: i32 = var %n
        %i: i32 = for 0, %n, 1:
            %total.1: i32 = get %total
            %total.2: i32 = add %total.1, %i
            set %total, %total.2
        %total.3: i32 = get %total
        store<@x> 0, true, 1
    """)
    assert after == ir("""
        store<@x> 0, true, 1
    """)
