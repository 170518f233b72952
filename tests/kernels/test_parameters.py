"""Struct, tuple, optional, vector and complex parameters."""

from dataclasses import dataclass
from typing import Literal, NamedTuple, Optional, TypeVar

import numpy as np
import pytest

from cubecl import (
    ABSOLUTE_POS,
    Array,
    Comptime,
    Tensor,
    Vector,
    complex64,
    cube,
    f32,
    i32,
    u8,
)
from tests.support.suite import assert_same, register

T, N = TypeVar("T"), TypeVar("N")


class Camera(NamedTuple):
    origin: Vector[f32, Literal[3]]
    zoom: np.float32


@dataclass
class Scene:
    count: u8
    camera: Camera
    out: Tensor[f32]
    phase: complex64
    shifts: tuple[i32, f32]
    steps: Comptime[int] = 2

    def zoomed(self, v):
        return v * self.camera.zoom


@register(2)
@cube
def describe(before: f32, scene: Scene, after: Array[f32]):
    i, (first, second) = ABSOLUTE_POS, scene.shifts
    origin = scene.zoomed(scene.camera.origin)
    values = [*origin, f32(scene.count), scene.phase.real, scene.phase.imag, f32(first), second]
    for column, value in enumerate([*values, scene.steps]):
        scene.out[i, column] = value + before * after[i]


@pytest.mark.parametrize("origin", [(1, 2.0, 3), [1, 2, 3], np.arange(1.0, 4.0)], ids=type)
def test_every_field_of_a_struct_arrives(launch, origin):
    out = np.zeros((9, 2), np.float32).T
    scene = Scene(7, Camera(origin, 0.5), out, 4 - 5j, (-6, 0.25))
    launch(describe, 1, 2, 100, scene, np.array([0, 1], np.float32))
    expected = np.array([0.5, 1, 1.5, 7, 4, -5, -6, 0.25, 2])
    assert_same(out, [expected, expected + 100])


class Scale(NamedTuple):
    factor: f32
    offset: f32 | None = None


@register(4, terms=[2])
@cube
def combine(
    out: Array[f32],
    terms: tuple[Array[f32], ...],
    bias: Array[f32] | None = None,
    scale: Optional[Scale] = None,  # noqa: UP045
):
    i = ABSOLUTE_POS
    total = 0.0 if bias is None else bias[i]
    for term in terms:
        total += term[i]
    if scale is not None:
        total *= scale.factor
        if scale.offset is not None:
            total += scale.offset
    out[i] = total


def test_each_form_is_a_variant(launch):
    out, x = np.zeros(4, np.float32), np.arange(4, dtype=np.float32)
    forms = [
        ([()], 0),
        ([(x, 2 * x), x + 1, Scale(2, 10)], 8 * x + 12),
        ([[x, out], None, Scale(-1)], -9 * x - 12),
    ]
    for arguments, expected in forms * 2:
        launch(combine, 1, 4, out, *arguments)
        assert_same(out, expected)


@cube
def shifted(v: Vector[T, N], by: Vector[T, N]) -> Vector[T, N]:
    return v + by * Vector[T, N](N)


@register(2, T=[i32], N=[3])
@cube
def shift(points: Array[Vector[T, N]], by: Vector[T, N]):
    points[ABSOLUTE_POS] = shifted(points[ABSOLUTE_POS], by)


def test_a_width_may_be_a_type_variable(launch):
    points = np.arange(6, dtype=np.int32).reshape(2, 3)
    launch(shift.specialize(N=Literal[3]), 1, 2, points, (1, 2, 3))
    assert points.tolist() == [[3, 7, 11], [6, 10, 14]]


@cube
def product(a: T, b: T) -> T:
    return a * b


@register(2, T=[complex64])
@cube
def rotate(z: Tensor[T], by: T):
    z[ABSOLUTE_POS] = product(z[ABSOLUTE_POS], by) + T(1)


def test_a_type_variable_may_be_complex(launch):
    z = np.array([1 + 2j, 9, 3 - 4j], np.complex64)
    launch(rotate.specialize(T=np.complex64), 1, 2, z[::2], 1j)
    assert z.tolist() == [-1 + 1j, 9, 5 + 3j]
