"""A run-time `assert`: what a failure reports and stops, and what a passing one costs."""

import os
import re
import subprocess
import sys

import numpy as np
import pytest

import cubecl
from cubecl import (
    ABSOLUTE_POS,
    ABSOLUTE_POS_X,
    ABSOLUTE_POS_Y,
    UNIT_POS,
    Array,
    Atomic,
    CompileError,
    DeviceError,
    Tensor,
    cube,
    f32,
    f64,
    i32,
    sync_cube,
    u32,
    unroll,
)
from cubecl._backends.cpu.passes import outlining
from cubecl.cuda import RawKernel


@cube
def checked_root(v):
    assert v >= 0, f"item {u32(ABSOLUTE_POS):#x} is {v:.2f}, {v < 0}: 100%"
    return v**0.5


@cube
def roots(x: Array[f32], y: Array[f32]):
    y[ABSOLUTE_POS] = checked_root(x[ABSOLUTE_POS])


LINE = checked_root.__wrapped__.__code__.co_firstlineno + 2
MESSAGE = "item 0x47 is -2.50, True: 100%"


def arrays(size=128, bad=71):
    x = np.full(size, 4, np.float32)
    x[bad] = -2.5
    return x, np.zeros_like(x)


def test_a_failure_names_the_unit_the_values_and_the_line():
    x, y = arrays()
    with pytest.raises(AssertionError) as caught:
        roots.launch(2, 64, x, y)
    first, place, text, _, caller = str(caught.value).splitlines()
    assert first == f"roots: unit 7 of cube (1, 0, 0) failed an assertion: {MESSAGE}"
    assert place == f'  File "{__file__}", line {LINE}, in checked_root'
    assert text.startswith("    assert v >= 0") and caller.endswith("in roots")
    assert y[71] == 0, "the unit went on"
    roots.launch(2, 64, abs(x), y)
    assert y[70] == 2


def test_any_of_the_threads_may_fail():
    for bad in (5, 2**21, 2**22 - 1):
        with pytest.raises(AssertionError, match=rf"unit {bad % 64} of cube \({bad // 64}, 0, 0\)"):
            roots.launch(2**16, 64, *arrays(2**22, bad))


def test_an_unchecked_launch_drops_it_and_the_sanitizer_does_not():
    x, y = arrays()
    roots.launch_unchecked(2, 64, x, y)
    assert np.isnan(y[71]) and y[127] == 2
    with cubecl.sanitize(), pytest.raises(AssertionError, match=re.escape(MESSAGE)):
        roots.launch_unchecked(2, 64, x, y)
    for dialect in ("cpu", "cuda", "hip", "metal", "rust"):
        assert re.search(
            "__assertfail|assertion failed|report_failure", str(roots.emit(dialect, 64))
        )
        assert not re.search(
            "__assertfail|assertion failed|report_failure",
            str(roots.emit(dialect, 64, checked=False)),
        )


def test_cuda_text_traps_on_the_host(capfd):
    kernel = RawKernel(str(roots.emit("cuda", 64)), "roots", roots)
    who = r"thread \(7, 0, 0\) of block \(1, 0, 0\) failed the assertion `item"
    with pytest.raises(
        DeviceError, match=rf"{who}.* test_assertions.py, in checked_root on line {LINE}"
    ):
        kernel.launch(2, 64, *arrays())
    assert capfd.readouterr().out == f"test_assertions.py:{LINE}: assertion failed: {MESSAGE}\n"


@cube
def transposed(x: Tensor[f32], y: Tensor[f32]):
    """Its lanes run along y."""
    assert x[ABSOLUTE_POS_X, ABSOLUTE_POS_Y] == 0
    y[ABSOLUTE_POS_X, ABSOLUTE_POS_Y] = 1


@cube
def in_strips(x: Tensor[f32], y: Tensor[f32]):
    assert x[ABSOLUTE_POS_Y, ABSOLUTE_POS_X] == 0
    y[ABSOLUTE_POS_Y, ABSOLUTE_POS_X] = 1


@pytest.mark.parametrize(("kernel", "item"), [(transposed, (69, 19)), (in_strips, (19, 69))])
def test_the_position_is_the_users_however_the_cubes_are_run(kernel, item):
    x, y = np.zeros((2, 128, 128), np.float32)
    x[item] = 1
    with pytest.raises(
        AssertionError, match=r"unit 101 \(5, 3, 0\) of cube \(2, 2, 0\) failed an assertion\n"
    ):
        kernel.launch((4, 16), (32, 8), x, y)
    assert y[item] == 0


@cube
def append(x: Array[i32], count: Array[Atomic[i32]], out: Array[i32]):
    for k in range(x[ABSOLUTE_POS]):
        slot = count[0].fetch_add(1)
        assert slot < 100, "the list is full"
        assert k < len(out)


@cube
def gathers(x: Array[f32], at: Array[i32], y: Array[f32]):
    v = x[at[ABSOLUTE_POS]]
    assert v > 0, f"{v} at {at[ABSOLUTE_POS]:#9x}"
    y[ABSOLUTE_POS] = v**1.5


def test_kernels_stay_in_simd():
    assert not roots.emit("cpu", 64).notes
    assert not [note for note in gathers.emit("cpu", 64).notes if "no SIMD" in note]
    assert not [note for note in append.emit("cpu", 64).notes if "the kernel runs" in note]


def test_only_units_that_get_there_can_fail():
    x, count = np.arange(10, dtype=np.int32), np.zeros(1, np.int32)
    append.launch(1, 64, x, count, x[1:].copy())
    with pytest.raises(AssertionError, match=r"unit 9 of cube \(0, 0, 0\) failed an assertion\n"):
        append.launch(1, 64, x, count, x[2:].copy())
    with pytest.raises(AssertionError, match="the list is full"):
        append.launch(1, 64, x, count, x.copy())


def test_among_very_many_barriers(monkeypatch):
    monkeypatch.setattr(outlining, "_MANY_BLOCKS", 2)

    @cube
    def steps(x: Array[i32]):
        for step in unroll(range(4)):
            x[UNIT_POS] += 1
            if step == 2:
                assert x[UNIT_POS] < 5, step
            sync_cube()

    x = np.int32([0, 0, 2, 0])
    with pytest.raises(AssertionError, match=r"unit 2 .* assertion: 2"):
        steps.launch(1, 4, x)
    assert x.tolist() == [3, 3, 5, 3]


LOCKED = """
import numpy as np
from cubecl import Array, Atomic, cube, i32

@cube
def locked(lock: Array[Atomic[i32]], total: Array[Atomic[i32]]):
    while lock[0].compare_exchange(0, 1) != 0:
        pass
    assert total[0].fetch_add(1) != 2_000_000, "held"
    lock[0].store(0)

try:
    locked.launch(100_000, 32, np.zeros(1, np.int32), np.zeros(1, np.int32))
except AssertionError as error:
    print(error)
"""


def test_a_failure_under_a_lock_hangs_no_thread_and_is_worded_from_the_cache(tmp_path):
    environment = os.environ | {"CUBECL_CACHE_DIR": str(tmp_path / "cache")}
    for name in ("first.py", "first.py", "moved.py"):
        (tmp_path / name).write_text(LOCKED)
        command = [sys.executable, tmp_path / name]
        text = subprocess.check_output(command, env=environment, text=True, timeout=100)
        assert text.startswith("locked: unit 0 of cube (62500, 0, 0) failed an assertion: held")
        assert f'{name}", line 9, in locked' in text


def test_what_a_dialect_cannot_do_is_refused():
    @cube
    def wordy(v: f64):
        assert v > 0, (v,) * 7

    @cube
    def before_a_barrier(v: f32):
        assert v > UNIT_POS
        sync_cube()

    with pytest.raises(CompileError, match="take 56 bytes, past the limit of 48"):
        wordy.emit("cpu", 1)
    with pytest.raises(CompileError, match="An `assert` returns too, unless checked=False"):
        before_a_barrier.emit("metal", 4)
