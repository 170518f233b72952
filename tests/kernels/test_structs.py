"""Structs as locals. Each case runs in a kernel and as plain Python, with the same results."""

import copy
import dataclasses
from dataclasses import InitVar, dataclass, field
from functools import cached_property
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from cubecl import (
    ABSOLUTE_POS,
    UNIT_POS,
    Array,
    Tensor,
    Vector,
    cube,
    f16,
    f32,
    i32,
    i64,
    plane_shuffle_xor,
    shared_array,
    sync_cube,
    u8,
    u32,
)
from tests.support.suite import register

T = TypeVar("T")


class Pair(NamedTuple):
    x: int
    y: int = 7

    def dot(self, other):
        return self.x * other.x + self.y * other.y

    @property
    def swapped(self):
        return Pair(self.y, self.x)

    @classmethod
    def diagonal(cls, n):
        return cls(n, n)

    @staticmethod
    def larger(p, q):
        if p.x > q.x:
            return p
        return q

    def __add__(self, other):
        if not isinstance(other, Pair):
            return NotImplemented
        return Pair(self.x + other.x, self.y + other.y)

    def __mul__(self, other):
        return self.dot(other) if isinstance(other, Pair) else Pair(self.x * other, self.y * other)

    __rmul__ = __mul__

    def __neg__(self):
        return Pair(-self.x, -self.y)

    def __abs__(self):
        return abs(self.x) + abs(self.y)

    def __lt__(self, other):
        return abs(self) < abs(other)

    def __matmul__(self, other):
        return self.x * other.y - self.y * other.x


@dataclass
class Tally:
    total: int = 0
    count: int = 0

    def add(self, n):
        self.count += 1
        if n < 0:
            return False
        self.total += n
        return True

    def __iadd__(self, n):
        self.add(n)
        return self

    def __radd__(self, pair):
        return pair.x + self.total

    def __bool__(self):
        return self.total > 3

    def __len__(self):
        return 2

    def __getitem__(self, which):
        return self.count if which else self.total

    def __setitem__(self, which, value):
        self.count = value if which else self.count

    def __iter__(self):
        return iter((self.total, self.count))

    def __contains__(self, n):
        return n == self.total

    def __call__(self, scale=1):
        return self.total * scale

    @property
    def half(self):
        return self.total // 2

    @half.setter
    def half(self, value):
        self.total = 2 * value


@dataclass
class Doubling(Tally):
    def add(self, n):
        return super().add(2 * n)


@dataclass(slots=True)
class Body:
    place: Pair
    tally: Tally = field(default_factory=Tally)
    scale: InitVar[int] = 1

    def __post_init__(self, scale):
        self.place = self.place * scale


@dataclass(frozen=True, order=True)
class Span:
    low: int
    high: int
    width: int = field(init=False)

    def __post_init__(self):
        object.__setattr__(self, "width", self.high - self.low)

    @cached_property
    def middle(self):
        return (self.low + self.high) // 2


@dataclass
class Ordered:
    low: int
    high: int

    def __init__(self, a, b):
        self.low, self.high = a, b
        if a <= b:
            return
        self.low, self.high = b, a


@dataclass
class Box(Generic[T]):
    item: T


ORIGIN = Pair(2, -1)


def methods(a, b, c, x):
    p, q = Pair(a, b), Pair(y=c, x=1)
    return p.dot(q), *p.swapped, *Pair.diagonal(c), *Pair.larger(p, q), Pair.dot(p, Pair(a))


def operators(a, b, c, x):
    p, q = Pair(a, b), Pair(c, 2)
    return *(p + q * 2 + -ORIGIN), *(a * q), p * q, abs(p), p < q, p > q, p @ q, p + Tally(c)


def equality(a, b, c, x):
    p = Pair(a, b)
    return p == Pair(c, b), p != (a, c), Tally(a) == Tally(c), Tally(a) != Tally(b), Tally(a) == p


def order(a, b, c, x):
    p, one, other = Pair(a, b), Span(a, b), Span(c, 0)
    return p >= Pair(c, 1), p <= (a, c), p > (a,), one < other, one >= other, one == other


def generated_methods(a, b, c, x):
    p, span = Pair(a, b)._replace(y=c), dataclasses.replace(Span(a, b), high=c)
    total = sum([p, ORIGIN, p], Pair(0, 0))
    return *p, *Pair._make((c, a)), p._asdict()["y"], span.width, span.middle, *total


def changed_in_a_loop(a, b, c, x):
    tally, rejected = Tally(), 0
    for n in x:
        if not tally.add(n):
            rejected += 1
    return tally.total, tally.count, rejected


def changed_through_an_alias(a, b, c, x):
    one = Tally(a)
    other, both = one, (one, Tally(b))
    if c > 0:
        other.total += 5
    for tally in both:
        tally += c
    return *one, *both[1], one is other


def changed_before_an_early_return(a, b, c, x):
    tally = Doubling()
    tally.add(a)
    tally.add(b)
    return tally.total, tally.count


def changed_in_an_expression(a, b, c, x):
    tally = Tally()
    found = a > 0 and tally.add(b) and tally.add(c)
    return found, tally.add(1) if b else False, *tally


def protocols(a, b, c, x):
    tally = Tally(a, b)
    tally[1] = c
    tally.half += 1
    return bool(tally), not tally, len(tally), tally[0], tally[1], a in tally, tally(scale=b)


def nested(a, b, c, x):
    body = Body(Pair(a, b), scale=2)
    for n in x:
        body.tally.add(n)
        if n > c:
            body.place += Pair(1, n)
    return *body.place, *body.tally


def replaced_in_a_loop(a, b, c, x):
    best, run = Pair(-99, -1), Tally()
    for i in range(len(x)):
        if x[i] > best.x:
            best, run = Pair(x[i], i), Tally(count=run.count)
        run.add(x[i])
    run.total += 1
    return *best, *run


def changed_on_one_path_and_replaced_on_another(a, b, c, x):
    tally = Tally(a)
    if b > 0:
        tally.add(c)
    else:
        tally = Tally(c)
    return (*tally,)


def widened_by_an_inner_loop(a, b, c, x):
    best = Pair(0, 0)
    for m in x:
        if m == a:
            best = Pair(-1, -1)
        for n in x:
            if m * n > best.x:
                best = Pair(m * n, n)
    return best


def made_anew_in_each_trip(a, b, c, x):
    total = 0
    for n in x:
        tally = Tally(n)
        while tally.total < 4:
            tally.add(3)
        total += tally.count
    return (total,)


def copies(a, b, c, x):
    body = Body(Pair(a, b))
    shallow, deep = copy.copy(body), copy.deepcopy(body)
    if c > 0:
        body.tally.add(c)
    chosen = Tally(a) if a > b else Tally(b, 1)
    chosen.total += 1
    return shallow.tally.total, deep.tally.total, *chosen


def own_constructor(a, b, c, x):
    ordered, box = Ordered(a, b), Box[int](0)
    while box.item < c:
        box.item += 2
    return ordered.low, ordered.high, box.item


CASES = [
    *(methods, operators, equality, order, generated_methods, changed_in_a_loop),
    *(changed_through_an_alias, changed_before_an_early_return, changed_in_an_expression),
    *(protocols, nested, replaced_in_a_loop, made_anew_in_each_trip, copies, own_constructor),
    *(changed_on_one_path_and_replaced_on_another, widened_by_an_inner_loop),
]
HELPERS = tuple(map(cube, CASES))
ROWS = np.random.default_rng(0).integers(-3, 6, (40, 6))


@register(len(ROWS))
@cube
def run_cases(rows: Array[i64], out: Tensor[i64]):
    x = rows[6 * UNIT_POS : 6 * UNIT_POS + 6]
    for number, case in enumerate(HELPERS):
        for column, result in enumerate(case(x[0], x[1], x[2], x)):
            out[number, column, UNIT_POS] = i64(result)


def test_a_kernel_gives_what_python_gives(launch):
    out = np.zeros((len(CASES), 12, len(ROWS)), np.int64)
    launch(run_cases, 1, len(ROWS), ROWS, out)
    for case, results in zip(CASES, out, strict=True):
        expected = np.array([case(*row[:3], row) for row in ROWS.tolist()]).T
        np.testing.assert_array_equal(results[: len(expected)], expected, case.__name__)


@dataclass
class Typed:
    state: u32
    weight: f32 = 0
    color: Vector[f32, 4] = 0

    def step(self):
        self.state = self.state * 1664525 + 1013904223


class Hinted(NamedTuple):
    byte: i32
    half: f32
    index: f32
    count: u32 = 0

    @staticmethod
    def here():
        return f32(ABSOLUTE_POS)


@register(1)
@cube
def typed_fields(small: Array[u8], half: Array[f16], words: Array[u32], out: Array[f32]):
    typed = Typed(5, small[0], (1, 2, half[0], 4))
    typed.step()
    typed.step()
    typed.color[1] += typed.weight / 8
    hinted = Hinted(small[0], half[0], len(small))
    small[0], half[0], out[hinted.index] = (hinted.byte + 200) // 2, hinted.half * 2, 9
    for word in words:
        hinted = hinted._replace(count=hinted.count + word)
    words[0], words[1] = typed.state, hinted.count
    out[0], out[2] = sum(typed.color), Hinted.here() + 3


def test_annotations_give_fields_their_types(launch):
    small, half = np.array([200], np.uint8), np.array([1.5], np.float16)
    words, out = np.array([2**31, 5], np.uint32), np.zeros(3, np.float32)
    launch(typed_fields, 1, 1, small, half, words, out)
    state = (5 * 1664525 + 1013904223) * 1664525 + 1013904223
    assert (small[0], half[0], words.tolist()) == (200, 3, [state % 2**32, 2**31 + 5])
    assert out.tolist() == [33.5, 9, 3]


@dataclass
class Stack:
    items: Array[i32]
    size: i32 = 0

    def push(self, item):
        self.items[self.size] = item
        self.size += 1


@register(32)
@cube
def stacked(out: Tensor[i32]):
    shared = shared_array(i32, 32 * 4)
    stack = Stack(shared[4 * UNIT_POS : 4 * UNIT_POS + 4])
    for n in range(UNIT_POS % 4):
        stack.push(i32(UNIT_POS + n))
    sync_cube()
    stack.push(-1)
    other = plane_shuffle_xor(Pair(stack.size, stack.items[0]), 1)
    out[0, UNIT_POS], out[1, UNIT_POS] = other


def test_a_struct_holds_arrays_and_crosses_barriers_and_lanes(launch):
    out, other = np.zeros((2, 32), np.int32), np.arange(32) ^ 1
    launch(stacked, 1, 32, out)
    np.testing.assert_array_equal(out, [other % 4 + 1, np.where(other % 4, other, -1)])


@dataclass
class Settings:
    text: str
    calls: int = 0

    def size(self):
        self.calls += 1
        try:
            return int(self.text)
        except ValueError:
            return 1


OUTSIDE = Settings("3")


@register(1)
@cube
def configured(out: Array[i32]):
    inside = Settings("many")
    out[0] = len(shared_array(f32, OUTSIDE.size())) + 10 * inside.size() + 100 * inside.calls


def test_a_method_on_compile_time_values_may_be_any_python(launch):
    out = np.zeros(1, np.int32)
    launch(configured, 1, 1, out)
    assert out[0] == 113


@dataclass
class Tiling:
    size: u32
    scale: f32

    def margin(self, by: u32) -> u32:
        return self.size - by

    @staticmethod
    def counter():
        return Tally()


TILING = Tiling(4, 0.1)


@register(1)
@cube
def tiled(x: Array[i32], out: Array[i64]):
    own, changed = Tiling(4, 0.1), dataclasses.replace(TILING, size=2)
    out[0], out[1], out[2] = (own.size - 5) // 2, TILING.margin(5), x[0] * changed.size
    out[3] = i64(own.scale * 10**12)
    tally = Tiling.counter()
    for _ in x:
        tally.add(2)
    twice = copy.deepcopy((tally, tally))
    twice[0].total += 1
    out[4] = twice[1].total


def test_a_struct_of_compile_time_values_is_pythons_until_it_has_to_change(launch):
    out = np.zeros(5, np.int64)
    launch(tiled, 1, 1, np.array([-3, 1], np.int32), out)
    assert out.tolist() == [-1, -1, -6, 10**11, 5]
