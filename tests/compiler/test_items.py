"""Items of arrays and views: what is loaded and stored, what is refused, and the sanitizer."""

import re
from dataclasses import dataclass

import numpy as np
import pytest

import cubecl
from cubecl import (
    ABSOLUTE_POS,
    CUBE_POS,
    UNIT_POS,
    Array,
    Atomic,
    CompileError,
    Tensor,
    Vector,
    bitcast,
    cmma,
    complex64,
    const_array,
    cube,
    f16,
    f32,
    f64,
    i32,
    local_array,
    shared_array,
    sync_cube,
    u8,
    u16,
    u32,
)
from tests.kernels.test_records import UP, Bin, Cell, Mixed, Particle, Vec3, filled
from tests.support.faults import assert_found, report
from tests.support.passes import before_and_after, ir


def test_only_the_fields_that_are_used_are_touched():
    @cube
    def kernel(x: Array[Cell]):
        cell = x[0]
        x[1].wall = cell.heat > 0

    _, after = before_and_after(kernel, "cuda", "remove_dead_code", checked=False)
    assert after == ir("""
        %0: u32 = load<@x as u32> 1, true
        %1: f32 = bitcast %0
        %2: bool = gt %1, 0.0
        %3: u8 = cast %2
        store<@x as u8> 16, true, %3
    """)


@cube
def whole_items(x: Array[Particle], t: Tensor[Particle], v: Array[Vec3], z: Tensor[complex64]):
    i = ABSOLUTE_POS
    p = x[i]
    p.pos += p.vel
    x[i] = t[i] = p
    v[i] = v[i].cross(p.vel)
    z[..., UNIT_POS][CUBE_POS] *= 2


def test_whole_items_move_in_whole_registers():
    source = whole_items.emit("cpu", 64)
    assert not source.notes
    assert "cubecl::store_run" in str(source)


def swapped(first, second):
    return second, first


def test_vectors_from_the_host_are_constants():
    @dataclass
    class Light:
        direction: Vec3

    lights, pair = [Light(UP), Light(-UP)], (UP, Vec3(5))

    @cube
    def kernel(shift: Vec3, out: Array[Vec3]):
        light = lights[0] if UNIT_POS else lights[1]
        chosen = pair
        for _ in range(UNIT_POS):
            chosen = chosen[1], chosen[0]
        out[UNIT_POS] = light.direction + chosen[0] + shift + swapped(UP, Vec3(0, 0, 7))[0]
        out[UNIT_POS] = sum([*pair, out[UNIT_POS]])

    out = np.zeros((2, 3), np.float32)
    kernel.launch(1, 2, Vec3(100, 0, 0), out)
    assert out.tolist() == [[105, 6, 12], [110, 12, 17]]


@dataclass
class Ball:
    radius: f32

    @property
    def diameter(self):
        return 2 * self.radius


MISTAKES = {
    "t[0][0] = 1": "this item of 't' is one f32, and takes no further index: a Tensor takes all "
    "its indices at once, as in t[i, j], and t[i, :] is a row",
    "t[0, 0] = t[0, :][0, 0]": "a view of 't' has rank 1, and got 2 indices",
    "t[0, 0] = len(t[0, :, :])": "'t' has rank 2 here, and rank 3 earlier",
    "t[0, 0] = len(t[..., 0, ...])": "only one `...`",
    "t[0, 0] = f32(t[0, :].shape[1])": "a view of 't' has rank 1, so it has no axis 1",
    "t[0, :] = 0": "one item at a time",
    "a, *b = t[0, ...].shape": "the rank of a view of 't' is known only at launch",
    "a = t[0, :] if UNIT_POS else t[:, :]": "depending on a run-time branch",
    "a = raw if UNIT_POS else raw.view(u16)": "depending on a run-time branch",
    "t[:, 0].view(u8)": "needs a contiguous last axis",
    "shared_array(f32, (2, 3)).view(f64)": "a row of the array 'shared' has 12 bytes",
    "raw.view(Atomic[u32])": "the array 'raw' is not aligned for the atomics of u32",
    "raw.view(int)": "view() takes a type such as f32, not the class int",
    "raw.view(cubecl.isize)": "view() needs types of a fixed size, not isize",
    "const_array(f32, [1]).view(u8)[0] = 1": "is a const_array, and cannot be written",
    "cmma.load(tile, raw.view(f16), 16)": "needs memory that is declared with that type",
    "x[0] = 1": "the array 'x' takes Particle, and got 1",
    "x[0] = Ball(1)": "the array 'x' takes Particle, and got a Ball",
    "x[0][0] = 1": "the fields of Particle are assigned by name",
    "x[0].mas = 1": "Particle has no field 'mas' to assign; it has pos, vel, mass, tag",
    "x[0].tag = t[0]": "takes i32, and got f32",
    "x[0].pos.w = 1": "a Vector[f32, 3] has no lane w",
    "x[0].mass.x = 1": "f32 has no field 'x' to assign",
    "x.view(Ball)[0].diameter = 1": "To set a property, change a copy of the item",
    "x.view(complex64)[0] = complex(f64(1), 0)": "takes complex64",
    "UP.cross(Vector[f32, 4](0))": "cross() takes vectors of 3 lanes",
    "local_array(Bin, 2)": "a local array cannot be Atomic",
    "local_array(Vector[f32, 65], 2)": "at most 64 lanes",
    "const_array(Ball, [Ball(t[0])])": "takes compile-time values, and this Ball is not",
    "const_array(Ball, [[Ball(1)], []])": "differ in length",
    "bitcast(UP, f64)": "Vector[f32, 3] has 96 bits and f64 has 64",
    "bitcast(x[0], Cell)": "Particle has 256 bits and Cell has 128",
    "bitcast(Vector[u32, 4](0), Bin)": "an Atomic is a place in an array",
}
KERNEL = """
@cube
def kernel(x: Array[Particle], t: Tensor[f32], raw: Array[u8]):
    tile = cmma.Matrix(f16, cmma.MatrixIdent.A, 16, 16, 16, cmma.MatrixLayout.RowMajor)
    {}
"""
# For the statements above, which linters do not read.
NAMES = (Bin, Vector, bitcast, cmma, const_array, f16, f64, local_array)


@pytest.mark.parametrize("statement", MISTAKES)
def test_a_mistake_is_named(statement, tmp_path):
    path = tmp_path / "kernel.py"
    path.write_text(KERNEL.format(statement))
    names = dict(globals())
    exec(compile(path.read_text(), path, "exec"), names)
    with pytest.raises(CompileError, match=re.escape(MISTAKES[statement])):
        names["kernel"].emit("cuda", 32)


def test_rust_has_no_atomic_beside_narrower_fields():
    @cube
    def kernel(x: Array[u32]):
        x.view(u8)[0] = 1
        x.view(Atomic[u32])[1].fetch_add(1)

    with pytest.raises(CompileError, match=r"the rust dialect has no Atomic\[u32\] in an array"):
        kernel.emit("rust", 32)


def test_a_launch_refuses_a_view_across_gaps():
    @cube
    def kernel(t: Tensor[f32]):
        t.view(u16)[0, 1] = 0

    t = np.ones((2, 4), np.float32)
    with pytest.raises(ValueError, match="contiguous last axis"):
        kernel.launch(1, 1, t[:, ::2])
    assert t.all()


@cube
def on_fields(case: i32, x: Array[Mixed], words: Array[u32], t: Tensor[i32]):
    i, shared = UNIT_POS, shared_array(Cell, 4)
    x[i].flags.alive = True  # 1
    if i < 3:
        x[0].color[i] += 1
    shared[i].heat = 1
    shared.view(Atomic[u32])[4 * i + 1].load()
    words.view(u8)[i] = 1  # before 3
    weight = x[i ^ 1].weight
    if case == 1:
        weight += f32(x[i ^ 1].flags.alive)  # before 1
    if case == 2:
        x[1].color.z = 1  # 2, before 2
    if case == 3 and i == 2:
        weight += f32(words[0])  # 3
    sync_cube()
    weight += shared[i ^ 1].heat
    if case == 4:
        weight += f32(shared[i].wall)  # 4
    if case == 5:
        t[0:2, 1:][i, 0] = 1  # 5
    x[i].weight = weight


RACE = "in a race: unit 0 {} it, with no barrier in between".format
FAULTS = {
    1: (1, f"writes 'x' at 1 (field flags.alive) {RACE('read')}"),
    2: (1, f"writes 'x' at 1 (field color, lane 2) {RACE('wrote')}"),
    3: (2, f"reads 'words' at 0 {RACE('wrote')}"),
    4: (0, "reads the shared array 'shared' at 0 (field wall), which is still unwritten"),
    5: (2, "writes 't' out of range: the index is 2, and the length 2"),
}


def arguments(case):
    return 1, 4, case, filled(Mixed, 4), np.zeros(1, np.uint32), np.zeros((4, 4), np.int32)


def test_units_may_each_have_a_field_a_lane_or_a_byte():
    with cubecl.sanitize():
        on_fields.launch(*arguments(0))


@pytest.mark.parametrize("case", FAULTS)
def test_the_sanitizer_names_the_field(case):
    unit, deed = FAULTS[case]
    assert_found(report(on_fields, *arguments(case)), case, f"unit {unit} of cube (0, 0, 0) {deed}")
