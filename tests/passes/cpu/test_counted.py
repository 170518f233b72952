from cubecl import UNIT_POS, Array, cube, i32, sync_cube
from tests.support.passes import before_and_after, ir


def test_a_strided_while_is_a_for_unless_its_counter_would_wrap():
    @cube
    def kernel(x: Array[i32], n: i32):
        i = UNIT_POS
        while i < n:
            x[i] = 1
            i += 4

    before, after = before_and_after(kernel, "cpu", "recognize_counted_loops", 4, checked=False)
    assert before == ir("""
        %n: i32 = scalar<@n>
        %i: i32 = builtin<unit_pos_x>
        %i.1: i32 = var %i
        loop:
            %i.2: i32 = get %i.1
            %0: bool = ge %i.2, %n
            if %0:
                break
            store<@x> %i.2, true, 1
            %i.3: i32 = add %i.2, 4
            set %i.1, %i.3
    """)
    assert after == ir("""
        %n: i32 = scalar<@n>
        %i: i32 = builtin<unit_pos_x>
        %i.1: i32 = var %i
        %0: bool = le %n, 2147483643
        if %0:
            %i.2: i32 = for %i, %n, 4:
                %1: bool = ge %i.2, %n
                store<@x> %i.2, true, 1
                %i.3: i32 = add %i.2, 4
        else:
            loop:
                %i.4: i32 = get %i.1
                %2: bool = ge %i.4, %n
                if %2:
                    break
                store<@x> %i.4, true, 1
                %i.5: i32 = add %i.4, 4
                set %i.1, %i.5
    """)


def test_a_while_whose_counter_is_read_afterwards_stays():
    @cube
    def kernel(x: Array[i32], n: i32):
        i = UNIT_POS
        while i < n:
            x[i] = 1
            i += 4
        x[i] = 2

    before, after = before_and_after(kernel, "cpu", "recognize_counted_loops", 4, checked=False)
    assert after == before


def test_a_while_with_a_break_stays():
    @cube
    def kernel(x: Array[i32], n: i32):
        i = UNIT_POS
        while i < n:
            if x[i] == 0:
                break
            x[i] = 1
            i += 4

    before, after = before_and_after(kernel, "cpu", "recognize_counted_loops", 4, checked=False)
    assert after == before


def test_a_while_with_a_barrier_stays():
    @cube
    def kernel(x: Array[i32], n: i32):
        i = UNIT_POS
        while i < n:
            x[i] = 1
            sync_cube()
            i += 4

    before, after = before_and_after(kernel, "cpu", "recognize_counted_loops", 4, checked=False)
    assert after == before
