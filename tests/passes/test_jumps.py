from cubecl import Array, bool_, cube, i32
from cubecl._compiler.ir import ops
from tests.support.passes import before_and_after, ir
from tests.support.programs import ProgramBuilder


@cube
def clipped(value):
    if value > 9:
        return 9
    return value


def test_a_helpers_early_return_becomes_a_branch():
    @cube
    def kernel(x: Array[i32]):
        x[0] = clipped(x[0])

    before, after = before_and_after(kernel, "cuda", "remove_scopes", checked=False)
    assert before == ir("""
        %x_len: i32 = len<@x>
        %value: i32 = load<@x> 0, true
        %the_result: i32 = var
        scope<^0>:
            %0: bool = gt %value, 9
            if %0:
                scope<^1>:
                    set %the_result, 9
                leave<^0>
            scope<^2>:
                set %the_result, %value
            leave<^0>
        %the_result.1: i32 = get %the_result
        store<@x> 0, true, %the_result.1
    """)
    assert after == ir("""
        %x_len: i32 = len<@x>
        %value: i32 = load<@x> 0, true
        %the_result: i32 = var
        %done: bool = var false
        %0: bool = gt %value, 9
        if %0:
            set %the_result, 9
            set %done, true
        else:
            set %the_result, %value
            set %done, true
        %the_result.1: i32 = get %the_result
        store<@x> 0, true, %the_result.1
    """)


def test_a_return_and_a_continue_become_branches():
    b = ProgramBuilder("cpu", (64, 1, 1))
    skips = b.scalar("skips", bool_)
    with b.when(skips):
        b.emit(ops.RETURN)
    with b.count(0, 4):
        with b.when(skips):
            b.emit(ops.CONTINUE)
        b.emit(ops.SYNC_CUBE)
    before, after = before_and_after(b, "cpu", "remove_returns_and_continues")
    assert before == ir("""
        %skips: bool = scalar<@skips>
        if %skips:
            return
        %i: i32 = for 0, 4, 1:
            if %skips:
                continue
            sync_cube
    """)
    assert after == ir("""
        %done: bool = var false
        %skips: bool = scalar<@skips>
        if %skips:
            set %done, true
        else:
            %i: i32 = for 0, 4, 1:
                %done.1: bool = var false
                if %skips:
                    set %done.1, true
                else:
                    sync_cube
    """)
