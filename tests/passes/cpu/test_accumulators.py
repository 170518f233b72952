import pytest

from cubecl import Array, cube, i32
from cubecl._backends.cpu.passes import accumulators
from tests.support.passes import before_and_after, ir


@pytest.fixture(autouse=True)
def one_spare_register(monkeypatch):
    monkeypatch.setattr(accumulators, "spare_registers", lambda target: 1)


def test_sums_that_do_not_fit_get_loops_of_their_own():
    @cube
    def kernel(x: Array[i32], n: i32):
        a = b = 0
        for k in range(n):
            a += x[k]
            b += k
        x[a] = b

    before, after = before_and_after(kernel, "cpu", "split_accumulators", 4, checked=False)
    assert before == ir("""
        %n: i32 = scalar<@n>
        %a: i32 = var 0
        %b: i32 = var 0
        %k: i32 = for 0, %n, 1:
            %0: i32 = load<@x> %k, true
            %a.1: i32 = get %a
            %a.2: i32 = add %a.1, %0
            set %a, %a.2
            %b.1: i32 = get %b
            %b.2: i32 = add %b.1, %k
            set %b, %b.2
        %a.3: i32 = get %a
        %b.3: i32 = get %b
        store<@x> %a.3, true, %b.3
    """)
    assert after == ir("""
        %n: i32 = scalar<@n>
        %a: i32 = var 0
        %b: i32 = var 0
        %k: i32 = for 0, %n, 1:
            %0: i32 = load<@x> %k, true
            %a.1: i32 = get %a
            %a.2: i32 = add %a.1, %0
            set %a, %a.2
        %k.1: i32 = for 0, %n, 1:
            %b.1: i32 = get %b
            %b.2: i32 = add %b.1, %k.1
            set %b, %b.2
        %a.3: i32 = get %a
        %b.3: i32 = get %b
        store<@x> %a.3, true, %b.3
    """)


def test_a_sum_that_needs_another_stays_with_it():
    @cube
    def kernel(x: Array[i32], n: i32):
        a = b = 0
        for k in range(n):
            a += x[k]
            b += a
        x[a] = b

    before, after = before_and_after(kernel, "cpu", "split_accumulators", 4, checked=False)
    assert after == before


def test_a_loop_that_stores_stays_whole():
    @cube
    def kernel(x: Array[i32], n: i32):
        a = b = 0
        for k in range(n):
            a += x[k]
            b += k
            x[k] = 0
        x[a] = b

    before, after = before_and_after(kernel, "cpu", "split_accumulators", 4, checked=False)
    assert after == before
