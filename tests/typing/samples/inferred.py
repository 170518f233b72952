"""The types that both checkers must infer. `assert_type` fails for `Any`. Nothing here is run."""

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeVar, assert_type

import cubecl
from cubecl import (
    ABSOLUTE_POS,
    CUBE_DIM_X,
    PLANE_DIM,
    Array,
    Atomic,
    Comptime,
    Tensor,
    Vector,
    bitcast,
    bool_,
    complex64,
    const_array,
    cube,
    f16,
    f32,
    i32,
    local_array,
    plane_any,
    plane_ballot,
    plane_elect,
    plane_shuffle_xor,
    plane_sum,
    shared_array,
    u32,
    unroll,
)
from cubecl.math import clamp, count_ones, fma, frexp, hypot, isnan, mul_hi, rsqrt, select
from cubecl.random import Philox

Three = Literal[3]
Vec3 = Vector[f32, Three]
T = TypeVar("T", bound=float)


class Hit(NamedTuple):
    distance: f32
    sphere: i32


@dataclass
class Particle:
    position: Vec3
    mass: f32


@cube
def scalars(a: f16, n: u32, flag: bool_, z: complex64, tile: Comptime[int]) -> None:
    assert_type(a, float)
    assert_type(n, int)
    assert_type(flag, bool)
    assert_type(z.conjugate(), complex)
    assert_type(tile, int)
    assert_type(ABSOLUTE_POS, int)
    assert_type(CUBE_DIM_X // PLANE_DIM, int)
    assert_type(f32(n), float)
    assert_type(i32(a), int)
    assert_type(bitcast(a, u32), int)
    for k in unroll(range(tile)):
        assert_type(k, int)


@cube
def arrays(x: Array[f32], bias: Array[i32] | None, i: i32) -> None:
    assert_type(x[i], float)
    assert_type(x[i : i + 4], Array[float])
    assert_type(x.view(Vec3), Array[Vec3])
    assert_type(len(x), int)
    for item in x:
        assert_type(item, float)
    if bias is not None:
        assert_type(bias[i], int)


@cube
def tensors(t: Tensor[f32], i: i32) -> None:
    assert_type(t[i], float)
    assert_type(t[i, 0], float)
    assert_type(t[()], float)
    assert_type(t[i, :], Tensor[float])
    assert_type(t[i, ...], Tensor[float])
    assert_type(t[i : i + 16, 0:16][0, 0], float)
    assert_type(t.view(u32), Tensor[int])
    assert_type(t.buffer, Array[float])
    rows, columns = t.shape
    assert_type(rows * columns, int)
    assert_type(t.shape[0] + t.stride(0) + t.ndim + t.size, int)


@cube
def declared_arrays(i: i32) -> None:
    assert_type(shared_array(f32, 8), Array[float])
    assert_type(shared_array(Atomic[u32], 8), Array[Atomic[int]])
    assert_type(local_array(Vec3, 8)[i], Vec3)
    assert_type(local_array(Hit, 8)[i], Hit)
    assert_type(const_array(i32, [1, 2])[i], int)
    assert_type(const_array(i32, [[1, 2], [3, 4]])[i, i], int)
    tile = shared_array(f32, (8, 8))
    assert_type(tile[i, i], float)
    assert_type(tile[i], Array[float])
    assert_type(tile.buffer, Array[float])
    stages = shared_array(f32, (2, 8, 4))
    assert_type(stages[i, i, i], float)
    assert_type(stages[i, i], Array[float])
    assert_type(stages[i][i][i], float)


@cube
def vectors(x: Array[Vec3], n: Vector[i32, Three]) -> None:
    v = x[0]
    assert_type(v, Vector[float, Literal[3]])
    assert_type(Vec3(1, 2.0, v[0]), Vec3)
    assert_type(Vector[i32, Three](v), Vector[int, Three])
    assert_type(1 - 2.0 * -v / v**2, Vec3)
    assert_type((n + 1) << 2 & n, Vector[int, Three])
    assert_type(n * 0.5, Vec3)
    assert_type(n * v, Vec3)
    assert_type(v < 0, Vector[bool, Three])
    assert_type(v == v, Vector[bool, Three])
    assert_type(max(abs(v), v), Vec3)
    assert_type(v[0], float)
    assert_type(n.x, int)
    assert_type(v.cross(v), Vec3)
    assert_type(n.dot(n), int)
    first, _, _ = v
    assert_type(first, float)


@cube
def atomics(counts: Array[Atomic[u32]], sums: Tensor[Atomic[f32]]) -> None:
    assert_type(counts[0].load(), int)
    assert_type(counts[0].compare_exchange(0, 1), int)
    assert_type(counts[0].fetch_or(1), int)
    assert_type(sums[0, 0].fetch_add(1), float)


@cube
def mathematics(a: f32, n: i32, v: Vec3, m: Vector[i32, Three]) -> None:
    assert_type(rsqrt(a), float)
    assert_type(rsqrt(n), float)
    assert_type(rsqrt(v), Vec3)
    assert_type(hypot(1, v), Vec3)
    assert_type(fma(a, 2, v), Vec3)
    assert_type(isnan(a), bool)
    assert_type(isnan(v), Vector[bool, Three])
    assert_type(hypot(a, n), float)
    assert_type(frexp(a), tuple[float, int])
    assert_type(clamp(n, 0, 9), int)
    assert_type(clamp(a, 0, 1), float)
    assert_type(clamp(v, 0, v), Vec3)
    assert_type(select(a > 0, n, 1), int)
    assert_type(select(v > 0, v, 0), Vec3)
    assert_type(select(v > 0, a, 0.0), Vec3)
    assert_type(select(a > 0, 0, v), Vec3)
    assert_type(count_ones(n), int)
    assert_type(mul_hi(n, 3), int)
    assert_type(mul_hi(3, m), Vector[int, Three])
    assert_type(rsqrt(m), Vec3)
    assert_type(Philox(1, n).uniform(), float)
    assert_type(Philox(1, n).normal(f16), float)
    assert_type(Philox(1, n).below(6), int)
    assert_type(math.exp(a), float)
    assert_type(cubecl.math.exp(a), float)


@cube
def planes(a: f32, n: i32, v: Vec3) -> None:
    assert_type(plane_sum(a), float)
    assert_type(plane_sum(v), Vec3)
    assert_type(plane_shuffle_xor(n, 1), int)
    assert_type(plane_shuffle_xor(Hit(a, n), 1), Hit)
    assert_type(plane_any(a > 0), bool)
    assert_type(plane_elect(), bool)
    assert_type(plane_ballot(a > 0), Vector[int, Literal[4]])


@cube
def nearer(a: Hit, b: Hit) -> Hit:
    return a if a.distance < b.distance else b


@cube(address_type=cubecl.AddressType.U64)
def first_item(x: Array[T]) -> T:
    return x[0]


class Model:
    @cube
    def scale(self, v: f32) -> f32:
        return 2 * v

    @classmethod
    @cube
    def count(cls) -> i32:
        return 1


@cube
def structs_and_helpers(particles: Array[Particle], hits: Array[Hit], n: Array[i32]) -> None:
    assert_type(particles[0].position, Vec3)
    assert_type(nearer(hits[0], Hit(1e30, -1)).sphere, int)
    assert_type(first_item(n), int)
    assert_type(Model().scale(1), float)
    assert_type(Model.count(), int)


assert_type(nearer.specialize()(Hit(1, 1), Hit(2, 2)), Hit)
assert_type(cubecl.types.f32.size, int)
