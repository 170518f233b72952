"""The text of `emit("rust")`, and what it refuses. tests/upstream compiles and runs it."""

import inspect
import re
from typing import TypeVar

import pytest

import cubecl as cc
from cubecl import (
    ABSOLUTE_POS,
    UNIT_POS,
    AddressType,
    Array,
    Atomic,
    CompileError,
    Vector,
    cube,
    f32,
    i32,
    u32,
)
from cubecl.abi import Packer
from cubecl.cpp import Body
from tests.rust import control_kernels, memory_kernels
from tests.support import examples

T = TypeVar("T")


def body(kernel, cube_dim=64, **options):
    """The statements of the kernel, unindented."""
    text = str(kernel.emit("rust", cube_dim, **options)).partition("pub fn ")[2]
    return inspect.cleandoc("\n" + text.partition(" {\n")[2].removesuffix("}\n"))


def helpers(kernel, cube_dim=64):
    return re.findall(r"^fn (\w+)", str(kernel.emit("rust", cube_dim)), re.MULTILINE)


def lines(text):
    return inspect.cleandoc(text)


def test_a_whole_module():
    saxpy, _ = examples.kernel_and_dim("saxpy")
    assert str(saxpy.emit("rust", 256)).rstrip() == lines("""
        use cubecl::prelude::*;

        /// Launch it with `CubeDim::new_3d(256, 1, 1)`.
        #[cube(launch)]
        pub fn saxpy(a: f32, x: &[f32], y: &mut [f32]) {
            let i = ABSOLUTE_POS;
            if i < y.len() {
                let x_item = if i < x.len() { x[i] } else { 0.0f32 };
                y[i] += a * x_item;
            }
        }
    """)


def test_options_reach_the_attribute():
    saxpy, _ = examples.kernel_and_dim("saxpy")
    text = str(saxpy.emit("rust", 256, checked=False, address_type=AddressType.U64))
    assert '#[cube(launch, launch_unchecked, address_type = "u64")]' in text
    assert "y[i] += a * x[i];" in text


def test_parameters_keep_their_order_and_types():
    source = memory_kernels.parameters.emit("rust", 1)
    assert re.findall(r"^    (\w+: .*),$", str(source), re.MULTILINE) == [
        *("count: usize", "shift: isize", "byte: u8", "half: f16", "precise: f32"),
        "x: &mut Tensor<tf32>",
        "single: &mut [Vector<flex32, Const<1>>]",
        *("flags: &mut [u8]", "out: &mut [f64]"),
    ]
    assert source.info == Packer(memory_kernels.parameters, "0.11").info


@cube
def formula(x: Array[f32], a: f32, b: f32, n: u32):
    x[0] = (a + b) * (a - (b - 1)) / -a + b * a
    x[1] = f32((n + 1) << 2 | n & 3)
    x[2] = f32(cc.u8(n))


def test_only_the_parentheses_that_are_needed():
    assert body(formula, checked=False) == lines("""
        x[0] = (a + b) * (a - (b - 1.0)) / -a + b * a;
        x[1] = (((n + 1) << 2) | (n & 3)) as f32;
        x[2] = (n as u8) as f32;
    """)


@cube
def loops(x: Array[f32], n: i32):
    total = 0.0
    for i in range(len(x)):
        for _ in range(4):
            total += x[i]
    for k in range(n, 0, -1):
        if k == 3:
            continue
        total *= 2
    while total > 1:
        total /= 2
    for j in range(UNIT_POS, len(x), 64):
        x[j] = total


def test_loops_are_plain():
    assert body(loops) == lines("""
        let mut total = 0.0f32;
        for i in 0..x.len() {
            for _ in 0..4i32 {
                total += x[i];
            }
        }
        let mut k = n;
        while k > 0 {
            if k != 3 {
                total *= 2.0;
            }
            k -= 1;
        }
        while total > 1.0 {
            total /= 2.0;
        }
        for j in range_stepped(UNIT_POS as usize, x.len(), 64usize) {
            x[j] = total;
        }
    """)


@cube
def scale(x: Array[Vector[f32, 4]], y: Array[Vector[f32, 4]], a: f32):
    y[ABSOLUTE_POS] = x[ABSOLUTE_POS] * a + y[0]


def test_vectors_stay_whole():
    assert body(scale, checked=False) == (
        "y[ABSOLUTE_POS] = x[ABSOLUTE_POS] * Vector::<f32, Const<4>>::new(a) + y[0];"
    )


@cube
def ends(x: Array[Vector[i32, 4]], y: Array[i32]):
    v = x[0]
    y[0], y[1] = v[3] * v[3], v[0] * v[0]


def test_lanes_that_are_apart_have_their_numbers():
    assert "let v_3 = x_item.extract(3usize);" in body(ends, checked=False)


@cube
def lane_before(x: Array[u32]):
    x[0] = u32(cc.UNIT_POS_PLANE) - 1


def test_an_overflow_that_only_rustc_sees_is_allowed():
    assert "#[allow(arithmetic_overflow)]" in str(lane_before.emit("rust", (16, 3)))
    assert "#[allow" not in str(lane_before.emit("rust", 48))


@cube
def divide(x: Array[i32], a: i32, b: i32, is_guarded: cc.Comptime[bool]):
    if not is_guarded or (a >= 0 and 1 < b < 32):
        x[0] = a // b + a % b + (a << b)


def test_a_helper_is_used_only_where_the_results_could_differ():
    expected = ["floor_div_i32", "floor_mod_i32", "shift_left_i32"]
    assert helpers(divide.specialize(is_guarded=False)) == expected
    assert helpers(divide.specialize(is_guarded=True)) == []


def test_absolute_pos_is_upstream_s_only_in_a_flat_cube():
    assert (helpers(scale, 64), helpers(scale, (8, 8))) == ([], ["row_major_pos"])


@cube
def sum_in_plane(x: Array[f32], n: i32, is_divergent: cc.Comptime[bool]):
    if (UNIT_POS if is_divergent else cc.CUBE_POS) < n:
        x[0] = cc.plane_sum(x[1])


@pytest.mark.parametrize(
    ("is_divergent", "cube_dim", "is_whole"),
    [(False, 128, True), (False, 16, True), (False, 96, False), (True, 128, False)],
)
def test_upstream_s_plane_sum_is_used_in_whole_planes(is_divergent, cube_dim, is_whole):
    text = body(sum_in_plane.specialize(is_divergent=is_divergent), cube_dim)
    assert ("plane_sum(" in text, "partial_sum_f32(" in text) == (is_whole, not is_whole)


def test_checks_that_the_kernel_has_made_are_dropped():
    stencil, cube_dim = examples.kernel_and_dim("stencil")
    assert "else" not in body(stencil, cube_dim)


def test_awkward_names():
    source = control_kernels.vector.emit("rust", 2)
    assert source.name == "vector_kernel"
    assert str(source).isascii()
    assert re.findall(r"^    (\w+): .*,$", str(source), re.MULTILINE) == [
        *("type_", "scope_", "launcher_", "grose", "grosse", "_value_", "comp_arg_0_", "self_")
    ]


def test_copies_are_synchronous_and_say_so():
    kernel, cube_dim = examples.kernel_and_dim("pipelined_copy")
    (note,) = kernel.emit("rust", cube_dim).notes
    assert re.search(r"pipelined_copy.py:\d+: the copy is not asynchronous", note)


@cube
def takes(x: Array[f32], flag: T):
    x[0] = f32(flag)


@cube
def least(x: Array[Atomic[f32]]):
    x[0].fetch_min(1.0)


@cube
def look_up(x: Array[i32]):
    table = cc.const_array(i32, list(range(5000)))
    x[0] = table[x[1]]


@cube
def leave_in_turns(x: Array[i32]):
    while x[0] < 9:
        if UNIT_POS == x[1]:
            return
        cc.sync_cube()


@cube
def wait_for_some(x: Array[i32], n: i32):
    if UNIT_POS >= n:
        return
    if x[0] > 0:
        cc.sync_cube()
    x[0] = 0


@pytest.mark.parametrize(
    ("kernel", "feature", "line"),
    [
        (takes.specialize(T=cc.bool_), "scalar parameters of bool", "flag: T"),
        (takes.specialize(T=cc.tf32), "scalar parameters of tf32", "flag: T"),
        (least, r"fetch_min\(\) of an Atomic\[f32\]", "fetch_min(1.0)"),
        (look_up, "const_array of over 4,096 numbers", "table[x[1]]"),
        (leave_in_turns, "barrier that some units miss", "while x[0] < 9"),
        (wait_for_some, "barrier that some units miss", "cc.sync_cube()"),
    ],
)
def test_what_upstream_lacks_is_named_at_its_line(kernel, feature, line):
    with pytest.raises(CompileError, match=f"the rust dialect has no {feature}") as raised:
        kernel.emit("rust", 64)
    assert line in str(raised.value).partition(__file__)[2]


def test_only_format_0_11():
    assert str(loops.emit("rust", 64, abi="0.11.4")) == str(loops.emit("rust", 64))
    with pytest.raises(ValueError, match=r"0\.11"):
        loops.emit("rust", 64, abi="0.10")


def test_a_body_is_not_rust():
    with pytest.raises(ValueError, match="a Body holds C"):
        Body(["int a;"]).emit("rust")
