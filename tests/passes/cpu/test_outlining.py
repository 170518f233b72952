from cubecl import UNIT_POS, Array, cube, i32, sync_cube
from cubecl._backends.cpu.passes import outlining
from tests.support.passes import before_and_after, ir


def test_very_many_blocks_are_shared_out_among_functions(monkeypatch):
    monkeypatch.setattr(outlining, "_MANY_BLOCKS", 2)
    monkeypatch.setattr(outlining, "_BLOCKS_PER_FUNCTION", 2)

    @cube
    def kernel(x: Array[i32]):
        x[UNIT_POS] = 1
        sync_cube()
        x[UNIT_POS] = 2
        sync_cube()
        x[UNIT_POS] = 3

    before, after = before_and_after(kernel, "cpu", "outline_blocks", 4, checked=False)
    assert before == ir("""
        cubes:
            units:
                %unit_pos_x: i32 = builtin<unit_pos_x>
                store<@x> %unit_pos_x, true, 1
            units:
                %unit_pos_x.1: i32 = builtin<unit_pos_x>
                store<@x> %unit_pos_x.1, true, 2
            units:
                %unit_pos_x.2: i32 = builtin<unit_pos_x>
                store<@x> %unit_pos_x.2, true, 3
    """)
    assert after == ir("""
        cubes:
            outlined:
                units:
                    %unit_pos_x: i32 = builtin<unit_pos_x>
                    store<@x> %unit_pos_x, true, 1
                units:
                    %unit_pos_x.1: i32 = builtin<unit_pos_x>
                    store<@x> %unit_pos_x.1, true, 2
            outlined:
                units:
                    %unit_pos_x.2: i32 = builtin<unit_pos_x>
                    store<@x> %unit_pos_x.2, true, 3
    """)


def test_a_few_blocks_stay():
    @cube
    def kernel(x: Array[i32]):
        x[UNIT_POS] = 1
        sync_cube()
        x[UNIT_POS] = 2

    before, after = before_and_after(kernel, "cpu", "outline_blocks", 4, checked=False)
    assert after == before
