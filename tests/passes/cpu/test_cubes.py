from cubecl import UNIT_POS, Array, Atomic, cube, i32
from tests.support.passes import before_and_after, ir


def test_the_loop_over_cubes_goes_around_everything():
    @cube
    def kernel(x: Array[i32]):
        x[UNIT_POS] = 1

    before, after = before_and_after(kernel, "cpu", "loop_over_cubes", 4, checked=False)
    assert before == ir("""
        units:
            %unit_pos_x: i32 = builtin<unit_pos_x>
            %unit_pos_x.1: i32 = builtin<unit_pos_x>
            store<@x> %unit_pos_x.1, true, 1
    """)
    assert after == ir("""
        cubes:
            units:
                %unit_pos_x: i32 = builtin<unit_pos_x>
                %unit_pos_x.1: i32 = builtin<unit_pos_x>
                store<@x> %unit_pos_x.1, true, 1
    """)


def test_a_thread_adds_to_a_copy_and_merges_it_at_the_end():
    @cube
    def kernel(counts: Array[Atomic[i32]]):
        counts[UNIT_POS].fetch_add(1)

    before, after = before_and_after(kernel, "cpu", "privatize_atomics", 4, checked=False)
    assert before == ir("""
        cubes:
            units:
                %unit_pos_x: i32 = builtin<unit_pos_x>
                %unit_pos_x.1: i32 = builtin<unit_pos_x>
                %0: i32 = atomic<@counts, add> %unit_pos_x.1, true, 1
    """)
    assert after == ir("""
        %0: i32 = len<@counts>
        %1: i64 = cubes_given
        %2: i64 = min %1, 4096_i64
        %3: i64 = mul %2, 32_i64
        %4: i64 = cast %0
        %5: i64 = min %3, 4096_i64
        %6: bool = le %4, %5
        if %6:
            %i: i32 = for 0, %0, 1:
                store<@own_counts> %i, true, 0
        cubes:
            units:
                %unit_pos_x: i32 = builtin<unit_pos_x>
                %unit_pos_x.1: i32 = builtin<unit_pos_x>
                if %6:
                    %7: i32 = atomic<@own_counts, add> %unit_pos_x.1, true, 1
                else:
                    %8: i32 = atomic<@counts, add> %unit_pos_x.1, true, 1
        if %6:
            %i.1: i32 = for 0, %0, 1:
                %9: i32 = load<@own_counts> %i.1, true
                %10: u32 = bitcast %9
                %11: bool = ne %10, 0_u32
                %12: i32 = atomic<@counts, add> %i.1, %11, %9
    """)


def test_an_atomic_whose_result_is_used_stays():
    @cube
    def kernel(counts: Array[Atomic[i32]], x: Array[i32]):
        x[UNIT_POS] = counts[UNIT_POS].fetch_add(1)

    before, after = before_and_after(kernel, "cpu", "privatize_atomics", 4, checked=False)
    assert after == before


def test_an_atomic_stays_if_arguments_may_overlap():
    @cube
    def kernel(counts: Array[Atomic[i32]], x: Array[i32]):
        counts[UNIT_POS].fetch_add(x[UNIT_POS])

    before, after = before_and_after(kernel, "cpu", "privatize_atomics", 4, may_overlap=True)
    assert after == before


def test_an_atomic_stays_if_its_array_is_read():
    @cube
    def kernel(counts: Array[Atomic[i32]], x: Array[i32]):
        counts[UNIT_POS].fetch_add(1)
        x[UNIT_POS] = counts[0].load()

    before, after = before_and_after(kernel, "cpu", "privatize_atomics", 4, checked=False)
    assert after == before


def test_updates_whose_order_matters_stay():
    @cube
    def kernel(counts: Array[Atomic[i32]]):
        counts[UNIT_POS].fetch_add(1)
        counts[UNIT_POS].fetch_max(5)

    before, after = before_and_after(kernel, "cpu", "privatize_atomics", 4, checked=False)
    assert after == before
