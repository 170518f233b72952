from cubecl import UNIT_POS, Array, cube, i32, plane_sum, sync_plane
from tests.support.passes import before_and_after, ir


def test_the_lanes_vote_at_a_divergent_branch():
    @cube
    def kernel(x: Array[i32]):
        if UNIT_POS < 5:
            x[0] = plane_sum(x[1])

    before, after = before_and_after(kernel, "cuda", "add_lane_masks", checked=False)
    assert before == ir("""
        %unit_pos_x: i32 = builtin<unit_pos_x>
        %0: bool = lt %unit_pos_x, 5
        if %0:
            %1: i32 = load<@x> 1, true
            %2: i32 = plane_reduce<add> %1
            store<@x> 0, true, %2
    """)
    assert after == ir("""
        %unit_pos_x: i32 = builtin<unit_pos_x>
        %0: bool = lt %unit_pos_x, 5
        %lanes: u32 = vote 4294967295_u32, %0
        if %0:
            %1: i32 = load<@x> 1, true
            %2: i32 = masked_plane_reduce<add> %1, %lanes
            store<@x> 0, true, %2
    """)


def test_a_uniform_loop_keeps_its_jumps_and_needs_no_vote():
    @cube
    def kernel(n: i32):
        while n > 0:
            sync_plane()
            n -= 1

    before, after = before_and_after(kernel, "cuda", "add_lane_masks")
    assert before == ir("""
        %n: i32 = scalar<@n>
        %n.1: i32 = var %n
        loop:
            %n.2: i32 = get %n.1
            %0: bool = le %n.2, 0
            if %0:
                break
            sync_plane
            %n.3: i32 = sub %n.2, 1
            set %n.1, %n.3
    """)
    assert after == ir("""
        %n: i32 = scalar<@n>
        %n.1: i32 = var %n
        loop:
            %n.2: i32 = get %n.1
            %0: bool = le %n.2, 0
            if %0:
                break
            masked_sync_plane 4294967295_u32
            %n.3: i32 = sub %n.2, 1
            set %n.1, %n.3
    """)


def test_the_lanes_vote_before_each_trip_of_a_divergent_loop():
    @cube
    def kernel():
        for i in range(UNIT_POS):
            if i == 3:
                break
            sync_plane()

    before, after = before_and_after(kernel, "cuda", "add_lane_masks")
    assert before == ir("""
        %unit_pos_x: i32 = builtin<unit_pos_x>
        %i: i32 = for 0, %unit_pos_x, 1:
            %0: bool = eq %i, 3
            if %0:
                break
            sync_plane
    """)
    assert after == ir("""
        %unit_pos_x: i32 = builtin<unit_pos_x>
        %looping: u32 = var 4294967295_u32
        %state: i32 = var 0
        %i: i32 = var 0
        loop:
            %state.1: i32 = get %state
            %0: bool = ne %state.1, 2
            %i.1: i32 = get %i
            %1: bool = precedes %i.1, %unit_pos_x, 1
            %2: bool = and %0, %1
            %looping.1: u32 = get %looping
            %lanes: u32 = vote %looping.1, %2
            %3: bool = not %2
            if %3:
                break
            set %looping, %lanes
            set %state, 0
            %4: i32 = advance %i.1, %unit_pos_x, 1
            set %i, %4
            %5: bool = eq %i.1, 3
            if %5:
                set %state, 2
            %state.2: i32 = get %state
            %6: bool = eq %state.2, 0
            %lanes.1: u32 = vote %lanes, %6
            if %6:
                masked_sync_plane %lanes.1
    """)


def test_the_lanes_vote_again_after_a_return():
    @cube
    def kernel():
        if UNIT_POS == 3:
            return
        sync_plane()

    before, after = before_and_after(kernel, "cuda", "add_lane_masks")
    assert before == ir("""
        %unit_pos_x: i32 = builtin<unit_pos_x>
        %0: bool = eq %unit_pos_x, 3
        if %0:
            return
        sync_plane
    """)
    assert after == ir("""
        %unit_pos_x: i32 = builtin<unit_pos_x>
        %0: bool = eq %unit_pos_x, 3
        if %0:
            return
        %lanes: u32 = vote 4294967295_u32, true
        masked_sync_plane %lanes
    """)


def test_a_partial_plane_starts_with_its_own_lanes():
    @cube
    def kernel():
        sync_plane()

    before, after = before_and_after(kernel, "cuda", "add_lane_masks", 40)
    assert before == ir("""
        sync_plane
    """)
    assert after == ir("""
        %unit_pos_x: i32 = builtin<unit_pos_x>
        %0: bool = lt %unit_pos_x, 32
        %lanes: u32 = select %0, 4294967295_u32, 255_u32
        masked_sync_plane %lanes
    """)
