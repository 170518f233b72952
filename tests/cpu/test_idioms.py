"""Idioms that the passes of the CPU rewrite keep their meaning."""

from typing import TypeVar

import numpy as np
import pytest

from cubecl import (
    ABSOLUTE_POS,
    ABSOLUTE_POS_X,
    ABSOLUTE_POS_Y,
    ABSOLUTE_POS_Z,
    UNIT_POS,
    UNIT_POS_X,
    UNIT_POS_Y,
    UNIT_POS_Z,
    Array,
    Atomic,
    Comptime,
    Tensor,
    cube,
    f32,
    f64,
    i8,
    i16,
    i32,
    i64,
    local_array,
    plane_exclusive_sum,
    plane_max,
    plane_min,
    plane_shuffle_xor,
    plane_sum,
    shared_array,
    sync_cube,
    sync_plane,
    u8,
    u32,
    u64,
    unroll,
)
from tests.support.passes import before_and_after
from tests.support.suite import assert_same, dtype

T = TypeVar("T")


def numbers(shape, ty=i32, low=-9, high=9):
    return np.random.default_rng(0).integers(low, high, shape).astype(dtype(ty))


def assert_fires(name, kernel, cube_dim, **bindings):
    before, after = before_and_after(kernel.specialize(**bindings), "cpu", name, cube_dim)
    assert after != before


@cube
def running_sums(x: Array[T], out: Array[T], width: i32, start: i32, stop: i32):
    total = T(0)
    for k in range(start, stop):
        total += x[ABSOLUTE_POS * width + k]
        out[ABSOLUTE_POS * width + k] = total


@pytest.mark.parametrize("ty", [f32, f64, u8], ids=str)
def test_each_unit_walks_along_its_row(ty):
    assert_fires("unroll_row_loops", running_sums, 32, T=ty)
    for width, start, stop in [
        (1, 0, 1),
        (7, 0, 7),
        (8, 0, 8),
        (37, 0, 37),
        (37, 3, 20),
        (9, 5, 2),
    ]:
        x = numbers((75, width), ty)
        out, expected = np.ones((2, *x.shape), x.dtype)
        running_sums.launch(3, 32, x, out, width, start, stop)
        expected[:, start:stop] = x[:, start:stop].cumsum(1, x.dtype)
        assert_same(out, expected, f"{start}:{stop} of {width}")


def test_a_row_is_walked_in_order_when_the_arguments_overlap():
    x = numbers(64 * 20 + 1)
    expected = x.copy()
    running_sums.launch(2, 32, x[:-1], x[1:], 20, 0, 19)
    rows, total = expected[:-1].reshape(64, 20), 0
    for k in range(19):
        rows[:, k + 1] = total = total + rows[:, k]
    assert_same(x, expected)


@cube
def matrix_times_vector(a: Tensor[f32], v: Array[f32], out: Array[f32]):
    total = 0.0
    for k in range(len(v)):
        total += a[ABSOLUTE_POS, k] * v[k]
    out[ABSOLUTE_POS] = total


@pytest.mark.parametrize(
    "view",
    [lambda a: a, lambda a: a[:, 2:29], lambda a: a[::2, ::2], lambda a: a.T, lambda a: a[:, :5]],
    ids=["whole", "gaps", "steps", "transposed", "short"],
)
def test_rows_of_a_tensor_with_any_strides(view):
    assert_fires("unroll_row_loops", matrix_times_vector, 32)
    a, v = view(numbers((70, 45), f32)), numbers(27, f32)
    out = np.zeros(len(a), np.float32)
    matrix_times_vector.launch(3, 32, a, v, out)
    np.testing.assert_array_equal(out, a[:, :27] @ v[: a.shape[1]])


@cube
def tile_per_unit(a: Array[i32], b: Array[i32], out: Array[i32], depth: i32):
    sums = local_array(i32, (3, 6))
    for k in range(depth):
        for i in unroll(range(3)):
            for j in unroll(range(6)):
                sums[i, j] += a[k * 3 + i] * b[(k * 6 + j) * 16 + UNIT_POS]
    for n in unroll(range(18)):
        out[n * 16 + UNIT_POS] = sums.buffer[n]


def test_more_sums_than_registers():
    assert_fires("split_accumulators", tile_per_unit, 16)
    a, b, out = numbers((11, 3)), numbers((11, 96)), np.ones((3, 96), np.int32)
    for depth in (0, 1, 11, 13):
        tile_per_unit.launch(1, 16, a, b, out, depth)
        assert_same(out, a[:depth].T @ b[:depth])


@cube
def own_histogram(x: Tensor[i32], out: Tensor[T], bins: Comptime):
    counts = local_array(T, bins)
    for k in range(x.shape[0]):
        if x[k, UNIT_POS] != 1:
            counts[x[k, UNIT_POS]] += T(k)
        out[k, UNIT_POS] = counts[x[0, UNIT_POS]]


@pytest.mark.parametrize(("ty", "bins"), [(i8, 3), (f64, 8), (i32, 9)], ids=str)
def test_a_small_local_array_with_indices_that_vary_and_stray(ty, bins):
    x, out = numbers((40, 20), low=-1, high=bins + 1), np.ones((40, 20), dtype(ty))
    own_histogram.launch(1, 20, x, out, bins)
    counted = (x == x[0]) & (x >= 0) & (x < bins) & (x != 1)
    assert_same(out, (counted * np.arange(40)[:, None]).cumsum(0))


@cube
def number_the_units(out: Array[i32]):
    """The last axis of the cube is the one along which items are adjacent."""
    if ABSOLUTE_POS_X < 11 and ABSOLUTE_POS_Y < 9 and ABSOLUTE_POS_Z < 13:
        out[(ABSOLUTE_POS_X * 9 + ABSOLUTE_POS_Y) * 13 + ABSOLUTE_POS_Z] = i32(UNIT_POS)


@pytest.mark.parametrize("dim", [(4, 3, 8), (1, 6, 1), (2, 5, 7)], ids=str)
def test_units_keep_their_numbers_when_lanes_run_along_another_axis(dim):
    assert_fires("choose_lane_axis", number_the_units, dim)
    out = np.full((11, 9, 13), -1, np.int32)
    number_the_units.launch(
        tuple(-(-n // d) for n, d in zip(out.shape, dim, strict=True)), dim, out
    )
    x, y, z = (axis % d for axis, d in zip(np.indices(out.shape), dim, strict=True))
    assert_same(out, (z * dim[1] + y) * dim[0] + x)


@cube
def across_planes(x: Tensor[i32], out: Tensor[i32]):
    v = x[UNIT_POS_Z, UNIT_POS_Y, UNIT_POS_X]
    out[0, UNIT_POS] = plane_sum(v)
    out[1, UNIT_POS] = plane_exclusive_sum(v)
    out[2, UNIT_POS] = plane_shuffle_xor(v, 1)
    if UNIT_POS_Y % 2 == 0:
        out[3, UNIT_POS] = plane_max(v)


@pytest.mark.parametrize("dim", [(10, 10, 1), (3, 4, 5)], ids=str)
def test_planes_that_cut_across_the_rows_of_a_cube(dim):
    assert_fires("choose_lane_axis", across_planes, dim)
    x = numbers(dim[::-1], low=-99, high=99)
    out = np.zeros((4, x.size), np.int32)
    across_planes.launch(1, dim, x, out)
    takes_part = np.indices(x.shape)[1].ravel() % 2 == 0
    for first in range(0, x.size, 32):
        v, even, found = (a[..., first : first + 32] for a in (x.ravel(), takes_part, out))
        swapped = v.reshape(-1, 2)[:, ::-1].ravel()
        assert_same(
            found, [0 * v + v.sum(), v.cumsum() - v, swapped, even * v[even].max(initial=-99)]
        )


@cube
def pass_around(x: Array[i32], n: i32):
    ring, v, first = shared_array(i32, 12), x[ABSOLUTE_POS], x[ABSOLUTE_POS]
    for step in unroll(range(34)):
        ring[UNIT_POS] = v
        sync_cube()
        v = 3 * v + ring[(UNIT_POS + 1) % 12] + step * n
        sync_cube()
    x[ABSOLUTE_POS] = v - first


def test_values_outlive_very_many_barriers():
    assert_fires("outline_blocks", pass_around, 12)
    x = numbers((3, 12))
    v, first = x.copy(), x.copy()
    pass_around.launch(3, 12, x, 5)
    for step in range(34):
        v = 3 * v + np.roll(v, -1, 1) + step * 5
    assert_same(x, v - first)


@cube
def interleave(x: Array[i32], y: Array[i32]):
    """Each access sees the one before it if `y` is `x`."""
    y[2 * UNIT_POS + 1] = x[2 * UNIT_POS] + 1
    y[2 * UNIT_POS] = x[2 * UNIT_POS + 1] * 2
    sync_plane()
    y[2 * UNIT_POS + 64] = x[2 * UNIT_POS] + x[(2 * UNIT_POS + 3) % 64]


@pytest.mark.parametrize("overlap", [False, True])
def test_interleaved_accesses_keep_their_order(overlap):
    def arguments():
        x = numbers(128)
        return x, x if overlap else np.zeros_like(x)

    (x, y), found = arguments(), arguments()
    interleave.launch(1, 32, *found)
    y[1:64:2] = x[:64:2] + 1
    y[:64:2] = x[1:64:2] * 2
    y[64::2] = x[:64:2] + np.roll(x[1:64:2], -1)
    assert_same(found[1], y)


@cube
def tangle(x: Array[i32], t: Tensor[i32], at: Array[Atomic[i32]], sums: Array[i64], b: u32, c: u64):
    one = plane_min(u32(1))
    before = plane_exclusive_sum(x[one])
    start = x[i8(97) - (i8(UNIT_POS_Z) * i8(b) - i8(b))]
    row = u8(one) if u32(36) >= u32(2) else u8(5) - u8(one)
    stop = t[row, (i16(UNIT_POS) - i16(ABSOLUTE_POS)) * i16(c) + i16(3)]
    at[x[start:stop][i32(ABSOLUTE_POS)]].fetch_add(i32(one))
    sums[ABSOLUTE_POS] = before


def test_a_kernel_that_can_crash_the_loop_vectorizer_of_gcc_12():
    x, t = numbers(99, low=1), np.full((9, 9), 50, np.int32)
    at, sums = np.zeros(9, np.int32), np.zeros(64, np.int64)
    tangle.launch(1, (8, 8), x, t, at, sums, 1, 1)
    inside = x[x[98] : 50]
    assert_same(at, np.bincount(np.pad(inside, (0, 64 - inside.size)), minlength=9))
    assert_same(sums, np.arange(64) % 32 * x[1])


@cube
def windows(x: Tensor[i32], out: Array[i32], width: i32, reach: i32):
    row, column = divmod(i32(ABSOLUTE_POS), width)
    total = 0
    for k in range(reach):
        total += x[row, column + k]
    out[ABSOLUTE_POS] = total


def test_gangs_that_straddle_the_rows_of_a_flat_index():
    assert_fires("run_row_by_row", windows, 64)
    x, out = numbers((20, 110)), np.ones(190, np.int32)
    padded = np.pad(x, (0, 200))
    for width in (0, 1, 5, 33, 64, 109):
        windows.launch(3, 64, x, out, width, 4)
        rows, columns = divmod(np.arange(190), width)
        assert_same(out, sum(padded[rows, columns + k] for k in range(4)), f"rows of {width}")


@cube
def swap_fields(records: Tensor[i32]):
    first, second = records[ABSOLUTE_POS, 0], records[ABSOLUTE_POS, 1]
    records[ABSOLUTE_POS, 0], records[ABSOLUTE_POS, 1] = second, first + records[ABSOLUTE_POS, 2]


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("fields", [3, 4, 7])
def test_short_records_with_any_stride(fields, order):
    records = numbers((150, fields)).copy(order)
    expected = records.copy()
    swap_fields.launch(3, 64, records)
    expected[:, :2] = np.stack([expected[:, 1], expected[:, 0] + expected[:, 2]], 1)
    assert_same(records, expected)


@cube
def strided_tile(x: Array[T], out: Array[T], depth: i32, stride: Comptime):
    tile = shared_array(T, 512)
    for n in unroll(range(2)):
        tile[n * 256 + UNIT_POS] = x[n * 256 + UNIT_POS]
    sync_cube()
    total = tile[511 - UNIT_POS]
    for k in range(depth):
        for field in unroll(range(stride)):
            total = 3 * total + tile[k * 256 + UNIT_POS * stride + field]
    out[UNIT_POS] = total


@pytest.mark.parametrize(("ty", "stride"), [(i32, 2), (i64, 4), (u8, 8)], ids=str)
def test_a_shared_array_that_is_read_with_a_stride(ty, stride):
    assert_fires("rearrange_shared_arrays", strided_tile, 256, T=ty, stride=stride)
    x, out = numbers(512, ty, 0, 99), np.zeros(256, dtype(ty))
    strided_tile.launch(1, 256, x, out, 2, stride)
    total, padded = x[:255:-1], np.pad(x, (0, 2048))
    for k in range(2):
        for field in range(stride):
            total = 3 * total + padded[k * 256 + np.arange(256) * stride + field]
    assert_same(out, total)
