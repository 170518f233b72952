"""Both checkers must report each line that ends in `# wrong`, and no other. Nothing here is run."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from cubecl import (
    ABSOLUTE_POS,
    Array,
    Atomic,
    Barrier,
    Comptime,
    Tensor,
    Vector,
    cmma,
    cube,
    f32,
    i32,
    plane_shuffle,
    plane_sum,
    shared_array,
    sync_cube,
    u32,
)
from cubecl.abi import Packer
from cubecl.math import atan2, count_ones, sqrt

Vec3 = Vector[f32, Literal[3]]


class Hit(NamedTuple):
    distance: f32
    sphere: i32


@dataclass
class Particle:
    mass: f32


@cube
def scaled(v: f32, by: f32) -> f32:
    return v * by


@cube
def total(x: Array[f32]) -> f32:
    return x  # wrong


class Model:
    @cube
    def scale(self, v: f32) -> f32:
        return 2 * v


@cube
def calls(x: Array[f32], n: Array[i32], model: Comptime[Model], matrix: cmma.Matrix) -> None:
    scaled(x[0])  # wrong
    scaled(x[0], bye=2)  # wrong
    scaled(x, 2)  # wrong
    total(n)  # wrong
    model.scale()  # wrong
    sqrt(x)  # wrong
    atan2(x[0])  # wrong
    count_ones(x[0])  # wrong
    plane_sum(x)  # wrong
    plane_shuffle(x[0], 0.5)  # wrong
    sync_cube(1)  # wrong
    Barrier.local().arive()  # wrong
    cmma.load(matrix, x[0], 16)  # wrong


@cube
def arrays(x: Array[f32], n: Array[i32], t: Tensor[f32], bias: Array[f32] | None) -> None:
    i = ABSOLUTE_POS
    print(t.shpe)  # wrong
    print(x.shpe)  # wrong
    print(i.x)  # wrong
    print(x[i / 2])  # wrong
    print(x[x[i]])  # wrong
    print(x[sqrt(i)])  # wrong
    print(x[0.5:])  # wrong
    print(x[i, 0])  # wrong
    print(t[i, 0.5])  # wrong
    print(t[i, :] + 1)  # wrong
    print(t.shape(0))  # wrong
    print(bias[i])  # wrong
    print(x[i] >> 1)  # wrong
    x[0.5] = 1  # wrong
    x[i] = x  # wrong
    n[i] = x[i]  # wrong
    n[i] += 0.5  # wrong
    t[i][0] = 1  # wrong
    shared_array(f32, 0.5)  # wrong
    shared_array(16, f32)  # wrong
    shared_array(i32, (4, 4))[i, i] = 0.5  # wrong


@cube
def vectors(x: Array[Vec3], wide: Vector[f32, Literal[4]], out: Array[f32]) -> None:
    print(x[0] + wide)  # wrong
    print(x[0].dot(wide))  # wrong
    print(x[0][0.5])  # wrong
    print(x[0].r)  # wrong
    print(x[0] << 1)  # wrong
    x[0].y = wide  # wrong
    x[0] = wide  # wrong
    out[0] = x[0]  # wrong


@cube
def atomics(counts: Array[Atomic[u32]], sums: Array[Atomic[f32]], plain: Array[u32]) -> None:
    plain[0].fetch_add(1)  # wrong
    counts[0].fetch_add(0.5)  # wrong
    sums[0].fetch_or(1)  # wrong
    plain[0] = counts[0]  # wrong


@cube
def structs(hits: Array[Hit], particles: Array[Particle]) -> None:
    print(hits[0].distnce)  # wrong
    particles[0].mas = 1  # wrong
    hits[0].distance = 1  # wrong
    hits[0] = Hit(1e30)  # wrong
    hits[0] = Hit(1e30, 0.5)  # wrong
    hits[0] = particles[0]  # wrong


structs.lanch(1, 1)  # wrong
structs.launch(0.5, 1)  # wrong
Packer(["f32"])  # wrong
