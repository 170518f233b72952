from cubecl import Array, cube, i32
from tests.support.passes import before_and_after, ir


def test_each_trip_gets_a_constant_counter():
    @cube
    def kernel(x: Array[i32]):
        for k in range(2):
            x[k] = k + 5

    before, after = before_and_after(kernel, "cpu", "unroll_short_loops", 4, checked=False)
    assert before == ir("""
        %k: i32 = for 0, 2, 1:
            %0: i32 = add %k, 5
            store<@x> %k, true, %0
    """)
    assert after == ir("""
        store<@x> 0, true, 5
        store<@x> 1, true, 6
    """)


def test_a_long_loop_stays():
    @cube
    def kernel(x: Array[i32]):
        for k in range(1000):
            x[k] = k

    before, after = before_and_after(kernel, "cpu", "unroll_short_loops", 4, checked=False)
    assert after == before


def test_a_loop_that_may_end_early_stays():
    @cube
    def kernel(x: Array[i32]):
        for k in range(2):
            if x[k] == 0:
                break
            x[k] = k

    before, after = before_and_after(kernel, "cpu", "unroll_short_loops", 4, checked=False)
    assert after == before
