"""Where compile-time Python and run-time values meet, a kernel means what Python would."""

import functools
import importlib
import operator
import sys
import types
from typing import TypeVar

import ml_dtypes
import numpy as np
import pytest

import cubecl
from cubecl import (
    CUBE_DIM,
    UNIT_POS,
    Array,
    Atomic,
    Barrier,
    CompileError,
    Comptime,
    Tensor,
    Vector,
    const_array,
    cube,
    f32,
    f64,
    i32,
    shared_array,
    sync_cube,
    unroll,
)

T = TypeVar("T")
HALF = ml_dtypes.bfloat16(0.5)
settings = types.ModuleType("settings")
settings.n = 1
N = 1


@cube
def total(x, start):
    for value in x:
        start += value
    return start


def test_values():
    @cube
    def kernel(z: Array[f64], narrow: Array[f32], o: Array[f64]):
        j = 100
        add = lambda j: lambda v: v + j  # noqa: E731
        shifted = lambda v: v + j  # noqa: E731
        o[0] = sum([shifted(z[0]) for j in range(3)])
        o[1] = add(1)(z[0])
        declared: f64
        declared = narrow[0]
        declared += 0.1
        o[2] = declared
        large = i32(z[0]) + 2_000_000_000
        o[3] = sum((large, large), 0.0)
        o[4] = int(z[0] + 1e10)
        weight = 0.1 if z[0] == 0 else 0.2
        o[5] = -(weight * 2) * (z[0] + 1)
        o[6] = 3 + operator.mul(z[0] + 4, HALF)
        o[7] = len(shared_array(f32, 8 if CUBE_DIM > 32 else CUBE_DIM.bit_length()))
        if CUBE_DIM > 1:
            raise ValueError
        wide = 0.0
        wide = total(z, wide)
        narrow[0] = total(narrow, 0.0) + f32(wide)

    o = np.zeros(8)
    kernel.launch(1, 1, np.zeros(1), np.zeros(1, np.float32), o)
    assert o.tolist() == [300, 1, 0.1, 4e9, 1e10, -0.2, 5, 1]


def test_a_long_sum_of_literals_is_exact():
    @cube
    def kernel(o: Array[f64]):
        cubes = 0
        for i in range(5000):
            cubes += i**3
        o[0] = cubes

    o = np.zeros(1)
    kernel.launch(1, 1, o)
    assert o[0] == sum(i**3 for i in range(5000))


def hidden_is_zero(read):
    return read() == 0


def is_leader():
    return UNIT_POS == 0


def test_compile_time_code_cannot_compare_what_is_not_known_yet():
    @cube
    def kernel(y: Array[i32], which: Comptime[int]):
        if is_leader() if which else hidden_is_zero(lambda: y[0]):
            y[0] = 1

    with pytest.raises(CompileError, match="cannot steer compile-time code"):
        kernel.specialize(which=0).emit("cpu", 4)
    with pytest.raises(CompileError, match=r"mark is_leader\(\) with @cube"):
        kernel.specialize(which=1).emit("cpu", 4)


def test_an_axis_is_demanded_only_where_it_is_sure_to_be_read():
    @cube
    def kernel(t: Tensor[i32]):
        t.buffer[0] = i32(t.shape[1] if t.ndim > 1 else -1)

    for shape, expected in (((3,), -1), ((2, 5), 5)):
        t = np.zeros(shape, np.int32)
        kernel.launch(1, 1, t)
        assert t.flat[0] == expected


def test_a_lane_is_stored_alone():
    @cube
    def kernel(y: Array[Vector[i32, 4]]):
        tile = shared_array(Vector[i32, 4], 2)
        tile[UNIT_POS // 4][UNIT_POS % 4] = i32(UNIT_POS)
        sync_cube()
        y[UNIT_POS][1] += tile[1][2]

    y = np.ones((8, 4), np.int32)
    with cubecl.sanitize():
        kernel.launch(1, 8, y)
    assert y.tolist() == [[1, 7, 1, 1]] * 8
    text = str(kernel.emit("cuda", 8))
    assert "].i_1 = " in text
    assert "] = int32_4{" not in text


def test_what_a_helper_declares_exists_once():
    @cube
    def staged(v):
        tile, table = shared_array(f32, 8192), const_array(f32, range(4096))
        tile[UNIT_POS] = table[i32(v)]
        return tile[UNIT_POS]

    @cube
    def kernel(y: Array[f32]):
        for _ in unroll(range(2)):
            y[UNIT_POS] = staged(y[UNIT_POS])

    source = kernel.emit("cuda", 32)
    assert source.shared_memory_size == 32768
    assert str(source).count("4095.0") == 1


def test_an_array_that_leaves_a_helper_in_a_lambda_is_not_reused():
    @cube
    def reader(v):
        tile = shared_array(f32, 8)
        tile[0] = v
        return lambda: tile[0]

    @cube
    def kernel(y: Array[f32]):
        first, second = reader(1.0), reader(2.0)
        y[0] = first() * 10 + second()

    y = np.zeros(1, np.float32)
    kernel.launch(1, 1, y)
    assert y[0] == 12


def test_unrolled_run_time_values_can_leave_a_loop():
    @cube
    def kernel(y: Array[f32]):
        while True:
            items = unroll((y[0] + 1, 2.0))
            if y[1] == 0:
                break
        for item in items:
            y[1] += item

    y = np.array([4, 0], np.float32)
    kernel.launch(1, 1, y)
    assert y[1] == 7


def test_a_token_goes_round_a_loop():
    @cube
    def kernel(y: Array[i32]):
        barrier = Barrier.shared(CUBE_DIM, UNIT_POS == 0)
        token = barrier.arrive()
        for _ in range(len(y)):
            barrier.wait(token)
            y[UNIT_POS] += 1
            token = barrier.arrive()

    y = np.zeros(4, np.int32)
    kernel.launch(1, 4, y)
    assert y.tolist() == [4] * 4


def test_a_lock_is_released_before_the_next_unit_wants_it():
    @cube
    def kernel(lock: Array[Atomic[i32]], y: Array[i32]):
        tries = 0
        while lock[0].compare_exchange(0, 1) != 0:
            tries += 1
            if tries == 1000:
                return
        steps = 0
        for j in range(len(y)):
            y[j] += 1
            steps += 1
        if UNIT_POS == 3:
            y[0] += steps
        lock[0].store(0)

    y = np.zeros(4, np.int32)
    kernel.launch(1, 32, np.zeros(1, np.int32), y)
    assert y.tolist() == [36, 32, 32, 32]


def test_units_that_return_have_done_their_work_before_a_barrier_in_the_other_branch():
    @cube
    def kernel(y: Array[i32]):
        tile = shared_array(i32, 32)
        if UNIT_POS < 32:
            sync_cube()
            y[UNIT_POS] = tile[UNIT_POS]
            return
        tile[UNIT_POS - 32] = 7
        return

    y = np.zeros(32, np.int32)
    with cubecl.sanitize():
        kernel.launch(1, 64, y)
    assert (y == 7).all()


class Settings:
    def read(self):
        return N


def from_module(scale):
    return settings.n * scale


def test_rebinding_is_seen_through_methods_partials_and_modules(monkeypatch):
    method, bound = Settings().read, functools.partial(from_module, 10)

    @cube
    def kernel(y: Array[i32]):
        y[0] = method() + bound()

    def result():
        y = np.zeros(1, np.int32)
        kernel.launch(1, 1, y)
        return y[0]

    assert result() == 11
    monkeypatch.setattr(settings, "n", 2)
    assert result() == 21
    monkeypatch.setitem(globals(), "N", 2)
    assert result() == 22


def test_an_attribute_of_a_helper_is_not_served_from_the_cache():
    def result(scale):
        @cube
        def helper():
            pass

        @cube
        def kernel(y: Array[i32]):
            y[0] = helper.scale

        helper.scale, y = scale, np.zeros(1, np.int32)
        kernel.launch(1, 1, y)
        return y[0]

    assert [result(1), result(2)] == [1, 2]


def test_specialize_finds_a_helpers_type_variable_before_the_closure_is_complete():
    @cube
    def one():
        return T(1)

    @cube
    def kernel(y: Array[f32]):
        y[0] = one() + late

    fixed, late, y = kernel.specialize(T=f32), 2, np.zeros(1, np.float32)
    fixed.launch(1, 1, y)
    assert y[0] == 3


def test_a_factory_does_not_compile_text_that_was_never_imported(tmp_path, monkeypatch):
    text = (
        "from cubecl import *\n"
        "def make():\n    @cube\n    def kernel(y: Array[i32]):\n        y[0] = 111\n"
        "    return kernel\n"
    )
    path = tmp_path / "edited_factory.py"
    path.write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    module = importlib.import_module("edited_factory")
    del sys.modules["edited_factory"]

    path.write_text(text.replace("111", "2222"))
    with pytest.raises(CompileError, match="reload it"):
        module.make().emit("cpu", 1)
    path.write_text(text)
    assert "= 111" in str(module.make().emit("cpu", 1))


def test_cube_must_be_the_innermost_decorator():
    @functools.wraps(is_leader)
    def wrapper(*args):
        return is_leader(*args)

    with pytest.raises(TypeError, match="directly above the def"):
        cube(wrapper)
