from cubecl import UNIT_POS, Array, cube, i32, plane_broadcast, plane_sum
from tests.support.passes import before_and_after, ir


def test_units_that_run_in_turn_exchange_through_an_array():
    @cube
    def kernel(x: Array[i32]):
        print("in turn", end="")
        x[0] = plane_broadcast(i32(UNIT_POS), 1)

    before, after = before_and_after(kernel, "cpu", "lower_planes", 4, checked=False)
    assert before == ir("""
        %unit_pos_x: i32 = builtin<unit_pos_x>
        print<('in turn')>
        %0: i32 = plane_shuffle %unit_pos_x, 1
        store<@x> 0, true, %0
    """)
    assert after == ir("""
        %unit_pos_x: i32 = builtin<unit_pos_x>
        print<('in turn')>
        once:
            %i: i32 = for 0, 32, 1:
                store<@plane> %i, true, 0
        %unit_pos_x.1: i32 = builtin<unit_pos_x>
        store<@plane> %unit_pos_x.1, true, %unit_pos_x
        once:
        %unit_pos_x.2: i32 = builtin<unit_pos_x>
        %unit_pos_x.3: i32 = builtin<unit_pos_x>
        %0: i32 = and %unit_pos_x.3, 31
        %1: i32 = sub %unit_pos_x.2, %0
        %2: i32 = add %1, 1
        %3: i32 = load<@plane> %2, true
        store<@x> 0, true, %3
    """)


def test_a_gang_keeps_its_plane_operations():
    @cube
    def kernel(x: Array[i32]):
        x[0] = plane_sum(i32(UNIT_POS))

    before, after = before_and_after(kernel, "cpu", "lower_planes", 4, checked=False)
    assert after == before
    assert "plane_reduce" in after
