from cubecl import UNIT_POS, Array, cube, i32
from cubecl._backends.cpu.passes import rows
from tests.support.passes import before_and_after, ir


def test_a_walk_along_each_units_row_is_unrolled(monkeypatch):
    monkeypatch.setattr(rows, "_TRIPS", 2)

    @cube
    def kernel(x: Array[i32], n: i32):
        for k in range(n):
            x[UNIT_POS * 100 + k] = 1

    before, after = before_and_after(kernel, "cpu", "unroll_row_loops", 4, checked=False)
    assert before == ir("""
        cubes:
            %n: i32 = scalar<@n>
            gang<(4, 1, 1)> 0, 0, 0:
                %unit_pos_x: i32 = builtin<unit_pos_x>
                %k: i32 = for 0, %n, 1:
                    %0: i32 = mul %unit_pos_x, 100
                    %1: i32 = add %0, %k
                    store<@x> %1, true, 1
    """)
    assert after == ir("""
        cubes:
            %n: i32 = scalar<@n>
            gang<(4, 1, 1)> 0, 0, 0:
                %unit_pos_x: i32 = builtin<unit_pos_x>
                %0: i32 = max 0, %n
                %1: i32 = and %0, 1
                %2: i32 = sub %0, %1
                %k: i32 = for 0, %2, 2:
                    %3: i32 = mul %unit_pos_x, 100
                    %4: i32 = add %3, %k
                    store<@x> %4, true, 1
                    %5: i32 = add %k, 1
                    %6: i32 = mul %unit_pos_x, 100
                    %7: i32 = add %6, %5
                    store<@x> %7, true, 1
                %k.1: i32 = for<remainder> %2, %0, 1:
                    %8: i32 = mul %unit_pos_x, 100
                    %9: i32 = add %8, %k.1
                    store<@x> %9, true, 1
    """)


def test_a_walk_down_the_columns_stays():
    @cube
    def kernel(x: Array[i32], n: i32):
        for k in range(n):
            x[k * 100 + UNIT_POS] = 1

    before, after = before_and_after(kernel, "cpu", "unroll_row_loops", 4, checked=False)
    assert after == before


def test_a_walk_that_units_end_apart_stays():
    @cube
    def kernel(x: Array[i32], n: i32):
        for k in range(n + UNIT_POS):
            x[UNIT_POS * 100 + k] = 1

    before, after = before_and_after(kernel, "cpu", "unroll_row_loops", 4, checked=False)
    assert after == before
