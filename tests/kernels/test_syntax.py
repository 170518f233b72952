"""Patterns, nested functions, iterators, lists and tables, where units take different paths."""

import zlib
from functools import partial
from typing import NamedTuple

import numpy as np
import pytest

from cubecl import (
    ABSOLUTE_POS,
    Array,
    Atomic,
    Tensor,
    Vector,
    cube,
    f16,
    f32,
    i32,
    i64,
    u8,
    u32,
    unroll,
)
from tests.support.suite import register

Vec2 = Vector[f32, 2]


class Material(NamedTuple):
    colour: Vec2
    shine: float


def crc_of(byte):
    for _ in range(8):
        byte = byte >> 1 ^ 0xEDB88320 * (byte & 1)
    return byte


CRC = [crc_of(byte) for byte in range(256)]
WEIGHTS = np.linspace(0, 1, 6).reshape(2, 3)
MATERIALS = (Material(Vec2(1, 2), 0.5), Material(Vec2(3, 4), 0.25))


@cube
def classified(n, x):
    def at(k):
        return x[(n + k) % len(x)]

    counts = [0, 0]
    for k, v in enumerate(reversed(x[: n % 7]), 1):
        match v % 4, k:
            case (0, m) | (m, 2):
                counts[0] += m
            case 1, _ if (w := at(k)) > 40:
                counts[1] += i32(w)
    for p, q in zip(range(n, 0, -3), x, strict=False):
        counts[1] -= i32(p * q)
    if n > 9 and (last := partial(at, 5)()) % 2 == 1:
        return counts[0], last
    return counts[0], counts[1]


@register(32)
@cube
def classify(x: Array[i32], out: Tensor[i32]):
    first, second = classified(i32(ABSOLUTE_POS), x)
    out[ABSOLUTE_POS, 0], out[ABSOLUTE_POS, 1] = i32(first), second


def test_each_unit_gives_what_python_gives(checked_launch):
    x, out = np.random.default_rng(0).integers(0, 99, 11, np.int32), np.zeros((32, 2), np.int32)
    checked_launch(classify, 1, 32, x, out)
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(globals(), "i32", int)
        assert out.tolist() == [[*classified.__wrapped__(n, x.tolist())] for n in range(32)]


@register(8)
@cube
def look_up(text: Tensor[u8], sums: Array[u32], halves: Array[f16], out: Tensor[f32]):
    i, crc = ABSOLUTE_POS, u32(0xFFFFFFFF)
    for byte in text[i, :]:
        crc = CRC[(crc ^ byte) & 0xFF] ^ (crc >> 8)
    sums[i] = ~crc
    halves[i] *= f16(WEIGHTS[1][i - 4])
    material = MATERIALS[i]
    out[i, 0], out[i, 1] = material.colour.y * material.shine, WEIGHTS[i & 1, i >> 1]


def test_a_table_counts_from_the_end_and_reads_zero_out_of_range(launch):
    text = np.arange(40, dtype=np.uint8).reshape(8, 5)
    sums, halves, out = np.zeros(8, np.uint32), np.ones(8, np.float16), np.ones((8, 2), np.float32)
    launch(look_up, 1, 8, text, sums, halves, out)
    assert sums.tolist() == [zlib.crc32(row) for row in text]
    assert (halves == np.float16([0, *WEIGHTS[1], *WEIGHTS[1], 0])).all()
    assert out[:, 0].tolist() == [1, 1, 0, 0, 0, 0, 0, 0]
    assert (out[:, 1] == np.float32([*WEIGHTS.T.flat, 0, 0])).all()


PALETTE = np.array([[1, 2, 3], [4, 5, 6]], np.float32)
WIDE = np.array([[100_000, 7], [-3, 2**31 - 1]], np.int64)
Vec3 = Vector[f32, 3]


@register(2)
@cube
def compute_with_rows(x: Tensor[f32], out: Tensor[Vec3], wide: Tensor[i64], narrow: Array[i32]):
    i = ABSOLUTE_POS
    row = PALETTE[i]
    p, _, r = x[i, :]
    out[i, 0] = 2 * row + Vec3(PALETTE[1 - i, :])
    out[i, 1] = Vec3(
        row[-1] * p,
        (row[1:] * 2)[1] * (sum(x[i, :]) - p - r),
        (PALETTE[:, i] + WEIGHTS[i, :2])[1] * r,
    )
    w, total = WIDE[i, i], 0
    for k in range(i + 1):
        total += WIDE[k][k] * (w + 1)
    wide[i, 0], wide[i, 1], wide[i, 2] = w * w, w * narrow[i], total
    wide[i, 3] = (WIDE[i] * WIDE[i])[i]
    narrow[i] = w


def test_a_numpy_table_computes_as_numpy_does(launch):
    x, out = np.float32([[1, 2, 3], [4, 5, 6]]), np.zeros((2, 6), np.float32)
    wide, narrow, w = np.zeros((2, 4), np.int64), np.int32([70_000, 9]), WIDE.diagonal()
    launch(compute_with_rows, 1, 2, x, out, wide, narrow)
    assert (out[:, :3] == 2 * PALETTE + PALETTE[::-1]).all()
    picked = [PALETTE[:, -1], PALETTE[:, 2] * 2, PALETTE[1, :2] + WEIGHTS[:, 1]]
    np.testing.assert_allclose(out[:, 3:], np.transpose(picked) * x, rtol=1e-6)
    assert (wide.T == [w * w, w * [70_000, 9], w.cumsum() * (w + 1), w * w]).all()
    assert (narrow == w).all()


@register(64)
@cube
def update_atomically(cells: Array[Atomic[u32]], t: Tensor[f32], sums: Array[Atomic[f32]]):
    i = u32(ABSOLUTE_POS)
    cells[0] += i
    remaining = cells[1]
    for _ in range(i % 2 * 2):
        remaining -= 1
    cells[2] |= u32(1) << i % 8
    cells[3] &= ~(u32(1) << i % 8)
    cells[4] ^= i * i
    acc = [[0.0] * 2 for _ in range(2)]
    for v, w in zip(t[0, :], t[1, :], strict=True):
        for p in unroll(range(2)):
            acc[p][p] += v * w + p
    sums[0] += acc[0][0] + acc[1][1] + acc[0][1]


def test_an_update_of_an_atomic_is_atomic(launch):
    cells, sums = np.array([0, 300, 0, 0xFFF, 0], np.uint32), np.zeros(1, np.float32)
    launch(update_atomically, 4, 64, cells, np.float32([[1, 2], [3, 4]]), sums)
    units = np.arange(256)
    assert cells.tolist() == [units.sum(), 44, 0xFF, 0xF00, np.bitwise_xor.reduce(units**2)]
    assert sums[0] == 256 * 24


@register(1)
@cube
def walk_ranges(bounds: Array[i32], start: u32, out: Tensor[i64]):
    for k, n in enumerate(reversed(range(bounds[0], bounds[1], bounds[2]))):
        out[0, k] = n
    for k, m in zip(range(4), reversed(range(start)), strict=False):
        out[1, k] = m
    for k, m in enumerate(range(start, 0, -(2**30))):
        out[2, k] = m


@pytest.mark.parametrize(
    "bounds", [(-(2**31), 2**31 - 1, 2**30), (2**31 - 1, -(2**31), -(2**31)), (3, 3, 1), (0, 9, -1)]
)
def test_ranges_reach_the_ends_of_their_types(checked_launch, bounds):
    out, start = np.zeros((3, 4), np.int64), 2**32 - 1
    checked_launch(walk_ranges, 1, 1, np.array(bounds, np.int32), start, out)
    expected = range(*bounds)[::-1], range(start)[::-1][:4], range(start, 0, -(2**30))
    assert out.tolist() == [[*row, 0, 0, 0, 0][:4] for row in expected]


def test_a_note_names_a_table():
    assert any("'CRC' is read by a gather" in note for note in look_up.emit("cpu", 8).notes)


@pytest.mark.parametrize("kernel", [classify, look_up, update_atomically])
def test_nothing_runs_unit_by_unit(kernel):
    assert not [note for note in kernel.emit("cpu", 32).notes if "unit by unit" in note]
