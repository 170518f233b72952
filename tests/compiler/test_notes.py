"""`KernelSource.notes` names the lines that will be slow, and no others."""

import copy
import inspect
import pickle
import runpy
import sys

import pytest

from cubecl import (
    ABSOLUTE_POS,
    Array,
    Atomic,
    Barrier,
    cmma,
    cube,
    f32,
    i8,
    i32,
    local_array,
    math,
    shared_array,
)
from cubecl._backends.cpu import toolchain
from cubecl._cli import main
from tests.support.examples import kernel_and_dim


@pytest.fixture(autouse=True, params=[16, 32, 64])
def register_bytes(request, monkeypatch):
    monkeypatch.setattr(toolchain, "register_bytes", lambda: request.param)


def place(kernel):
    """The `file:line:` of a function's line that is marked as slow."""
    lines, first = inspect.getsourcelines(kernel.__wrapped__)
    (number,) = (n for n, line in enumerate(lines, first) if line.endswith("# slow\n"))
    return f"{inspect.getsourcefile(kernel.__wrapped__)}:{number}:"


@cube
def gathers(x: Array[f32], at: Array[i32], y: Array[f32]):
    v = x[at[ABSOLUTE_POS]]  # slow
    y[ABSOLUTE_POS] = math.exp(v)


@cube
def scatters(x: Array[f32], at: Array[i32], y: Array[f32]):
    v = math.exp(x[ABSOLUTE_POS])
    y[at[ABSOLUTE_POS]] = v  # slow


@cube
def only_moves(x: Array[i32], y: Array[i32]):
    y[x[x[ABSOLUTE_POS]]] = x[x[x[x[ABSOLUTE_POS]]]]  # slow


@cube
def prints(x: Array[f32], at: Array[i32]):
    v = x[at[ABSOLUTE_POS]]
    print(v)  # slow


@cube
def locks(lock: Array[Atomic[i32]]):
    lock[1].fetch_add(1)
    while lock[0].swap(1) != 0:  # slow
        pass
    lock[0].store(0)


@cube
def hoards(x: Array[i32]):
    own = local_array(i32, 100_000)  # slow
    x[0] = own[x[ABSOLUTE_POS]]


@cube
def takes_tickets(counter: Array[Atomic[i32]], x: Array[i32]):
    ticket = counter[0].swap(x[ABSOLUTE_POS])  # slow
    x[ABSOLUTE_POS] = ticket


@cube
def copies(x: Array[f32]):
    tile, barrier = shared_array(f32, 1), Barrier.local()
    barrier.memcpy_async(x, tile)  # slow
    barrier.arrive_and_wait()


@cube
def multiplies(x: Array[i8], y: Array[i32]):
    rows = cmma.MatrixLayout.RowMajor
    a = cmma.Matrix(i8, cmma.MatrixIdent.A, 16, 16, 16, rows)
    b = cmma.Matrix(i8, cmma.MatrixIdent.B, 16, 16, 16, rows)
    c = cmma.Matrix(i32, cmma.MatrixIdent.Accumulator, 16, 16, 16)
    cmma.load(a, x, 16)
    cmma.load(b, x, 16)
    cmma.execute(a, b, c, c)  # slow
    cmma.store(y, c, 16, rows)


@pytest.mark.parametrize(
    ("kernel", "dialect", "words"),
    [
        (gathers, "cpu", "'x' is read by a gather"),
        (scatters, "cpu", "'y' is written by a scatter"),
        (only_moves, "cpu", "the code around this access runs unit by unit"),
        (prints, "cpu", "the kernel runs unit by unit, with no SIMD: it prints"),
        (locks, "cpu", "the kernel runs unit by unit, with no SIMD: this atomic's result steers"),
        (hoards, "cpu", "the kernel runs unit by unit, with no SIMD: a cube's local arrays take"),
        (takes_tickets, "cpu", "atomic runs for one unit after another"),
        (copies, "hip", "the copy is not asynchronous on hip"),
        (copies, "metal", "the copy is not asynchronous on metal"),
        (multiplies, "metal", "matrices are multiplied by ordinary arithmetic"),
    ],
    ids=lambda value: getattr(value, "__name__", value)[:13],
)
def test_one_note_names_the_line_and_the_cause(kernel, dialect, words):
    (note,) = kernel.emit(dialect, 64).notes
    assert note.startswith(f"{place(kernel)} {words}")


@pytest.mark.parametrize("kernel", [gathers, prints, locks, copies, multiplies])
def test_cuda_has_no_such_trouble(kernel):
    assert kernel.emit("cuda", 64).notes == ()


@pytest.mark.parametrize(
    "name",
    [
        "saxpy",
        "gelu",
        "softmax",
        "layer_norm",
        "reduction",
        "stencil",
        "tiled_matmul",
        "particles",
        "ray_tracer",
    ],
)
def test_a_plain_example_has_none(name):
    kernel, cube_dim = kernel_and_dim(name)
    assert kernel.emit("cpu", cube_dim).notes == ()


HELPER = """from cubecl import cube

@cube
def look_up(table, index):
    return table[index]
"""


def test_a_helpers_line_is_named_once_in_its_own_file(tmp_path):
    path = tmp_path / "tables.py"
    path.write_text(HELPER)
    look_up = runpy.run_path(str(path))["look_up"]

    @cube
    def kernel(x: Array[f32], at: Array[i32], y: Array[f32]):
        i = at[ABSOLUTE_POS]
        y[ABSOLUTE_POS] = math.exp(look_up(x, i)) + math.exp(look_up(x, 2 * i))

    (note,) = kernel.emit("cpu", 64).notes
    assert note.startswith(f"{path}:5: 'x' is read by a gather")


def test_notes_survive_pickling_and_copying():
    source = gathers.emit("cpu", 64)
    assert len(source.notes) == 1
    for twin in (pickle.loads(pickle.dumps(source)), copy.deepcopy(source)):
        assert (twin, twin.notes) == (source, source.notes)


def test_the_command_prints_the_notes_in_place_of_the_source(capsys, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    command = ["emit", f"{__file__}:gathers", "--cube-dim", "64", "--notes", "--dialect"]
    assert main([*command, "cpu"]) == 0
    assert capsys.readouterr().out.splitlines() == list(gathers.emit("cpu", 64).notes)
    assert main([*command, "cuda"]) == 0
    assert capsys.readouterr().out.strip() == ""
