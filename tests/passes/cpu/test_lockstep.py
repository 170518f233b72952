from cubecl import UNIT_POS, Array, cube, i32, sync_cube
from tests.support.passes import before_and_after, ir


def test_a_barrier_parts_two_blocks_and_uniform_code_goes_between():
    @cube
    def kernel(x: Array[i32], y: Array[i32], n: i32):
        x[UNIT_POS] = n + 1
        sync_cube()
        y[UNIT_POS] = x[0]

    before, after = before_and_after(kernel, "cpu", "cut_at_barriers", 4, checked=False)
    assert before == ir("""
        %n: i32 = scalar<@n>
        %unit_pos_x: i32 = builtin<unit_pos_x>
        %0: i32 = add %n, 1
        store<@x> %unit_pos_x, true, %0
        sync_cube
        %1: i32 = load<@x> 0, true
        store<@y> %unit_pos_x, true, %1
    """)
    assert after == ir("""
        %n: i32 = scalar<@n>
        %0: i32 = add %n, 1
        units:
            %unit_pos_x: i32 = builtin<unit_pos_x>
            %unit_pos_x.1: i32 = builtin<unit_pos_x>
            store<@x> %unit_pos_x.1, true, %0
        units:
            %unit_pos_x.2: i32 = builtin<unit_pos_x>
            %unit_pos_x.3: i32 = builtin<unit_pos_x>
            %1: i32 = load<@x> 0, true
            store<@y> %unit_pos_x.3, true, %1
    """)


def test_a_varying_value_is_carried_in_an_array():
    @cube
    def kernel(x: Array[i32]):
        v = x[UNIT_POS]
        sync_cube()
        x[3 - UNIT_POS] = v

    before, after = before_and_after(kernel, "cpu", "cut_at_barriers", 4, checked=False)
    assert before == ir("""
        %unit_pos_x: i32 = builtin<unit_pos_x>
        %v: i32 = load<@x> %unit_pos_x, true
        sync_cube
        %0: i32 = sub 3, %unit_pos_x
        store<@x> %0, true, %v
    """)
    assert after == ir("""
        units:
            %unit_pos_x: i32 = builtin<unit_pos_x>
            %unit_pos_x.1: i32 = builtin<unit_pos_x>
            %v: i32 = load<@x> %unit_pos_x.1, true
            store<@v> %unit_pos_x, true, %v
        units:
            %unit_pos_x.2: i32 = builtin<unit_pos_x>
            %unit_pos_x.3: i32 = builtin<unit_pos_x>
            %0: i32 = load<@v> %unit_pos_x.2, true
            %1: i32 = sub 3, %unit_pos_x.3
            store<@x> %1, true, %0
    """)
