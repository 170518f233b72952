"""Kernels of arguments, arrays, atomics, matrices and copies."""

import cubecl as cc
from cubecl import (
    CUBE_DIM,
    UNIT_POS,
    UNIT_POS_X,
    UNIT_POS_Y,
    Array,
    Atomic,
    Barrier,
    Tensor,
    Vector,
    bool_,
    cmma,
    cube,
    f16,
    f32,
    f64,
    flex32,
    i32,
    isize,
    tf32,
    u8,
    usize,
)
from cubecl.cmma import Matrix, MatrixIdent, MatrixLayout
from tests.rust.number_kernels import put

Quad = Vector[f32, 4]


@cube
def parameters(
    count: usize,
    shift: isize,
    byte: u8,
    half: f16,
    precise: f32,
    x: Tensor[tf32],
    single: Array[Vector[flex32, 1]],
    flags: Array[bool_],
    out: Array[f64],
):
    x[0] *= precise
    single[1] += 0.1
    flags[1] = flags[0] and not flags[1]
    sizes = [x.ndim, x.size, len(x.buffer), len(single)]
    values = [count, shift, byte, half, precise, x[1], single[2][0], flags[1], *sizes]
    put(out, 0, 12, [f64(value) for value in values])


@cube
def checks(
    x: Array[f32], empty: Array[f32], t: Tensor[f32], y: Array[f32], u: Tensor[f32], out: Array[f32]
):
    """Out of range, on any axis, a read gives 0 and a write is dropped."""
    i = UNIT_POS - 3
    y[i] += x[i]
    u[i // 4, i % 4] = t[i // 4, i % 5]
    part = x[1:4]
    axis = f32(t.shape[i] + t.stride(i))
    put(out, UNIT_POS, 8, [empty[i], part[i], x[i:][1], axis, x[cc.i64(i) << 32], x[u8(i)]])
    if i < len(x) - 1:
        out[UNIT_POS * 8 + 6] = x[i + 1]
    if i >= len(x):
        return
    out[UNIT_POS * 8 + 7] = x[i]


@cube
def declared_arrays(x: Array[i32], out: Array[f32]):
    tile = cc.shared_array(f32, (2, 4), align=64)
    flags = cc.shared_array(bool_, CUBE_DIM)
    tile[UNIT_POS // 4, UNIT_POS % 4] = x[UNIT_POS]
    flags[UNIT_POS] = x[UNIT_POS] % 2 == 0
    cc.sync_cube()
    total = f32(0)
    for trip in range(x[UNIT_POS] % 4):
        fresh = cc.local_array(f32, 3)  # Zeros again in each trip.
        fresh[trip] += 1 + trip
        fresh[0] += fresh[1]
        total += fresh[0] + fresh[1] + fresh[trip + 2]
    seen = cc.local_array(bool_, 2)
    seen[UNIT_POS] = True
    plain = cc.const_array(f32, [1.5, -2, 1e30])
    signed = cc.const_array(f16, [-0.0, float("inf"), 3])
    halves = cc.const_array(f16, [0.5, 1])
    pairs = cc.const_array(Vector[i32, 2], [[1, -2], [3, 4]])
    tables = [plain[UNIT_POS], signed[UNIT_POS], halves[UNIT_POS], *pairs[UNIT_POS]]
    values = [tile[1, UNIT_POS - 2], flags[7 - UNIT_POS], total, seen[1], *tables]
    put(out, UNIT_POS, 12, [f32(value) for value in values])


@cube
def vectors(t: Tensor[Quad], y: Array[Quad], out: Array[f32], scale: f32):
    """Shapes and strides count vectors."""
    v = t[UNIT_POS_Y, UNIT_POS_X]
    y[UNIT_POS] += y[UNIT_POS] * scale
    t[UNIT_POS_Y, UNIT_POS_X] = v * scale - Quad(v[3], 1, v[UNIT_POS], 0)
    cc.sync_cube()
    y[0][UNIT_POS] = UNIT_POS
    staged, own = cc.shared_array(Quad, 2), cc.local_array(Quad, 2)
    staged[UNIT_POS // 4][UNIT_POS % 4] = v[0]
    own[UNIT_POS % 2][2] = scale
    cc.sync_cube()
    sizes = [t.shape[0], t.shape[1], t.stride(0), t.stride(1), t.size]
    put(out, UNIT_POS, 8, [*(f32(size) for size in sizes), staged[0][3], own[1][2], len(y)])


@cube
def other_vectors(
    halves: Tensor[Vector[f16, 8]], flags: Array[Vector[bool_, 2]], wide: Array[Vector[u8, 64]]
):
    halves[UNIT_POS] = halves[UNIT_POS] * halves[UNIT_POS] - 1
    cc.sync_cube()
    halves[0][UNIT_POS] = -0.0
    staged = cc.shared_array(Vector[bool_, 2], 2)
    staged[UNIT_POS] = ~flags[UNIT_POS]
    cc.sync_cube()
    flags[UNIT_POS][1] = staged[1 - UNIT_POS][0]
    wide[UNIT_POS] += wide[UNIT_POS] // 3 + 200


@cube
def atomics(cells: Array[Atomic[i32]], total: Array[Atomic[f32]], out: Array[i32]):
    """The last unit's cell is out of range."""
    cell = cells[UNIT_POS]
    steps = [cell.load(), cell.fetch_add(5), cell.fetch_sub(70), cell.fetch_max(-9)]
    steps = [*steps, cell.fetch_min(7), cell.fetch_and(13), cell.fetch_or(64), cell.fetch_xor(3)]
    steps = [*steps, cell.swap(4), cell.compare_exchange(4, 9), cell.compare_exchange(4, 1)]
    total[UNIT_POS].fetch_sub(0.25)
    count = cc.shared_array(Atomic[i32], 1)
    if UNIT_POS == 0:
        count[0] = 10
    cc.sync_cube()
    count[0].fetch_add(i32(UNIT_POS))
    cc.sync_cube()
    put(out, UNIT_POS, 12, [*steps, count[0].load()])


@cube
def matrices(x: Array[f16], out: Array[f32]):
    """The second product's tile is partly out of range, and so is the third store."""
    tile = cc.shared_array(f16, 256)
    for i in range(UNIT_POS, 256, CUBE_DIM):
        tile[i] = x[255 - i]
    cc.sync_cube()
    a = Matrix(f16, MatrixIdent.A, 16, 16, 16, MatrixLayout.RowMajor)
    b = Matrix(f16, MatrixIdent.B, 16, 16, 16, MatrixLayout.ColMajor)
    total = Matrix(f32, MatrixIdent.Accumulator, 16, 16, 16)
    cmma.load(b, tile, 16)
    for step in range(3):
        cmma.load(a, x[16 * step :], 16)
        cmma.load_with_layout(total, out[256 * step :], 16, MatrixLayout.RowMajor)
        cmma.execute(a, b, total, total)
        cmma.store(out[256 * step :], total, 16, MatrixLayout.ColMajor)


@cube
def copies(x: Array[f32], out: Array[f32]):
    together, apart = cc.shared_array(f32, 20), cc.shared_array(f32, (CUBE_DIM, 2))
    barrier, own = Barrier.shared(CUBE_DIM, UNIT_POS == 0), Barrier.local()
    barrier.memcpy_async_cooperative(x, together)
    own.memcpy_async(x[UNIT_POS:], apart[UNIT_POS])
    barrier.arrive_and_wait()
    own.arrive_and_wait()
    put(out, UNIT_POS, 2, [together[19 - UNIT_POS], apart[UNIT_POS, 1]])
