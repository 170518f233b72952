from cubecl import UNIT_POS, Array, Atomic, cube, i32
from cubecl._compiler.passes.pipeline import lower
from tests.support.passes import before_and_after, ir


def test_an_atomic_that_steers_control_changes_the_order_and_not_the_text():
    @cube
    def kernel(lock: Array[Atomic[i32]], x: Array[i32]):
        if lock[0].swap(1) == 0:
            x[0] = 1

    before, after = before_and_after(kernel, "cpu", "choose_order", 4, checked=False)
    assert after == before
    assert before == ir("""
        %0: i32 = atomic<@lock, swap> 0, true, 1
        %1: bool = eq %0, 0
        if %1:
            store<@x> 0, true, 1
    """)
    assert runs_in_order(kernel)


def runs_in_order(kernel, **options):
    def finish(translation, backend):
        return lower(translation._traced, translation.target, backend.passes(translation.target))

    return kernel._emit(finish, "cpu", 4, **options).runs_in_order


def test_an_atomic_that_gives_an_index_leaves_the_gangs():
    @cube
    def kernel(count: Array[Atomic[i32]], x: Array[i32]):
        x[count[0].fetch_add(1)] = 1

    assert not runs_in_order(kernel)


def test_a_result_may_reach_a_branch_through_an_argument_that_overlaps():
    @cube
    def kernel(count: Array[Atomic[i32]], x: Array[i32], y: Array[i32]):
        x[UNIT_POS] = count[0].fetch_add(1)
        if y[UNIT_POS] == 0:
            count[1].store(1)

    assert not runs_in_order(kernel)
    assert runs_in_order(kernel, may_overlap=True)
