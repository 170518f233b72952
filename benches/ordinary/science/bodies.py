"""Moving bodies: the forces between all pairs, and a step of particles stored as records."""

import math
from functools import partial
from typing import TypeVar

import numpy as np
from numba import prange

from benches.ordinary.science.common import F, Problem, jit
from benches.ordinary.science.graphics import vec3
from cubecl import (
    ABSOLUTE_POS,
    CUBE_DIM,
    UNIT_POS,
    Tensor,
    cube,
    f32,
    shared_array,
    sync_cube,
    unroll,
)
from cubecl.math import rsqrt

T = TypeVar("T")


@cube
def nbody(p: Tensor[T], acc: Tensor[T]):
    """The rows of `p` are x, y, z and mass."""
    i, n = ABSOLUTE_POS, p.shape[1]
    if i < n:
        x, y, z = p[0, i], p[1, i], p[2, i]
        ax, ay, az = 0.0, 0.0, 0.0
        for j in range(n):
            dx, dy, dz = p[0, j] - x, p[1, j] - y, p[2, j] - z
            r = rsqrt(dx * dx + dy * dy + dz * dz + 0.01)
            s = p[3, j] * r * r * r
            ax += dx * s
            ay += dy * s
            az += dz * s
        acc[0, i], acc[1, i], acc[2, i] = ax, ay, az


@cube
def nbody_tiled(p: Tensor[T], acc: Tensor[T]):
    """The same, with the other bodies staged in shared memory."""
    i, n = ABSOLUTE_POS, p.shape[1]
    tile = shared_array(T, (4, CUBE_DIM))
    x, y, z = p[0, i], p[1, i], p[2, i]
    ax, ay, az = 0.0, 0.0, 0.0
    for start in range(0, n, CUBE_DIM):
        for c in unroll(range(4)):
            tile[c, UNIT_POS] = p[c, start + UNIT_POS]
        sync_cube()
        for j in range(CUBE_DIM):
            dx, dy, dz = tile[0, j] - x, tile[1, j] - y, tile[2, j] - z
            r = rsqrt(dx * dx + dy * dy + dz * dz + 0.01)
            s = tile[3, j] * r * r * r
            ax += dx * s
            ay += dy * s
            az += dz * s
        sync_cube()
    if i < n:
        acc[0, i], acc[1, i], acc[2, i] = ax, ay, az


@jit
def numba_nbody(p, acc):
    n, t = p.shape[1], p.dtype.type
    for i in prange(n):
        x, y, z = p[0, i], p[1, i], p[2, i]
        ax, ay, az = t(0), t(0), t(0)
        for j in range(n):
            dx, dy, dz = p[0, j] - x, p[1, j] - y, p[2, j] - z
            r = t(1) / np.sqrt(dx * dx + dy * dy + dz * dz + t(0.01))
            s = p[3, j] * r * r * r
            ax += dx * s
            ay += dy * s
            az += dz * s
        acc[0, i], acc[1, i], acc[2, i] = ax, ay, az


def _nbody(kernel, dtype, rng, n=2048):
    p, acc = rng.random((4, n)).astype(dtype), np.zeros((3, n), dtype)
    return Problem(kernel, n // 128, 128, (p, acc), acc, numba_nbody)


@cube
def particles(src: Tensor[f32], dst: Tensor[f32], dt: f32):
    """Each row is a `PARTICLE`, seen as eight floats."""
    i = ABSOLUTE_POS
    if i < len(src):
        p, v = vec3(src[i, 0], src[i, 1], src[i, 2]), vec3(src[i, 3], src[i, 4], src[i, 5])
        v[1] = v[1] - 9.8 * dt
        p += v * dt
        if p[1] < 0.0:
            p[1], v[1] = -p[1], -0.9 * v[1]
        for k in unroll(range(3)):
            dst[i, k], dst[i, 3 + k] = p[k], v[k]
        c, s = math.cos(v.dot(v) * dt), math.sin(v.dot(v) * dt)
        dst[i, 6], dst[i, 7] = src[i, 6] * c - src[i, 7] * s, src[i, 6] * s + src[i, 7] * c


PARTICLE = np.dtype([("p", F, 3), ("v", F, 3), ("psi", np.complex64)])


@jit
def numba_particles(src, dst, dt):
    for i in prange(len(src)):
        a, b = src[i], dst[i]
        vx, vy, vz = a.v[0], a.v[1] - F(9.8) * dt, a.v[2]
        y = a.p[1] + vy * dt
        if y < 0:
            y, vy = -y, F(-0.9) * vy
        b.p[0], b.p[1], b.p[2] = a.p[0] + vx * dt, y, a.p[2] + vz * dt
        b.v[0], b.v[1], b.v[2] = vx, vy, vz
        phase = (vx * vx + vy * vy + vz * vz) * dt
        b.psi = a.psi * complex(math.cos(phase), math.sin(phase))


def _particles(rng, n=1 << 17):
    src, dst = rng.standard_normal((n, 8), F), np.zeros((n, 8), F)

    def peer(src, dst, dt):
        numba_particles(src.view(PARTICLE)[:, 0], dst.view(PARTICLE)[:, 0], dt)

    return Problem(particles, n // 256, 256, (src, dst, F(0.01)), dst, peer, misses=1e-4)


CASES = {
    "nbody_f32": partial(_nbody, nbody, np.float32),
    "nbody_f64": partial(_nbody, nbody, np.float64),
    "nbody_tiled_f32": partial(_nbody, nbody_tiled, np.float32),
    "nbody_tiled_f64": partial(_nbody, nbody_tiled, np.float64),
    "particles": _particles,
}
