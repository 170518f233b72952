from cubecl import UNIT_POS, Array, cube, i32, plane_sum
from tests.support.passes import before_and_after


def test_a_note_leaves_the_text_alone():
    @cube
    def kernel(x: Array[i32], y: Array[i32]):
        y[UNIT_POS] = plane_sum(x[x[UNIT_POS]])

    before, after = before_and_after(kernel, "cpu", "note_slow_code", 4, checked=False)
    assert after == before
    assert "gather<@x" in after
    (note,) = kernel.emit("cpu", 4, checked=False).notes
    assert "'x' is read by a gather" in note
