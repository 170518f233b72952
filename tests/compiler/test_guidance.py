"""What would go wrong unnoticed is refused or asserted, and the message says what to write."""

from __future__ import annotations

from dataclasses import astuple, dataclass, make_dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import pytest

from cubecl import (
    UNIT_POS,
    Array,
    CompileError,
    Comptime,
    Tensor,
    Vector,
    const_array,
    cube,
    dtype_of,
    f32,
    i32,
    u8,
    u32,
)

BLOCKS = np.ones((2, 2, 2), np.float32)
LONG = np.ones((2, 65), np.float32)
RECORDS = np.zeros(2, [("x", "f4")])
TILE = 6


class Foreign:
    def __dlpack__(self): ...


class Layer:
    SHARED = np.ones(2, np.float32)

    def __init__(self):
        self.w, self.fixed = np.ones((2, 2), np.float32), np.ones(2, np.float32)
        self.stack, self.foreign = [np.ones(2), np.ones(2)], Foreign()
        self.fixed.flags.writeable = False

    def plain(self, v):
        return v


@dataclass
class Point:
    x: int


layer = Layer()


@cube
def apply(x: Tensor[u8], out: Array[f32], body: Comptime[object]):
    out[0] = body(x, UNIT_POS)


@cube
def aliased(x, i):
    row = layer.w.T[0]
    return row[i]


@cube
def chosen_block(x, i):
    return (2 * (BLOCKS[i] if i else BLOCKS[1 - i]))[0][0]


@cube
def shrinking(x, i):
    v = x[0, ...]
    for _ in range(i):
        v = v[1:, ...]


@cube
def untiled(x, i):
    if i:
        assert TILE % 4 == 0, "no tiles"


@cube
def never(x, i):
    assert False, "always"  # noqa: B011


@cube
def too_few(x, i):
    p, q = const_array(f32, [1, 2, 3])
    return p + q


@cube
def generator(x, i):
    yield i


@cube
def misread(x, i, case):
    match case:
        case "attribute":
            return layer.w[0, i]
        case "list":
            return layer.stack[i][0]
        case "foreign":
            return layer.foreign[i]
        case "block":
            return (BLOCKS[i] + BLOCKS[i])[0][0]
        case "long":
            return (LONG[i] * 2)[0]
        case "bounds":
            return LONG[i, i:][0]
        case "records":
            return RECORDS[i].x
        case "item":
            return [v for v in x[i]]  # noqa: C416
        case "method":
            return layer.plain(i)
        case "astuple":
            return astuple(Point(i))
        case "truth":
            return 1 if x else 0


REFUSED = [
    (partial(misread, case="attribute"), r"items of layer\.w .* const_array"),
    (partial(misread, case="list"), r"items of layer\.stack"),
    (aliased, r"items of layer\.w"),
    (partial(misread, case="foreign"), "pass it to the launch"),
    (partial(misread, case="block"), "only if it is one row"),
    (partial(misread, case="long"), "at most 64 real numbers"),
    (chosen_block, "only if it is one row"),
    (partial(misread, case="bounds"), "cannot be sliced at run time"),
    (partial(misread, case="records"), "a structured array is no table"),
    (partial(misread, case="item"), r"t\[i, :\] is a row"),
    (partial(misread, case="truth"), "`x is not None`"),
    (partial(misread, case="method"), "plain.*: mark it with @cube"),
    (partial(misread, case="astuple"), "name the fields"),
    (shrinking, "v is a part of 'x' with other axes"),
    (untiled, "assertion failed: no tiles"),
    (never, "assertion failed: always"),
    (too_few, "cannot unpack 3 values into 2 names"),
    (generator, "do not support yield"),
]


@pytest.mark.parametrize(("body", "message"), REFUSED)
def test_refused(body, message):
    with pytest.raises(CompileError, match=message):
        apply.specialize(body=body).emit("cuda", 2)


def test_an_attribute_that_is_said_to_be_constant_is_a_table():
    @cube
    def kernel(out: Array[f32]):
        i = UNIT_POS
        out[i] = layer.fixed[i] + layer.SHARED[i] + const_array(f32, layer.w)[i, i] + layer.w[0, 1]
        out[i] *= Point(LONG).x[i, 0]

    out = np.zeros(2, np.float32)
    kernel.launch(1, 2, out)
    assert out.tolist() == [4, 4]


def test_what_only_a_launch_can_tell_is_asserted():
    @cube
    def fail():
        assert False, "in a helper"  # noqa: B011

    @cube
    def gain(mode):
        match mode:
            case 0 | 2:
                return 10
            case _:
                assert False, f"no mode {mode}"  # noqa: B011

    @cube
    def kernel(x: Tensor[u8], y: Tensor[i32], mode: i32):
        if mode < 0:
            fail()
        p, q = y[0, :]
        y[0, 0] = p + q + gain(mode) * i32(x.view(u32).stride(0))

    x, y = np.zeros((2, 8), np.uint8), np.array([[1, 2]], np.int32)
    kernel.launch(1, 1, x, y, 0)
    assert y[0, 0] == 23
    for arguments, message in [
        ((x, y, -1), "in a helper"),
        ((x, y, 1), "no mode 1"),
        ((np.zeros((2, 7), np.uint8), y, 0), "no whole number of u32"),
        ((x, np.zeros((1, 3), np.int32), 0), "cannot unpack a view of 'y' into 2 names"),
    ]:
        with pytest.raises(AssertionError, match=message):
            kernel.launch(1, 1, *arguments)


def test_the_fields_of_a_local_struct_name_other_locals():
    def factory(lanes):
        Colour = Vector[f32, lanes]

        class Material(NamedTuple):
            colour: Colour

        @dataclass
        class Sphere:
            material: Material

        @cube
        def kernel(spheres: Array[Sphere], out: Array[f32]):
            out[0] = spheres[0].material.colour[lanes - 1]

        return kernel, Sphere

    for lanes, (kernel, sphere) in enumerate([factory(2), factory(3)], 2):
        assert dtype_of(sphere).itemsize == 4 * lanes
        kernel.emit("cuda", 1)


def test_a_local_that_is_gone_gets_advice():
    def factory():
        Real = f32

        class Point(NamedTuple):
            x: Real

        return Point

    with pytest.raises(TypeError, match="a local of a function that has returned"):
        dtype_of(factory())


def test_a_tuple_is_no_field_of_an_item():
    with pytest.raises(TypeError, match=r"Pair\.both, which is a plain tuple: make it a Vector"):
        dtype_of(make_dataclass("Pair", [("both", tuple[f32, f32])]))
