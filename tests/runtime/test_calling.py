"""A `@cube` function that Python calls."""

import math
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import numpy as np
import pytest

from cubecl import (
    ABSOLUTE_POS,
    Array,
    Atomic,
    CompileError,
    Comptime,
    Vector,
    complex64,
    cube,
    dtype_of,
    f16,
    f32,
    i32,
    local_array,
    profile,
    u8,
    u64,
)

T = TypeVar("T")
Vec3 = Vector[f32, 3]
GAIN = 2


class Ray(NamedTuple):
    origin: Vec3
    length: f32


@dataclass
class Body:
    position: f32
    speed: f32
    steps: int = 0

    @cube
    def advance(self, time):
        if time > 0:
            self.position += self.speed * time
            self.steps += 1
        return self


@cube
def lerp(a, b, t=0.5):
    return a + (b - a) * t


@cube
def amplified(n):
    return n * GAIN


@cube
def inner(i):
    return i + ABSOLUTE_POS


def test_python_numbers_give_what_python_gives_and_compile_once():
    assert lerp(0.0, 1.0, t=0.1) == 0.1
    with profile() as measured:
        assert lerp(1.0, 3.0, t=0.25) == 1.5
    assert (measured.kernels["lerp"].launches, measured.kernels["lerp"].compile_seconds) == (1, 0)
    assert lerp(np.float32(0), np.float32(0.1), 1.0) == float(np.float32(0.1))


def test_annotations_type_the_arguments_and_results_keep_their_form():
    @cube
    def mixed(byte: u8, wide: u64, half: f16, z: complex64, w, flag, *rest, name: Comptime[str]):
        chosen = 2**40 if flag else 1
        return byte + 10, wide, [half, z * w], {"flag": not flag, name: chosen}, sum(rest), None

    result = mixed(250, 2**64 - 1, 0.1, 1j, 2 + 1j, True, 1, 2, name="n")
    half = float(np.float16(0.1))
    assert repr(result) == repr(
        (4, 2**64 - 1, [half, -1 + 2j], {"flag": False, "n": 2**40}, 3, None)
    )
    with pytest.raises(OverflowError, match=r"mixed: argument 'byte'.*256"):
        mixed(256, 0, 0.0, 0j, 0j, True, 1, 2, name="n")


def test_structs_and_vectors_go_in_and_come_out():
    @cube
    def moved(ray, direction):
        return Ray(ray.origin + direction * ray.length, math.sqrt(ray.length))

    assert moved(Ray((1, 2, 3), 4), Vec3(0, 1, 0)) == Ray(Vec3(1, 6, 3), 2.0)


def test_a_dataclass_and_a_list_show_their_changes_under_each_name():
    @cube
    def both(first, second, log):
        first.advance(1.0)
        log[0] += second.position
        return second

    body, log = Body(1.0, 0.1), [0.0, 0.1]
    assert both(body, body, log) is body
    assert body == Body(float(np.float32(1.1)), 0.1, 1)
    assert log == [body.position, 0.1]


def test_a_method_is_called_on_its_object():
    class Scale:
        factor = 3

        @cube
        def apply(self, n):
            return n * self.factor

    body = Body(0.0, 2.0)
    assert body.advance(2.0).advance(-1.0) == Body(4.0, 2.0, 1)
    assert Scale().apply(5) == 15


def test_arrays_are_read_and_written_in_place():
    class Item(NamedTuple):
        weight: f32

    @cube
    def gather(flat, grid, items: Array[Item], hits: Array[Atomic[i32]], out: Array[T], bias=None):
        hits[0] += 1
        out[0] = T(flat[1] + grid[1, 0] + items[0].weight)
        return out, bias

    items, hits, out = np.array([(0.5,)], dtype_of(Item)), np.ones(1, np.int32), np.zeros(1)
    grid = np.arange(4, dtype=np.float32).reshape(2, 2).T
    array, bias = gather(memoryview(b"\1\2"), grid, items, hits, out, None)
    assert array is out
    assert (out[0], hits[0], bias) == (3.5, 2, None)


def test_an_integer_is_compile_time_where_it_must_be():
    @cube
    def last(v, n):
        items = local_array(f32, n)
        items[n - 1] = v
        return items[n - 1], len(items)

    assert [last(v, 3) for v in (1.0, 2.0)] == [(1.0, 3), (2.0, 3)]


def test_a_rebound_global_takes_effect_in_a_call_and_in_a_kernel_that_made_one(monkeypatch):
    def table():
        return [amplified(n) for n in range(3)]

    @cube
    def fill(y: Array[i32]):
        y[0] = sum(table())

    y = np.zeros(1, np.int32)
    for gain in (2, 5):
        monkeypatch.setitem(globals(), "GAIN", gain)
        assert amplified(1) == gain  # So the kernel's trace finds it compiled.
        fill.launch(1, 1, y)
        assert y[0] == 3 * gain


def test_a_function_that_reads_a_position_has_to_be_launched():
    @cube
    def outer(y: Array[i32]):
        y[0] = inner(1)

    y = np.zeros(1, np.int32)
    for arguments in ([y], [1, 1, y], [[0]]):
        with pytest.raises(TypeError, match=r"run it with outer\.launch\(cube_count, cube_dim"):
            outer(*arguments)
    assert not y[0]


def test_errors_name_their_cause():
    @cube
    def sliced(x):
        return x[1:]

    @cube
    def mapped(x: Array[i32]):
        x[0] = sum(map(amplified, (x[k] for k in (0, 1))))

    loop = []
    loop.append(loop)
    with pytest.raises(TypeError, match=r"lerp\(\): missing a required argument: 'b'"):
        lerp(1.0)
    with pytest.raises(ValueError, match=r"'a\[0\]' is a list that contains itself"):
        lerp(loop, 1.0)
    with pytest.raises(TypeError, match="annotate its parameter"):
        sliced(np.zeros(1, "f4,f4"))
    with pytest.raises(CompileError, match="cannot give back the array 'x'"):
        sliced(np.zeros(2))
    with pytest.raises(CompileError, match="cannot be indexed") as caught:
        sliced(1.0)
    assert "in sliced" in str(caught.value)
    assert "called from" not in str(caught.value)
    with pytest.raises(CompileError, match="call it in a comprehension"):
        mapped.emit("cuda", 1)
