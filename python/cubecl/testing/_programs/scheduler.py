"""Runs the units of a cube for the reference evaluator, and computes their plane operations.

A unit is a Python generator. Where it must wait for others it yields its place in the program, the
operation's name and the arguments, and is sent the result. Where another unit might get in between
two of its atomic operations, it yields None.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Generator, Sequence
from random import Random
from typing import Any

from cubecl.testing._programs.races import PLANE_DIM, RaceDetector, Unsuitable
from cubecl.testing._programs.reference_values import (
    TYPES,
    Operator,
    Vector,
    VectorType,
    maximum,
    minimum,
    plain,
)

Unit = Generator[tuple[Any, ...] | None, Any, Any]
# The arguments of each lane that takes part.
_Lanes = dict[int, tuple[Any, ...]]
# Gives the results by lane, from those arguments and the number of units in the plane.
_PlaneOperation = Callable[[_Lanes, int], Sequence[Any] | dict[int, Any]]


def _check_exact(combine: Operator, lanes: _Lanes) -> None:
    """A plane may add or multiply in any order, so with floats no step may have to round."""
    if combine not in (operator.add, operator.mul):
        return
    limit = 64 if combine is operator.add else 1
    for (value,) in lanes.values():
        for number in map(plain, value if type(value) is Vector else [value]):
            if type(number) is float and not (number.is_integer() and abs(number) <= limit):
                raise Unsuitable("the order in which a plane combines floats would matter")


def _reduction(combine: Operator) -> _PlaneOperation:
    def reduce(lanes: _Lanes, size: int) -> list[Any]:
        _check_exact(combine, lanes)
        return [functools.reduce(combine, (value for (value,) in lanes.values()))] * size

    return reduce


def _scan(combine: Operator, identity: int, is_inclusive: bool) -> _PlaneOperation:
    def scan(lanes: _Lanes, size: int) -> dict[int, Any]:
        _check_exact(combine, lanes)
        results, total = {}, None
        for lane, (value,) in lanes.items():
            before = value.type(identity) if total is None else total
            total = combine(before, value)
            results[lane] = total if is_inclusive else before
        return results

    return scan


def _ballot(lanes: _Lanes, size: int) -> list[Vector]:
    bits = sum(1 << lane for lane, (vote,) in lanes.items() if vote)
    return [VectorType(TYPES["u32"], 4)(bits, 0, 0, 0)] * size


def _shuffle(move: Operator | None = None) -> _PlaneOperation:
    """What comes from a unit that takes no part is None, so that any use of it raises."""

    def source(lane: int, operand: int, size: int) -> int:
        if move is None:
            return operand % PLANE_DIM
        moved: int = move(lane, operand)
        return moved if 0 <= moved < size else lane

    return lambda lanes, size: {
        lane: lanes.get(source(lane, plain(operand), size), [None])[0]
        for lane, (_, operand) in lanes.items()
    }


PLANE_OPERATIONS: dict[str, _PlaneOperation] = {
    "sync_plane": lambda lanes, size: [None] * size,
    "plane_sum": _reduction(operator.add),
    "plane_prod": _reduction(operator.mul),
    "plane_min": _reduction(minimum),
    "plane_max": _reduction(maximum),
    "plane_all": _reduction(operator.and_),
    "plane_any": _reduction(operator.or_),
    "plane_inclusive_sum": _scan(operator.add, 0, True),
    "plane_exclusive_sum": _scan(operator.add, 0, False),
    "plane_inclusive_prod": _scan(operator.mul, 1, True),
    "plane_exclusive_prod": _scan(operator.mul, 1, False),
    "plane_ballot": _ballot,
    "plane_elect": lambda lanes, size: {lane: lane == min(lanes) for lane in lanes},
    "plane_broadcast": _shuffle(),
    "plane_shuffle": _shuffle(),
    "plane_shuffle_xor": _shuffle(operator.xor),
    "plane_shuffle_up": _shuffle(operator.sub),
    "plane_shuffle_down": _shuffle(operator.add),
}


class Scheduler:
    """Units run in order, each as far as it can go, unless there is a `shuffle` to mix them.

    With `is_portable`, all 32 lanes must take part in a plane operation, and all units in a
    barrier: upstream defines no less.
    """

    def __init__(self, races: RaceDetector, is_portable: bool, shuffle: Random | None) -> None:
        self._races, self._is_portable, self._shuffle = races, is_portable, shuffle
        self._units: Sequence[Unit] = ()
        # What each unit that has not returned last yielded.
        self._waiting: dict[int, tuple[Any, ...]] = {}

    def in_some_order(self, count: int) -> Sequence[int]:
        return self._shuffle.sample(range(count), count) if self._shuffle else range(count)

    def run_cube(self, units: Sequence[Unit]) -> None:
        """Advance each plane as far as it can go, and then all of them past their barrier."""
        self._units = units
        released = list(range(len(units)))
        while released:
            self._races.cube_barriers += 1
            self._resume(dict.fromkeys(released))
            for plane in self.in_some_order(-(-len(units) // PLANE_DIM)):
                self._run_plane(plane)
            released = sorted(self._waiting)
            if len({state[0] for state in self._waiting.values()}) > 1:
                raise Unsuitable("units wait at different barriers")
            if self._is_portable and 0 < len(released) < len(units):
                raise Unsuitable("some units return before a barrier")

    def _run_plane(self, plane: int) -> None:
        """The units that are furthest behind go first, and those at one place go together."""
        first, waiting = plane * PLANE_DIM, self._waiting
        size = min(PLANE_DIM, len(self._units) - first)
        while states := {i: waiting[first + i] for i in range(size) if first + i in waiting}:
            place, name = min(state[:2] for state in states.values())
            lanes = {lane: state[2:] for lane, state in states.items() if state[0] == place}
            if name.startswith("sync") and len(lanes) < len(states):
                raise Unsuitable("only some units reach a barrier")
            if name == "sync_cube":
                break
            if self._is_portable and len(lanes) < PLANE_DIM:
                raise Unsuitable("only some lanes take part in a plane operation")
            self._races.plane_barriers[plane] += name == "sync_plane"
            results = PLANE_OPERATIONS[name](lanes, size)
            self._resume({first + lane: results[lane] for lane in lanes})

    def _resume(self, answers: dict[int, Any]) -> None:
        """Send some units their answers, and run them until each waits or returns."""
        units = list(answers)
        ready = [units[i] for i in reversed(self.in_some_order(len(units)))]
        while ready:
            # Only two take turns at a time, or the many that spin on a lock would starve its owner.
            unit = self._races.unit = (
                self._shuffle.choice(ready[-2:]) if self._shuffle else ready[-1]
            )
            try:
                if (state := self._units[unit].send(answers.pop(unit, None))) is None:
                    continue
                self._waiting[unit] = state
            except StopIteration:
                self._waiting.pop(unit, None)
            ready.pop(-1 if ready[-1] == unit else -2)
