"""Correct kernels, as users write them. Both checkers must pass this, and it must run."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeVar

import numpy as np

import cubecl
from cubecl import (
    ABSOLUTE_POS,
    CUBE_DIM,
    UNIT_POS,
    Array,
    Atomic,
    Comptime,
    Tensor,
    Vector,
    bitcast,
    complex64,
    cube,
    f32,
    i32,
    local_array,
    shared_array,
    sync_cube,
    u32,
    unroll,
)
from cubecl.abi import Packer
from cubecl.math import rsqrt, sqrt
from cubecl.types import ScalarType, VectorType

Vec3 = Vector[f32, Literal[3]]
Real = TypeVar("Real", bound=float)
Integer = TypeVar("Integer", bound=int)
Width = TypeVar("Width")
if TYPE_CHECKING:
    T = f32
else:
    T = TypeVar("T")


@cube
def twice(v: f32) -> f32:
    return 2 * v


@cube
def applied(function: Callable[[f32], f32], v: f32) -> tuple[f32, i32]:
    return function(v), 1


@cube
def scalars(x: Array[f32], bias: Array[f32] | None, out: Array[f32], n: Comptime[int] = 2) -> None:
    acc = 0.0
    for i in unroll(range(n + 1)):
        acc += x[i]
        x[i] = 0
    if bias is not None:
        acc += bias[0]
    largest = max(-math.inf, twice(1.0), applied(twice, acc)[0], applied(sqrt, acc)[0])
    out[0], out[1] = largest, bitcast(bitcast(acc, u32) ^ 1 << 31, f32)


x, out = np.ones(3, np.float32), np.zeros(2, np.float32)
scalars.launch(1, 1, x, np.ones(1, np.float32), out)
assert out.tolist() == [8, -4]
scalars.specialize(n=1).launch_over(1, x, None, out=out, cube_dim=1)
assert out.tolist() == [2, 0]


@cube
def corner(tile: Tensor[f32]) -> f32:
    return tile[0, 0]


@cube
def tiles(t: Tensor[f32], counts: Array[Atomic[u32]]) -> None:
    tile, row = shared_array(f32, (CUBE_DIM, 2)), local_array(f32, 2)
    for j, value in enumerate(t[UNIT_POS, :]):
        tile[UNIT_POS][j] = row[j] = value
    sync_cube()
    t[UNIT_POS, ...][0] = corner(tile) + row[1]
    counts[0] += 1
    counts[1] = 7


t, counts = np.array([[1, 2], [3, 4]], np.float32), np.zeros(2, np.uint32)
tiles.launch(1, 2, t, counts)
assert (t[:, 0].tolist(), counts.tolist()) == ([3, 5], [2, 7])


@cube
def bounded(a: Real, x: Array[Real], n: Array[Integer]) -> None:
    x[0] += a * rsqrt(x[0])
    x[1] = 0
    n[0] = n[0] >> 1


@cube
def with_casts(x: Array[T]) -> None:
    scratch = shared_array(T, 1)
    scratch[0] = T(f32(x[0]) / 2)
    x[0] = scratch[0] + T(1)


halves, n = np.full(2, 4, np.float16), np.array([6], np.int64)
bounded.launch(1, 1, 2.0, np.full(2, 4.0), n)
with_casts.launch(1, 1, halves)
assert (n[0], halves[0]) == (3, 3)


class Hit(NamedTuple):
    distance: f32
    sphere: i32


@dataclass
class Particle:
    position: Vec3
    mass: f32

    def distance(self, to: Vec3) -> f32:
        offset = self.position - to
        return sqrt(offset.dot(offset))


@cube
def nearest(particles: Array[Particle], z: Array[complex64]) -> None:
    hit = Hit(1e30, -1)
    for i in range(len(particles)):
        distance = particles[i].distance(2 * Vec3(1, 0, 0))
        if distance < hit.distance:
            hit = Hit(distance, i32(i))
    particles[hit.sphere].mass = hit.distance
    particles[0].position.y += 1
    z[0] = 1j * complex(hit.distance, 1).conjugate()


particles, z = np.zeros(1, cubecl.dtype_of(Particle)), np.zeros(1, np.complex64)
nearest.launch(1, 1, particles, z)
assert (particles["mass"][0], z[0]) == (2, 1 + 2j)


class Scene(NamedTuple):
    origin: Vec3
    layers: tuple[Array[f32], ...]
    layer: Comptime[int]


@cube
def paint(scene: Scene, image: Array[Vector[f32, Width]]) -> None:
    image[0] = Vector[f32, Width](scene.origin.z + scene.layers[scene.layer][0])


layer: Any = np.ones(1, np.float32)
image = np.zeros(2, np.float32)
paint.specialize(Width=2).launch(1, 1, Scene(Vec3(1, 2, 3), (layer,), 0), image)
assert image.tolist() == [4, 4]


class Scaler:
    def __init__(self, factor: float) -> None:
        self.factor = factor

    @cube
    def scaled(self, v: f32) -> f32:
        return self.factor * v

    @cube
    def kernel(self, x: Array[f32]) -> None:
        x[ABSOLUTE_POS] = self.scaled(x[ABSOLUTE_POS])


Scaler(3).kernel.launch(1, 1, out)
assert out[0] == 6 and twice(4) == 8

assert len(Packer([f32, Array[f32], Tensor[Vector[u32, Literal[2]]]]).info.scalars) == 1
assert VectorType(f32, 4).size == 4 * cubecl.types.f32.size
assert isinstance(f32, ScalarType)
