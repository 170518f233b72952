from cubecl import Array, cmma, cube, f32
from tests.support.passes import before_and_after, ir


def test_the_first_unit_of_a_plane_works_on_its_tile():
    @cube
    def kernel(x: Array[f32]):
        total = cmma.Matrix(f32, cmma.MatrixIdent.Accumulator, 16, 16, 16)
        cmma.store(x, total, 16, cmma.MatrixLayout.RowMajor)

    before, after = before_and_after(kernel, "cpu", "lower_matrices", 32, checked=False)
    assert before == ir("""
        matrix_store<@x, @total, row_major> 0, true, 16
    """)
    assert after == ir("""
        sync_plane
        %unit_pos_x: i32 = builtin<unit_pos_x>
        %0: i32 = and %unit_pos_x, 31
        %1: bool = eq %0, 0
        if %1:
            %unit_pos_x.1: i32 = builtin<unit_pos_x>
            %2: i32 = floor_div %unit_pos_x.1, 32
            tile_store<@x, @total, row_major> %2, 0, true, 16
        sync_plane
    """)
