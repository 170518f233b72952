from cubecl import UNIT_POS, Array, cube, i32, local_array
from tests.support.passes import before_and_after, ir


def test_each_item_becomes_a_variable():
    @cube
    def kernel(x: Array[i32], n: i32):
        own = local_array(i32, 2)
        if n > 0:
            own[1] = 7
        x[0] = own[1]

    before, after = before_and_after(kernel, "cpu", "promote_local_arrays", 4, checked=False)
    assert before == ir("""
        %n: i32 = scalar<@n>
        store<@own> 0, true, 0
        store<@own> 1, true, 0
        %0: bool = gt %n, 0
        if %0:
            store<@own> 1, true, 7
        %1: i32 = load<@own> 1, true
        store<@x> 0, true, %1
    """)
    assert after == ir("""
        %n: i32 = scalar<@n>
        %own_0: i32 = var 0
        %own_1: i32 = var 0
        %0: bool = gt %n, 0
        if %0:
            set %own_1, 7
        %own_1.1: i32 = get %own_1
        store<@x> 0, true, %own_1.1
    """)


def test_an_index_that_is_no_constant_keeps_the_array():
    @cube
    def kernel(x: Array[i32], n: i32):
        uniform, varying = local_array(i32, 2), local_array(i32, 4)
        x[0] = uniform[n] + varying[UNIT_POS]

    before, after = before_and_after(kernel, "cpu", "promote_local_arrays", 4, checked=False)
    assert after == before
    assert after.count("load<") == 2
