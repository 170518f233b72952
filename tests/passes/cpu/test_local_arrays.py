from cubecl import UNIT_POS, Array, cube, i32, local_array
from tests.support.passes import before_and_after, ir


def test_a_varying_index_chooses_among_variables():
    @cube
    def kernel(x: Array[i32]):
        own = local_array(i32, 2)
        own[1] = 7
        x[0] = own[UNIT_POS]

    before, after = before_and_after(kernel, "cpu", "promote_local_arrays", 4, checked=False)
    assert before == ir("""
        %unit_pos_x: i32 = builtin<unit_pos_x>
        store<@own> 0, true, 0
        store<@own> 1, true, 0
        store<@own> 1, true, 7
        %0: i32 = load<@own> %unit_pos_x, true
        store<@x> 0, true, %0
    """)
    assert after == ir("""
        %unit_pos_x: i32 = builtin<unit_pos_x>
        %own_0: i32 = var 0
        %own_1: i32 = var 0
        set %own_1, 7
        %0: bool = eq %unit_pos_x, 0
        %own_0.1: i32 = get %own_0
        %1: i32 = select %0, %own_0.1, 0
        %2: bool = eq %unit_pos_x, 1
        %own_1.1: i32 = get %own_1
        %3: i32 = select %2, %own_1.1, %1
        store<@x> 0, true, %3
    """)


def test_a_uniform_index_keeps_the_array():
    @cube
    def kernel(x: Array[i32], n: i32):
        own = local_array(i32, 2)
        own[1] = 7
        x[0] = own[n]

    before, after = before_and_after(kernel, "cpu", "promote_local_arrays", 4, checked=False)
    assert after == before
    assert "load<@own>" in after


def test_a_varying_index_keeps_a_long_array():
    @cube
    def kernel(x: Array[i32]):
        own = local_array(i32, 100)
        own[1] = 7
        x[0] = own[UNIT_POS]

    before, after = before_and_after(kernel, "cpu", "promote_local_arrays", 4, checked=False)
    assert after == before
    assert "load<@own>" in after
