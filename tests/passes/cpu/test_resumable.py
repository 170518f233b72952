from cubecl import cube, sync_cube
from tests.support.passes import before_and_after, ir


def test_without_a_barrier_each_unit_runs_to_its_end():
    @cube
    def kernel():
        print("a", end="")

    before, after = before_and_after(kernel, "cpu", "run_unit_by_unit", 4, checked=False)
    assert before == ir("""
        print<('a')>
    """)
    assert after == ir("""
        units:
            print<('a')>
    """)


def test_a_unit_is_resumed_after_a_barrier():
    @cube
    def kernel():
        print("a", end="")
        sync_cube()
        print("b", end="")

    before, after = before_and_after(kernel, "cpu", "run_unit_by_unit", 4, checked=False)
    assert before == ir("""
        print<('a')>
        sync_cube
        print<('b')>
    """)
    assert after == ir("""
        %i: i32 = for 0, 4, 1:
            store<@resumes_at> %i, true, 0
        loop:
            %turn: i32 = var 2
            %i.1: i32 = for 0, 4, 1:
                %turn.1: i32 = get %turn
                %0: i32 = load<@resumes_at> %i.1, true
                %1: i32 = min %turn.1, %0
                set %turn, %1
            %turn.2: i32 = get %turn
            %2: bool = eq %turn.2, 2
            if %2:
                break
            units:
                %unit_pos_x: i32 = builtin<unit_pos_x>
                %3: i32 = load<@resumes_at> %unit_pos_x, true
                %4: bool = eq %3, %turn.2
                if %4:
                    %segment: i32 = var %turn.2
                    loop:
                        %segment.1: i32 = get %segment
                        %5: bool = eq %segment.1, 0
                        if %5:
                            %unit_pos_x.1: i32 = builtin<unit_pos_x>
                            print<('a')>
                            %unit_pos_x.2: i32 = builtin<unit_pos_x>
                            store<@resumes_at> %unit_pos_x.2, true, 1
                            set %segment, -1
                        %segment.2: i32 = get %segment
                        %6: bool = eq %segment.2, 1
                        if %6:
                            %unit_pos_x.3: i32 = builtin<unit_pos_x>
                            print<('b')>
                            %unit_pos_x.4: i32 = builtin<unit_pos_x>
                            store<@resumes_at> %unit_pos_x.4, true, 2
                            set %segment, -1
                        %segment.3: i32 = get %segment
                        %7: bool = eq %segment.3, -1
                        if %7:
                            break
    """)
