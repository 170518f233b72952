"""Parts of tensors, arrays seen as other items, and `bitcast` between types of one size."""

from typing import NamedTuple

import numpy as np

from cubecl import (
    ABSOLUTE_POS,
    CUBE_POS,
    UNIT_POS,
    UNIT_POS_X,
    UNIT_POS_Y,
    Array,
    Atomic,
    Tensor,
    Vector,
    bitcast,
    bool_,
    complex64,
    const_array,
    cube,
    f16,
    f32,
    i16,
    i32,
    i64,
    local_array,
    shared_array,
    sync_cube,
    u8,
    u16,
    u32,
    u64,
)
from tests.support.suite import assert_same, register


@cube
def total(values: Tensor[i32]):
    result = 0
    for v in values:
        result += v
    return result


@register((4, 4))
@cube
def parts(t: Tensor[i32], tiles: Tensor[i32], out: Tensor[i64]):
    y, x = UNIT_POS_Y, UNIT_POS_X
    corner = 4 * CUBE_POS
    tile = t[corner : corner + 4, 3 : 3 + 4]
    tiles[CUBE_POS, ...][y, x] = tile[y, x] + 100 * tile[1:, :-1][y, x]
    line = t[y, :] if x % 2 else t[:, y]
    rest = t
    for _ in range(x):
        rest = rest[1:, 2:]
    rows, columns = tile.shape
    results = [total(line), line.stride(0), len(line), total(rest[0, :]), rest.size, rows, columns]
    column = total(t[9, :])
    for row in tile:
        column += row[x]
    results += [tile.ndim, len(tile.buffer), tile.buffer[1], tile.shape[x], column]
    for n, result in enumerate(results):
        out[CUBE_POS, y, x, :][n] = result


def test_a_view_is_checked_against_its_own_shape(checked_launch):
    t = np.arange(1, 37, dtype=np.int32).reshape(6, 6).T
    tiles, out = np.zeros((2, 4, 4), np.int32), np.zeros((2, 4, 4, 12), np.int64)
    checked_launch(parts, 2, (4, 4), t, tiles, out)

    def padded(part):
        return np.pad(part, [(0, 4 - n) for n in part.shape])

    for number, y, x in np.ndindex(2, 4, 4):
        tile = t[4 * number : 4 * number + 4, 3:7]
        assert_same(tiles[number], padded(tile) + 100 * padded(tile[1:, :-1]))
        line, rest = t[y] if x % 2 else t[:, y], t[x:, 2 * x :]
        expected = [line.sum(), line.strides[0] // 4, 6, rest[0].sum(), rest.size, *tile.shape, 2]
        expected += [len(tile) + 12, tile[1, 0], [*tile.shape, 0, 0][x], padded(tile)[:, x].sum()]
        assert out[number, y, x].tolist() == expected


@register(8)
@cube
def of_any_rank(t: Tensor[i32], out: Tensor[i64]):
    inner = t[1, 1:, ..., 2]
    results = [inner.ndim, inner.size, inner.shape[UNIT_POS], inner.stride(UNIT_POS)]
    for n, result in enumerate([*results, inner.shape[0], inner.buffer[0], len(inner.buffer)]):
        out[n, UNIT_POS] = result


def test_an_ellipsis_leaves_the_rank_open(launch):
    for shape in [(2, 3, 4), (2, 3, 2, 5, 4)]:
        t, out = np.arange(np.prod(shape), dtype=np.int32).reshape(shape), np.zeros((7, 8), int)
        launch(of_any_rank, 1, 8, t, out)
        inner = t[1, 1:, ..., 2]
        fields = [
            np.pad(f, (0, 8 - inner.ndim)) for f in (inner.shape, np.array(inner.strides) / 4)
        ]
        first, span = inner.min(), np.ptp(inner) + 1
        assert_same(out, np.broadcast_arrays(inner.ndim, inner.size, *fields, 2, first, span))


@register((4, 4))
@cube
def declared(out: Tensor[i32]):
    y, x = UNIT_POS_Y, UNIT_POS_X
    shared, own = shared_array(i32, (4, 4)), local_array(i32, (2, 3, 2))
    shared[:, x][y] = i32(UNIT_POS)
    own[..., 1][y, x] = 5
    sync_cube()
    line = shared[y]
    for _ in range(x):
        line = shared[1:, y]
    size = local_array(i32, shared[1:, :2].size).size  # It is known while compiling.
    out[y, x] = total(line) + 100 * shared[1:3, 1:][y, x] + 10_000 * total(own.buffer) + size


def test_views_of_declared_arrays(launch):
    out, shared = np.zeros((4, 4), np.int32), np.arange(16).reshape(4, 4)
    launch(declared, 1, (4, 4), out)
    lines = np.column_stack([shared.sum(1), *[shared[1:].sum(0)] * 3])
    own = np.pad(np.full((2, 3), 5), ((0, 2), (0, 1)))
    assert_same(out, lines + 100 * np.pad(shared[1:3, 1:], ((0, 2), (0, 1))) + 10_000 * own + 6)


class Packed(NamedTuple):
    flag: bool_
    level: i16
    scale: f32


@register(16)
@cube
def other_items(x: Array[f32], raw: Array[u8], v: Array[Vector[f32, 4]], out: Tensor[u32]):
    i = ABSOLUTE_POS
    x[i] = 1.0
    x.view(u16)[2 * i] = u16(i)
    before = x[i]
    x.view(Vector[u8, 4])[i].w = 0x40
    raw[1:].view(u32)[i] += 0x01FF
    v.view(f32)[4 * i + 1] = v[i].x
    v.view(Vector[i32, 4])[i].z = 1
    shared, own = shared_array(u8, 128), local_array(u32, 4)
    shared.view(Packed)[i] = Packed(True, i16(-i), 2.0)
    own.view(f16)[i % 8] = 1.0
    sync_cube()
    results = [bitcast(before, u32), x.view(u32)[i], bitcast(v[i].y, u32), u32(shared[8 * i + 2])]
    results += [own[1], u32(const_array(f32, [1, -2]).view(u8)[i]), u32(len(raw[1:].view(Packed)))]
    for n, result in enumerate(results):
        out[n, i] = result
    out[7, :].view(Atomic[u32])[i % 2].fetch_add(u32(i))


def test_both_names_of_a_memory_see_each_store(launch):
    x, raw, i = np.zeros(16, np.float32), np.arange(64, dtype=np.uint8), np.arange(16)
    v, out = np.arange(64, dtype=np.float32).reshape(16, 4), np.zeros((8, 16), np.uint32)
    words, lanes = raw.copy(), v.copy()
    words[1:61].view(np.uint32)[:] += 0x01FF
    lanes[:, 1], lanes.view(np.int32)[:, 2] = v[:, 0], 1
    launch(other_items, 1, 16, x, raw, v, out)
    own = np.select([i % 8 == 2, i % 8 == 3], [0x3C00, 0x3C00 << 16])
    table = np.pad(np.float32([1, -2]).view(np.uint8), (0, 8))
    expected = [0x3F800000 + i, 0x40800000 + i, lanes[:, 0].view(np.uint32), -i % 256, own, table]
    assert_same(out, [*expected, [7] * 16, [56, 64, *[0] * 14]])
    assert_same(raw, words)
    assert_same(v, lanes)


@register(8)
@cube
def rows_as_other_items(t: Tensor[f32], out: Tensor[Vector[f32, 4]], sizes: Array[i64]):
    quads, halves = t.view(Vector[f32, 4]), t[1, :].view(u16)
    out[UNIT_POS // 2, UNIT_POS % 2] = quads[UNIT_POS // 2, UNIT_POS % 2]
    if UNIT_POS == 0:
        for n, size in enumerate([quads.shape[1], quads.stride(1), len(halves), halves[3]]):
            sizes[n] = size


def test_the_last_axis_takes_up_another_size(launch):
    t = np.arange(44, dtype=np.float32).reshape(4, 11)[:, 1:10]
    out, sizes = np.zeros((4, 8), np.float32), np.zeros(4, np.int64)
    launch(rows_as_other_items, 1, 8, t, out, sizes)
    assert_same(out, t[:, :8])
    assert sizes.tolist() == [2, 1, 18, t[1].view(np.uint16)[3]]


@register(8)
@cube
def same_bytes(x: Array[u64], out: Tensor[u64]):
    word = x[UNIT_POS]
    packed, z = bitcast(word, Packed), bitcast(word, complex64)
    octets = bitcast(word, Vector[u8, 8])
    results = [bitcast(packed, u64), u64(bitcast(z.imag, u32)), bitcast(z, u64), u64(octets[5])]
    results += [bitcast(bitcast(octets, Vector[f16, 4]), u64), bitcast(1 - 2j, u64)]
    for n, result in enumerate([*results, u64(bitcast(packed, Vector[u16, 4]).y)]):
        out[n, UNIT_POS] = result


def test_bitcast_between_types_of_one_size(launch):
    x, out = np.random.default_rng(0).integers(0, 2**64, 8, np.uint64), np.zeros((7, 8), np.uint64)
    x[0] &= ~np.uint64(0xFF)
    launch(same_bytes, 1, 8, x, out)
    packed = x >> 16 << 16 | (x % 256 != 0)  # Padding reads as 0, and true as 1.
    literal = np.complex64([1 - 2j] * 8).view(np.uint64)
    assert_same(out, [packed, x >> 32, x, (x >> 40) % 256, x, literal, (x >> 16) % 65536])
