from cubecl import cube, i32
from tests.support.passes import before_and_after, ir


@cube
def kernel(n: i32):
    assert n < 9, f"n is {n}"


LINE = kernel.__wrapped__.__code__.co_firstlineno + 2


def test_the_cpu_records_who_failed():
    before, after = before_and_after(kernel, "cpu", "record_failures")
    assert before.endswith(
        ir("""
        if %1:
            fail<('n is ', '')> %n
    """)
    )
    assert after.endswith(
        ir("""
        if %1:
            %unit_pos_x: i32 = builtin<unit_pos_x>
            %cube_pos_x: i32 = builtin<cube_pos_x>
            report_failure<number=0> %unit_pos_x, %cube_pos_x, %n
    """)
    )


def test_a_dialect_with_no_trap_prints_and_returns():
    before, after = before_and_after(kernel, "metal", "return_on_failure")
    assert before.endswith("    fail<('n is ', '')> %n\n")
    assert after.endswith(
        ir(f"""
        if %1:
            print<('test_assertions.py:{LINE}: assertion failed: n is ', '\\n')> %n
            return
    """)
    )
