from cubecl import UNIT_POS, Array, cube, i32, sync_cube
from tests.support.passes import before_and_after, ir


def test_a_strided_loop_gets_a_common_counter():
    @cube
    def kernel(x: Array[i32], n: i32):
        for j in range(UNIT_POS, n, 64):
            x[j] = 1

    before, after = before_and_after(kernel, "cpu", "align_loops", 64, checked=False)
    assert before == ir("""
        %n: i32 = scalar<@n>
        %unit_pos_x: i32 = builtin<unit_pos_x>
        %j: i32 = for %unit_pos_x, %n, 64:
            store<@x> %j, true, 1
    """)
    assert after == ir("""
        %n: i32 = scalar<@n>
        %unit_pos_x: i32 = builtin<unit_pos_x>
        if true:
            %base: i32 = for<lockstep> 0, %n, 64:
                %0: i32 = sub %n, %base
                %1: bool = lt %unit_pos_x, %0
                if %1:
                    %j: i32 = add %unit_pos_x, %base
                    store<@x> %j, true, 1
    """)


def test_a_loop_with_a_barrier_runs_until_no_unit_is_left():
    @cube
    def kernel(x: Array[i32]):
        while x[UNIT_POS] > 0:
            sync_cube()

    before, after = before_and_after(kernel, "cpu", "align_loops", 4, checked=False)
    assert before == ir("""
        %unit_pos_x: i32 = builtin<unit_pos_x>
        loop:
            %0: i32 = load<@x> %unit_pos_x, true
            %1: bool = le %0, 0
            if %1:
                break
            sync_cube
    """)
    assert after == ir("""
        %unit_pos_x: i32 = builtin<unit_pos_x>
        %done: bool = var false
        loop:
            %done.1: bool = get %done
            %0: bool = not %done.1
            if %0:
                %1: i32 = load<@x> %unit_pos_x, true
                %2: bool = le %1, 0
                if %2:
                    set %done, true
                else:
                    sync_cube
            else:
                break
    """)


def test_a_uniform_loop_stays():
    @cube
    def kernel(x: Array[i32], n: i32):
        for j in range(n):
            x[j] = 1
            sync_cube()

    before, after = before_and_after(kernel, "cpu", "align_loops", 4, checked=False)
    assert after == before
