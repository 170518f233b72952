"""Kernels of loops, jumps, barriers, planes and awkward names."""

import cubecl as cc
from cubecl import ABSOLUTE_POS, CUBE_DIM, UNIT_POS, Array, Tensor, cube, f32, i32, i64, u32
from tests.rust.number_kernels import put


@cube
def digest(span):
    total = i64(1)
    for i in span:
        total = total * 31 + i64(i)
    return total


@cube
def ranges(bounds: Tensor[i32], out: Array[i64]):
    """No counter wraps past its stop."""
    start, stop, step = (bounds[UNIT_POS, column] for column in range(3))
    near = max(start, stop - 9 if stop > 0 else stop)
    spans = [range(start, stop, step), range(near, stop, 4), range(near, stop)]
    spans += [range(stop, near, -1), range(stop, near, -3), range(0, stop, 2**30)]
    spans += [range(u32(start), u32(stop), u32(2**30 + UNIT_POS)), range(UNIT_POS, len(out), 7)]
    put(out, UNIT_POS, 8, [digest(span) for span in spans])


@cube
def first_above(x, limit):
    for i in range(len(x)):
        if x[i] > limit:
            return i
    return -1


@cube
def jumps(x: Array[i32], out: Array[i32]):
    n, odd, nested, once = x[UNIT_POS], -1, 0, 0
    for i in range(n, 0, -1):
        if i % 2 == 0:
            continue
        odd += i
    for i in range(3):
        for j in range(n):
            if j > i + 3:
                break
            nested += j
        for _ in range(1):
            if n > 5:
                break
            once += 1
    if n < 3:
        kind = 1
    elif n < 6:
        kind = x[n] * 2
    else:
        kind = 3
    put(out, UNIT_POS, 8, [odd, nested, once, kind, i32(first_above(x, n))])
    while n < 20:
        n += 3
        if n == 13:
            return
    out[UNIT_POS * 8 + 5] = n
    for i in range(n):
        if i == 21:
            return
    out[UNIT_POS * 8 + 6] = n
    for i in range(n, 22, -1):
        out[UNIT_POS * 8 + 7] = i
        break
    for i in range(3):
        out[UNIT_POS * 8] += i + 1
        return
    out[UNIT_POS * 8] = 0


@cube
def barriers(x: Array[i32], out: Array[i32]):
    """Units that have returned count as having reached each barrier, and do nothing more."""
    tile = cc.shared_array(i32, CUBE_DIM)
    tile[UNIT_POS] = 0
    if ABSOLUTE_POS >= len(x):
        return
    total = x[ABSOLUTE_POS]
    for step in range(1, 4):
        tile[UNIT_POS] = total + 1
        cc.sync_cube()
        total += tile[(UNIT_POS + step) % CUBE_DIM]
        if step * 2 == UNIT_POS:
            return
        out[ABSOLUTE_POS * 2] = total + cc.plane_sum(step)
        cc.sync_cube()
    out[ABSOLUTE_POS * 2 + 1] = total


_COMBINING = ("sum", "prod", "min", "max", "inclusive_sum", "exclusive_sum", "exclusive_prod")


@cube
def planes(x: Array[f32], out: Array[f32]):
    v, row = x[UNIT_POS], out[UNIT_POS * 24 :]
    combined = [getattr(cc, f"plane_{name}")(v) for name in _COMBINING]
    moved = [cc.plane_broadcast(v, 3), cc.plane_shuffle_up(v, 2), cc.plane_shuffle_down(v, 3)]
    votes = [cc.plane_all(v < 2), cc.plane_any(v < 0), cc.plane_elect(), cc.plane_ballot(v < 0)[0]]
    counted = [cc.plane_max(i32(v)), cc.plane_inclusive_prod(i32(v) | 1)]
    put(row, 0, 24, [f32(it) for it in (*combined, *moved, *votes, *counted)])
    cc.sync_plane()
    if v > 0:
        again = [cc.plane_sum(v), cc.plane_exclusive_sum(v), cc.plane_min(v), cc.plane_elect()]
        put(row[16:], 0, 6, [f32(it) for it in (*again, cc.plane_all(v < 2), cc.plane_any(v < 0))])
    if UNIT_POS % 3 == 0:
        return
    cc.sync_plane()
    row[23] = cc.plane_sum(UNIT_POS)


@cube
def vector(
    type: i32,
    scope: i32,
    launcher: i32,
    Größe: i32,
    grosse: i32,
    _value: i32,
    comp_arg_0: i32,
    self: Array[i32],
):
    """In camel case, its name is that of a type."""
    select = type if scope < UNIT_POS else launcher
    min = cc.local_array(cc.Vector[i32, 2], 2)
    floor_div_i32 = Größe // (grosse - 9)
    θ = 变量 = max(select, floor_div_i32) + comp_arg_0
    tileSize = __ = θ * 变量
    min[UNIT_POS] = cc.Vector[i32, 2](tileSize, __ + 1)
    self[UNIT_POS] = min[0][1] + floor_div_i32


@cube
def talk(x: Array[f32], n: i64):
    if UNIT_POS == 1:
        print('100% "quoted" \\n {} %d größe\x1b\0*/', n, UNIT_POS, n < 0, f"x={x[1]}!", u32(n))
        print("no value", end="%")
        print("数" * 7, f32(float("-inf")), i32(-1))
        print(f"{x[1]:7.2f}|{n:#17x}|{u32(n):<9o}|")
    assert UNIT_POS == 1, f"unit {UNIT_POS:02}"
    x[UNIT_POS] = 9


@cube
def few_trips(x: Array[f32], out: Array[f32]):
    """Upstream would unroll these loops, and then fold each body wrongly."""
    for k in range(1):
        out[0] = f32(u32(x[1]) % (u32(1) if f32(k) < 0.5 else u32(2)))
        out[1] = round(f32(k) + 0.5)
    for k in range(0, 48, 32):
        out[2 + k // 32] = f32(k) * x[0]
