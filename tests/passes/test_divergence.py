"""Each test builds a program for a cube, in which only `UNIT_POS_X` starts out different."""

import pytest

from cubecl._compiler.ir import ops
from cubecl._compiler.ir.attributes import Builtin, Reduction
from cubecl._compiler.ir.builder import const
from cubecl._compiler.ir.nodes import walk
from cubecl._compiler.ir.verify import verify
from cubecl._compiler.passes.divergence import Divergence
from cubecl.types import i32
from tests.support.programs import ProgramBuilder

ZERO, ONE = const(i32, 0), const(i32, 1)


def rule(node):
    if node.op is ops.PLANE_REDUCE:
        return False
    return node.attr == Builtin("unit_pos", 0) or None


class Cube(ProgramBuilder):
    def __init__(self):
        super().__init__("cuda", (64, 1, 1))
        self.unit, self.n = self.builtin("unit_pos", 0), self.scalar("n", i32)
        self.some, self.every = (self.apply(ops.LT, x, 4) for x in (self.unit, self.n))

    def increment(self, variable):
        self.set(variable, self.add(self.get(variable), 1))

    def jump_if(self, condition, op):
        with self.when(condition):
            self.emit(op)

    def analyse(self, apart=()):
        verify(self.program)
        return Divergence(self.program.body, rule, frozenset(apart))


@pytest.fixture
def b():
    return Cube()


def test_values_follow_their_operands_unless_the_rule_decides(b):
    mixed, plain = b.add(b.unit, b.n), b.mul(b.n, 2)
    total = b.emit(ops.PLANE_REDUCE, (mixed,), i32, Reduction(ops.ADD))
    varying = b.analyse().varying
    assert mixed in varying
    assert varying.isdisjoint((plain, total))


def test_a_store_that_some_units_skip_is_partial(b):
    skipped, shared = b.var(ZERO), b.var(ZERO)
    with b.when(b.some):
        step = b.mul(b.n, 2)
        b.set(skipped, step)
        inner = b.var(ZERO)
        b.set(inner, step)
    with b.when(b.every):
        b.set(shared, ONE)
    found = b.analyse()
    assert [store.args[0] for store in found.partial] == [skipped]
    assert skipped in found.varying
    assert found.varying.isdisjoint((step, inner, shared))


def test_a_value_reaches_the_earlier_reads_of_the_next_trip(b):
    first, second = b.var(ZERO), b.var(ZERO)
    with b.count(0, b.n) as loop:
        read = b.get(first)
        b.set(first, b.get(second))
        b.set(second, b.unit)
    found = b.analyse()
    assert read in found.varying
    assert loop not in found.divergent
    assert not found.partial


@pytest.mark.parametrize(("position", "counter_varies"), [(0, True), (1, False), (2, True)])
def test_any_varying_bound_splits_a_loop_but_the_stop_leaves_the_counter_uniform(
    b, position, counter_varies
):
    bounds = [0, b.n, 1]
    bounds[position] = b.unit
    with b.count(*bounds) as loop:
        pass
    found = b.analyse()
    assert loop in found.divergent
    assert (loop in found.varying) == counter_varies


@pytest.mark.parametrize("jump", [ops.BREAK, ops.CONTINUE])
def test_a_jump_that_only_some_units_take_splits_its_own_loop_alone(b, jump):
    with b.count(0, b.n):
        b.jump_if(b.every, jump)
        with b.count(0, b.n) as inner:
            b.jump_if(b.some, jump)
    assert b.analyse().divergent == {inner}


def test_a_loop_within_a_divergent_branch_is_not_divergent(b):
    with b.when(b.some), b.count(0, b.n):
        b.jump_if(b.every, ops.BREAK)
    assert not b.analyse().divergent


def test_a_return_splits_nothing(b):
    total = b.var(ZERO)
    with b.count(0, b.n):
        b.jump_if(b.some, ops.RETURN)
        b.increment(total)
    b.get(total)
    found = b.analyse()
    assert not found.divergent
    assert total not in found.varying


@pytest.mark.parametrize(
    ("jump", "is_read_afterwards", "varies"),
    [(ops.BREAK, False, False), (ops.BREAK, True, True), (ops.CONTINUE, False, True)],
)
def test_a_count_of_trips_varies_if_a_unit_that_missed_one_reads_it(
    b, jump, is_read_afterwards, varies
):
    trips = b.var(ZERO)
    with b.count(0, b.n):
        b.jump_if(b.some, jump)
        b.increment(trips)
    if is_read_afterwards:
        b.get(trips)
    assert (trips in b.analyse().varying) == varies


def test_a_count_varies_if_it_outlives_a_divergent_inner_loop(b):
    trips = b.var(ZERO)
    with b.count(0, b.n), b.count(0, b.unit):
        b.increment(trips)
    assert trips in b.analyse().varying


def test_a_loop_splits_once_its_own_test_is_found_to_vary(b):
    value, trips = b.var(ZERO), b.var(ZERO)
    with b.nested(ops.LOOP):
        b.jump_if(b.apply(ops.GT, b.get(value), 9), ops.BREAK)
        b.increment(trips)
        b.set(value, b.add(b.get(value), b.unit))
    b.get(trips)
    found = b.analyse()
    assert found.divergent == {node for node in walk(b.program.body) if node.op is ops.LOOP}
    assert trips in found.varying


def test_units_that_run_a_loop_apart_each_need_what_it_sets(b):
    trips = b.var(ZERO)
    with b.count(0, b.n) as loop:
        b.increment(trips)
    assert trips not in b.analyse().varying
    assert trips in b.analyse(apart=[loop]).varying
