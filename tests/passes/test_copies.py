from cubecl import CUBE_DIM, UNIT_POS, Array, Barrier, cube, f32, shared_array
from tests.support.passes import before_and_after, ir


def test_a_units_copy_is_a_loop_and_its_barrier_is_nothing():
    @cube
    def kernel(x: Array[f32]):
        tile = shared_array(f32, 8)
        barrier = Barrier.local()
        barrier.memcpy_async(x, tile)
        barrier.arrive_and_wait()

    before, after = before_and_after(kernel, "hip", "lower_copies", checked=False)
    assert before == ir("""
        %x_len: i32 = len<@x>
        barrier_init<@barrier> 1, true
        %0: i32 = min %x_len, 8
        copy<@barrier, @x, @tile> 0, 0, %0
        barrier_arrive<@barrier>
        barrier_wait<@barrier>
    """)
    assert after == ir("""
        %x_len: i32 = len<@x>
        %0: i32 = min %x_len, 8
        %i: i32 = for 0, %0, 1:
            %1: f32 = load<@x> %i, true
            store<@tile> %i, true, %1
    """)


def test_the_cube_shares_a_cooperative_copy_and_meets_at_its_barrier():
    @cube
    def kernel(x: Array[f32]):
        tile = shared_array(f32, 128)
        barrier = Barrier.shared(CUBE_DIM, UNIT_POS == 0)
        barrier.memcpy_async_cooperative(x, tile)
        barrier.arrive_and_wait()

    before, after = before_and_after(kernel, "metal", "lower_copies", checked=False)
    assert before == ir("""
        %x_len: i32 = len<@x>
        %unit_pos_x: i32 = builtin<unit_pos_x>
        %0: bool = eq %unit_pos_x, 0
        barrier_init<@barrier> 64, %0
        %1: i32 = min %x_len, 128
        copy<@barrier, @x, @tile, cooperative> 0, 0, %1
        barrier_arrive<@barrier>
        barrier_wait<@barrier>
    """)
    assert after == ir("""
        %x_len: i32 = len<@x>
        %unit_pos_x: i32 = builtin<unit_pos_x>
        %0: bool = eq %unit_pos_x, 0
        sync_cube
        %1: i32 = min %x_len, 128
        %unit_pos_x.1: i32 = builtin<unit_pos_x>
        %i: i32 = for %unit_pos_x.1, %1, 64:
            %2: f32 = load<@x> %i, true
            store<@tile> %i, true, %2
        sync_cube
    """)
