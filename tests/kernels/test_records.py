"""Structs, complex numbers and vectors of odd widths, as the items of arrays."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cubecl import (
    ABSOLUTE_POS,
    ABSOLUTE_POS_X,
    ABSOLUTE_POS_Y,
    UNIT_POS,
    Array,
    Atomic,
    Barrier,
    Tensor,
    Vector,
    bool_,
    complex64,
    const_array,
    cube,
    dtype_of,
    f16,
    f32,
    f64,
    i16,
    i32,
    i64,
    local_array,
    shared_array,
    sync_cube,
    u8,
    u32,
)
from tests.support.suite import assert_same, register

Vec3 = Vector[f32, 3]
UP = Vec3(0, 1, 0)


@dataclass
class Particle:
    pos: Vec3
    vel: Vec3
    mass: f32
    tag: i32


class Flags(NamedTuple):
    alive: bool_
    charge: i16


@dataclass
class Mixed:
    """With padding after `flags.alive`, `half` and `color`."""

    flags: Flags
    half: f16
    weight: f32
    color: Vector[u8, 3]
    count: i64


@dataclass
class Bin:
    hits: Atomic[u32]
    total: Atomic[f32]
    least: Atomic[i32]
    edge: f32


def filled(ty, *shape):
    """Items whose fields hold small numbers, and whose padding holds 0xAB."""
    items = np.full((*shape, dtype_of(ty).itemsize), 0xAB, np.uint8).view(dtype_of(ty))[..., 0]
    rng = np.random.default_rng(sum(shape))

    def fill(array):
        for name in array.dtype.names or ():
            fill(array[name])
        if not array.dtype.names:
            array[...] = rng.integers(0, 2 if array.dtype == bool else 9, array.shape)

    fill(items)
    return items


def assert_same_bytes(actual, expected):
    assert_same(*(np.frombuffer(side.data, np.uint8) for side in (actual, expected)))


@register(32)
@cube
def odd_vectors(x: Array[Vec3], t: Tensor[Vector[i16, 5]], out: Array[Vec3]):
    i = ABSOLUTE_POS
    shared, own = shared_array(Vec3, 32), local_array(Vec3, 2)
    axes = const_array(Vec3, [UP, Vec3(1, 0, 0), (0, 0, -2)])
    shared[UNIT_POS] = v = x[i]
    own[i % 2].z = v.x
    if i > 2:
        v.y += len(x)
    sync_cube()
    out[i] = v.cross(axes[i % 3]) + shared[31 - UNIT_POS] + own[1] - UP
    x[i].y = -1
    t[i // 2, i % 2][i % 5] += i16(t.shape[1] + t.stride(0))


def test_vectors_of_any_width(launch):
    x = np.arange(64 * 3, dtype=np.float32).reshape(64, 3)
    whole, out, i = np.zeros((30, 15), np.int16), np.zeros((61, 3), np.float32), np.arange(64)
    v = x + np.outer(i > 2, [0, 64, 0])
    expected = np.cross(v, np.array([[0, 1, 0], [1, 0, 0], [0, 0, -2]])[i % 3]) + x[i ^ 31] - UP
    expected[:, 2] += x[:, 0] * (i % 2)
    changed, lanes = np.where([0, 1, 0], -1, x), np.zeros((32, 3, 5))
    lanes[i // 2, i % 2, i % 5] = 2 + 3
    launch(odd_vectors, 2, 32, x, whole[:, :10], out)
    assert_same(out + 0, expected[:61] + 0)
    assert_same(x, changed)
    assert_same(whole, lanes[:30].reshape(30, 15))


@register(64)
@cube
def step(x: Array[Particle], out: Array[Particle], z: Array[complex64], dt: f32):
    i = ABSOLUTE_POS
    p = x[i]
    p.pos += p.vel * dt
    p.tag = i32(len(x))
    out[i] = p
    x[i].mass = p.pos.z
    x[i].pos.x += 1
    x[i].vel = -UP
    z[i] *= complex(p.mass, 1)
    z[i + 100].imag = z[i + 100].real


def test_an_item_is_a_copy_and_a_field_is_stored_alone(checked_launch):
    x, out = filled(Particle, 100), filled(Particle, 90)
    z = (np.arange(170) + 2j).astype(np.complex64)
    moved, changed, turned = x.copy(), x.copy(), z.copy()
    moved["pos"] += x["vel"] * 2
    moved["tag"] = 100
    changed["mass"], changed["vel"] = moved["pos"][:, 2], -UP
    changed["pos"][:, 0] += 1
    turned[:64] *= x["mass"][:64] + 1j
    turned.imag[100:164] = z.real[100:164]
    changed[64:], moved[64:90] = x[64:], out[64:]
    checked_launch(step, 1, 64, x, out, z, 2.0)
    assert_same_bytes(out, moved[:90])
    assert_same_bytes(x, changed)
    assert_same_bytes(z, turned)


TABLE = [Mixed(Flags(n == 1, -n), n / 2, n + 0.25, (n, 2, 200), n << 40) for n in range(3)]


@register(32)
@cube
def mix(x: Array[Mixed], out: Array[Mixed]):
    i = ABSOLUTE_POS
    shared, own, table = shared_array(Mixed, 32), local_array(Mixed, 3), const_array(Mixed, TABLE)
    shared[UNIT_POS] = x[i]
    own[i % 3] = table[i % 3]
    sync_cube()
    item = shared[31 - UNIT_POS]
    item.count += own[2].count + own[1].flags.charge
    item.color += own[i % 3].color
    if not item.flags.alive:
        item.flags = own[1].flags
        item.weight = own[i % 3].weight + own[i % 3].half
    out[i] = item
    x[i].flags.alive = i % 2 == 0
    x[i].color.z = 77


def test_fields_of_several_sizes(launch):
    x, out, i = filled(Mixed, 64), filled(Mixed, 64), np.arange(64)
    expected, changed = filled(Mixed, 64), filled(Mixed, 64)
    for name in ("half", "weight", "color", "count"):
        expected[name] = x[name][i ^ 31]
    expected["count"] += (i % 3 == 2) * (2 << 40) - (i % 3 == 1)
    expected["color"] += np.array([[n % 3, 2, 200] for n in i], np.uint8)
    flags = x["flags"][i ^ 31]
    expected["flags"]["alive"] = flags["alive"] | (i % 3 == 1)
    expected["flags"]["charge"] = np.where(flags["alive"], flags["charge"], -1 * (i % 3 == 1))
    expected["weight"] = np.where(flags["alive"], expected["weight"], i % 3 * 1.5 + 0.25)
    changed["flags"]["alive"], changed["color"][:, 2] = i % 2 == 0, 77
    launch(mix, 2, 32, x, out)
    assert_same_bytes(out, expected)
    assert_same_bytes(x, changed)


@dataclass
class Cell:
    wall: bool_
    heat: f32
    energy: f64


@register((16, 2), refused_by=["metal"])
@cube
def warm(t: Tensor[Cell], sizes: Array[i64]):
    y, x = ABSOLUTE_POS_Y, ABSOLUTE_POS_X
    if not t[y, x].wall:
        t[y, :][x].energy += t[y, x].heat
    if ABSOLUTE_POS == 0:
        for n, size in enumerate([t.shape[1], t.stride(0), t.stride(1), t.size, len(t.buffer)]):
            sizes[n] = size


def test_a_tensor_counts_structs(launch):
    whole, expected, sizes = filled(Cell, 3, 40), filled(Cell, 3, 40), np.zeros(5, np.int64)
    part = expected[:, 2:36:2]
    part["energy"] += part["heat"] * ~part["wall"]
    launch(warm, (2, 2), (16, 2), whole[:, 2:36:2], sizes)
    assert_same_bytes(whole, expected)
    assert sizes.tolist() == [17, 40, 2, 51, 113]


@register(64)
@cube
def histogram(x: Array[i32], bins: Array[Bin]):
    own = shared_array(Bin, 4)
    if UNIT_POS < 4:
        own[UNIT_POS] = Bin(0, 0, 0, bins[UNIT_POS].edge)
    sync_cube()
    v = x[ABSOLUTE_POS]
    own[v % 4].hits.fetch_add(1)
    bins[v % 4].total.fetch_add(own[v % 4].edge)
    bins[v % 4].least.fetch_min(v)
    sync_cube()
    bins[UNIT_POS].hits.fetch_add(own[UNIT_POS].hits.load())


def test_atomic_fields(launch):
    x, bins = np.random.default_rng(0).integers(-50, 50, 128, np.int32), filled(Bin, 4)
    expected, counts = bins.copy(), np.bincount(x % 4).astype(np.uint32)
    expected["hits"] += counts
    expected["total"] += counts * bins["edge"]
    np.minimum.at(expected["least"], x % 4, x)
    launch(histogram, 2, 64, x, bins)
    assert_same_bytes(bins, expected)


@register(32)
@cube
def staged(x: Array[Mixed], out: Array[f32]):
    tile, barrier = shared_array(Mixed, 32), Barrier.shared(32, UNIT_POS == 0)
    barrier.memcpy_async_cooperative(x[3:], tile)
    barrier.arrive_and_wait()
    out[UNIT_POS] = tile[UNIT_POS].weight + tile[UNIT_POS].color.y


def test_structs_are_copied_asynchronously(launch):
    x, out = filled(Mixed, 40), np.zeros(32, np.float32)
    launch(staged, 1, 32, x, out)
    assert_same(out, (x["weight"] + x["color"][:, 1])[3:35])
