"""Images whose pixels each take their own number of steps: Mandelbrot, and a ray marcher."""

import math

import numpy as np
from numba import prange

from benches.ordinary.science.common import F, Problem, inline, jit
from cubecl import (
    ABSOLUTE_POS_X,
    ABSOLUTE_POS_Y,
    Tensor,
    Vector,
    cube,
    f32,
    i32,
)


@cube
def mandelbrot(out: Tensor[i32], limit: i32):
    y, x = ABSOLUTE_POS_Y, ABSOLUTE_POS_X
    h, w = out.shape
    if y < h and x < w:
        cr, ci = -2.0 + 3.0 * f32(x) / f32(w), -1.2 + 2.4 * f32(y) / f32(h)
        zr, zi, n = 0.0, 0.0, 0
        while n < limit and zr * zr + zi * zi <= 4.0:
            zr, zi = zr * zr - zi * zi + cr, 2.0 * zr * zi + ci
            n += 1
        out[y, x] = n


@jit
def numba_mandelbrot(out, limit):
    h, w = out.shape
    for row in prange(h):
        y = row * 37 % h  # prange splits statically, so scatter the costly rows
        for x in range(w):
            cr, ci = F(-2) + F(3) * F(x) / F(w), F(-1.2) + F(2.4) * F(y) / F(h)
            zr, zi, n = F(0), F(0), 0
            while n < limit and zr * zr + zi * zi <= F(4):
                zr, zi = zr * zr - zi * zi + cr, F(2) * zr * zi + ci
                n += 1
            out[y, x] = n


def _mandelbrot(rng):
    out = np.zeros((512, 512), np.int32)
    return Problem(
        mandelbrot, (32, 32), (16, 16), (out, 256), out, numba_mandelbrot, tolerance=0, misses=0.01
    )


@cube
def vec3(x, y, z):
    return Vector[f32, 4](x, y, z, 0.0)  # Vector[f32, 3] is refused


@cube
def length(v):
    return math.sqrt(v.dot(v))


@cube
def scene(p):
    """The distance to the nearest of a ball, a rounded box and the floor."""
    ball = length(p - vec3(0.0, 0.0, 3.0)) - 1.0
    box = length(max(abs(p - vec3(1.6, -0.5, 3.0)) - 0.4, 0.0)) - 0.05
    return min(ball, box, p[1] + 1.0)


@cube
def raymarch(out: Tensor[f32]):
    y, x = ABSOLUTE_POS_Y, ABSOLUTE_POS_X
    h, w = out.shape
    if y < h and x < w:
        ray = vec3(2.0 * f32(x) / f32(w) - 1.0, 1.0 - 2.0 * f32(y) / f32(h), 1.0)
        ray = ray / length(ray)
        t, shade = 0.0, 0.0
        for _ in range(64):
            p = ray * t
            d = scene(p)
            if d < 1e-3:
                shade = max(scene(p + vec3(0.006, 0.006, -0.006)) - d, 0.0) * 100.0
                break
            t += d
            if t > 20.0:
                break
        out[y, x] = shade


@inline
def numba_scene(x, y, z):
    z -= F(3)
    ball = math.sqrt(x * x + y * y + z * z) - F(1)
    a, b = max(abs(x - F(1.6)) - F(0.4), F(0)), max(abs(y + F(0.5)) - F(0.4), F(0))
    c = max(abs(z) - F(0.4), F(0))
    return min(ball, math.sqrt(a * a + b * b + c * c) - F(0.05), y + F(1))


@jit
def numba_raymarch(out):
    h, w = out.shape
    for row in prange(h):
        y = row * 37 % h
        for x in range(w):
            u, v = F(2) * F(x) / F(w) - F(1), F(1) - F(2) * F(y) / F(h)
            r = F(1) / math.sqrt(u * u + v * v + F(1))
            u, v, t, shade = u * r, v * r, F(0), F(0)
            for _ in range(64):
                d = numba_scene(u * t, v * t, r * t)
                if d < F(1e-3):
                    e = numba_scene(u * t + F(0.006), v * t + F(0.006), r * t - F(0.006))
                    shade = max(e - d, F(0)) * F(100)
                    break
                t += d
                if t > F(20):
                    break
            out[y, x] = shade


def _raymarch(rng, n=256):
    out = np.zeros((n, n), F)
    return Problem(
        raymarch,
        (n // 16, n // 16),
        (16, 16),
        (out,),
        out,
        numba_raymarch,
        tolerance=1e-2,
        misses=0.01,
    )


CASES = {"mandelbrot": _mandelbrot, "raymarch": _raymarch}
