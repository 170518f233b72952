from cubecl import UNIT_POS, Array, cube, i32
from tests.support.passes import before_and_after, ir


def test_a_branch_becomes_a_mask():
    @cube
    def kernel(x: Array[i32], y: Array[i32]):
        v = x[UNIT_POS]
        if v > 0:
            y[UNIT_POS] = v

    before, after = before_and_after(kernel, "cpu", "vectorize", 4, checked=False)
    assert before == ir("""
        cubes:
            gang<(4, 1, 1)> 0, 0, 0:
                %unit_pos_x: i32 = builtin<unit_pos_x>
                %v: i32 = load<@x> %unit_pos_x, true
                %0: bool = gt %v, 0
                if %0:
                    store<@y> %unit_pos_x, true, %v
    """)
    assert after == ir("""
        cubes:
            %v: i32x4 = load_run<@x, displacement=0, count=4> 0
            %0: i32x4 = splat 0
            %1: boolx4 = gt %v, %0
            %2: bool = any %1
            if %2:
                store_masked<@y, displacement=0, count=4> 0, 1, %1, %v
    """)


def test_a_gang_that_only_gathers_becomes_a_plain_loop():
    @cube
    def kernel(x: Array[i32], y: Array[i32]):
        y[UNIT_POS] = x[x[UNIT_POS]]

    before, after = before_and_after(kernel, "cpu", "vectorize", 4, checked=False)
    assert before == ir("""
        cubes:
            gang<(4, 1, 1)> 0, 0, 0:
                %unit_pos_x: i32 = builtin<unit_pos_x>
                %0: i32 = load<@x> %unit_pos_x, true
                %1: i32 = load<@x> %0, true
                store<@y> %unit_pos_x, true, %1
    """)
    assert after == ir("""
        cubes:
            %x: i32 = for<unit_by_unit> 0, 4, 1:
                %0: i32 = load<@x> %x, true
                %1: i32 = load<@x> %0, true
                store<@y> %x, true, %1
    """)
