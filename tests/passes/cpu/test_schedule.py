from cubecl import Array, cube, i32, sync_cube
from tests.support.passes import before_and_after, ir


def test_a_variable_is_read_and_written_on_one_side_of_a_barrier():
    @cube
    def kernel(x: Array[i32], n: i32):
        total = 0
        for i in range(n):
            sync_cube()
            total += i
            sync_cube()
        x[0] = total

    before, after = before_and_after(kernel, "cpu", "shorten_live_ranges", 4, checked=False)
    assert before == ir("""
        %n: i32 = scalar<@n>
        %total: i32 = var 0
        %i: i32 = for 0, %n, 1:
            %total.1: i32 = get %total
            sync_cube
            %total.2: i32 = add %total.1, %i
            sync_cube
            set %total, %total.2
        %total.3: i32 = get %total
        store<@x> 0, true, %total.3
    """)
    assert after == ir("""
        %n: i32 = scalar<@n>
        %total: i32 = var 0
        %i: i32 = for 0, %n, 1:
            sync_cube
            %total.1: i32 = get %total
            %total.2: i32 = add %total.1, %i
            set %total, %total.2
            sync_cube
        %total.3: i32 = get %total
        store<@x> 0, true, %total.3
    """)
