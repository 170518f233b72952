"""Kernels written with structs, each beside the same kernel written with scalars."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from benches.measure import expression, race
from benches.results import OURS, Row, within
from cubecl import ABSOLUTE_POS, ABSOLUTE_POS_X, ABSOLUTE_POS_Y, Array, Tensor, cube, f32, i32
from examples import particles, ray_tracer
from examples.ray_tracer import BOUNCES, SKY, SUN

SCALARS = "cubecl, with scalars"


@cube
def nearest(ox, oy, oz, dx, dy, dz, scene):
    best = math.inf
    cx, cy, cz, radius, red, green, blue, mirror = [scene[k] for k in range(8)]
    for s in range(len(scene) // 8):
        x, y, z = scene[8 * s] - ox, scene[8 * s + 1] - oy, scene[8 * s + 2] - oz
        along = x * dx + y * dy + z * dz
        inside = along**2 - (x * x + y * y + z * z) + scene[8 * s + 3] ** 2
        distance = along - math.sqrt(inside) if inside > 0 and along > 0 else math.inf
        if distance < best:
            best = distance
            cx, cy, cz, radius, red, green, blue, mirror = [scene[8 * s + k] for k in range(8)]
    return best, cx, cy, cz, radius, red, green, blue, mirror


@cube
def trace_with_scalars(scene: Array[f32], picture: Tensor[f32]):
    row, column, height, width = ABSOLUTE_POS_Y, ABSOLUTE_POS_X, picture.shape[0], picture.shape[1]
    dx, dy, dz = f32(column - width / 2.0), f32(height / 2.0 - row), f32(1.5 * height)
    size = math.sqrt(dx * dx + dy * dy + dz * dz)
    dx, dy, dz = dx / size, dy / size, dz / size
    ox, oy, oz, r, g, b, weight = 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 1.0
    for _ in range(BOUNCES):
        t, cx, cy, cz, radius, red, green, blue, mirror = nearest(ox, oy, oz, dx, dy, dz, scene)
        if t == math.inf:
            r += weight * SKY[0] * (1 - dy / 2)
            g += weight * SKY[1] * (1 - dy / 2)
            b += weight * SKY[2] * (1 - dy / 2)
            break
        px, py, pz = ox + t * dx, oy + t * dy, oz + t * dz
        nx, ny, nz = (px - cx) / radius, (py - cy) / radius, (pz - cz) / radius
        ox, oy, oz = px + 0.01 * nx, py + 0.01 * ny, pz + 0.01 * nz
        is_lit = nearest(ox, oy, oz, f32(SUN[0]), f32(SUN[1]), f32(SUN[2]), scene)[0] == math.inf
        light = max(nx * SUN[0] + ny * SUN[1] + nz * SUN[2], 0) if is_lit else 0.0
        share = weight * (1 - mirror) * (0.15 + light)
        r, g, b = r + share * red, g + share * green, b + share * blue
        weight *= mirror
        twice = 2 * (dx * nx + dy * ny + dz * nz)
        dx, dy, dz = dx - twice * nx, dy - twice * ny, dz - twice * nz
    picture[row, column, 0], picture[row, column, 1], picture[row, column, 2] = r, g, b


def _rays(side):
    scene, picture = ray_tracer.make_scene(), np.empty((side // 2, side, 3), np.float32)
    expected = ray_tracer.reference(scene, side // 2, side)

    def check(once):
        picture.fill(np.nan)
        once()
        assert np.isclose(picture, expected, atol=0.01).mean() > 0.995

    size = side, side // 2
    ours = ray_tracer.ray_tracer, size, scene, picture
    return ours, (trace_with_scalars, size, scene.view(np.float32), picture), check


@cube
def step_with_scalars(
    swarm: Array[f32], gx: f32, gy: f32, gz: f32, drag: f32, bounciness: f32, dt: f32
):
    first = 8 * ABSOLUTE_POS
    if first >= len(swarm):
        return
    x, y, z, vx, vy, vz, mass, bounces = [swarm[first + k] for k in range(8)]
    vx += (gx - drag / mass * vx) * dt
    vy += (gy - drag / mass * vy) * dt
    vz += (gz - drag / mass * vz) * dt
    x, y, z = x + vx * dt, y + vy * dt, z + vz * dt
    if y < 0:
        y, vy, bounces = -y, vy * -bounciness, bounces + 1
    for k, value in enumerate((x, y, z, vx, vy, vz, mass, bounces)):
        swarm[first + k] = value


def _particles(side):
    start = np.random.default_rng(0).uniform(1, 2, (side * side // 4, 8)).astype(np.float32)
    start[:, 7], dt = 0, 1e-4
    flat = start.copy()
    velocity = start[:, 3:6] * (1 - 0.5 * dt / start[:, 6:7]) + np.array([0, -9.8, 0]) * dt

    def check(once):
        flat[...] = start
        once()
        np.testing.assert_allclose(flat[:, :6], np.c_[start[:, :3] + velocity * dt, velocity], 1e-6)

    swarm = flat.view(particles.dtype_of(particles.Particle))
    world = particles.World(particles.Vec3(0, -9.8, 0), 0.5, 0.8)
    ours = particles.particles, len(flat), swarm, world, dt
    return ours, (step_with_scalars, len(flat), flat, 0.0, -9.8, 0.0, 0.5, 0.8, dt), check


@cube
def escape(steps: Tensor[i32], scale: f32):
    c = complex(ABSOLUTE_POS_X * scale - 2, ABSOLUTE_POS_Y * scale - 1.25)
    z, n = 0j, 0
    while n < 100 and z.real**2 + z.imag**2 < 4:
        z = z * z + c
        n += 1
    steps[ABSOLUTE_POS_Y, ABSOLUTE_POS_X] = n


@cube
def escape_with_scalars(steps: Tensor[i32], scale: f32):
    a, b = ABSOLUTE_POS_X * scale - 2, ABSOLUTE_POS_Y * scale - 1.25
    x, y, n = 0.0, 0.0, 0
    while n < 100 and x**2 + y**2 < 4:
        x, y = x * x - y * y + a, 2 * x * y + b
        n += 1
    steps[ABSOLUTE_POS_Y, ABSOLUTE_POS_X] = n


def _mandelbrot(side):
    steps, scale = np.empty((side, side), np.int32), 2.5 / side
    c = np.add.outer((np.arange(side) * scale - 1.25) * 1j, np.arange(side) * scale - 2)
    z, expected = np.zeros_like(c), np.zeros(c.shape)
    for _ in range(100):
        is_running = abs(z) < 2
        z, expected = np.where(is_running, z * z + c, z), expected + is_running

    def check(once):
        steps.fill(-1)
        once()
        assert (steps == expected).mean() > 0.99

    return *((it, (side, side), steps, scale) for it in (escape, escape_with_scalars)), check


class Sample(NamedTuple):
    value: f32
    weight: f32


@dataclass
class Moments:
    weight: f32 = 0
    mean: f32 = 0
    squares: f32 = 0

    def add(self, sample):
        if sample.weight <= 0:
            return
        self.weight += sample.weight
        change = sample.value - self.mean
        self.mean += change * sample.weight / self.weight
        self.squares += sample.weight * change * (sample.value - self.mean)


@cube
def variance(x: Tensor[f32], w: Tensor[f32], out: Array[f32]):
    moments = Moments()
    for i in range(len(x)):
        moments.add(Sample(x[i, ABSOLUTE_POS], w[i, ABSOLUTE_POS]))
    out[ABSOLUTE_POS] = moments.squares / moments.weight


@cube
def variance_with_scalars(x: Tensor[f32], w: Tensor[f32], out: Array[f32]):
    total, mean, squares = 0.0, 0.0, 0.0
    for i in range(len(x)):
        value, weight = x[i, ABSOLUTE_POS], w[i, ABSOLUTE_POS]
        if weight <= 0:
            continue
        total += weight
        change = value - mean
        mean += change * weight / total
        squares += weight * change * (value - mean)
    out[ABSOLUTE_POS] = squares / total


def _variance(side):
    x, w = np.random.default_rng(0).standard_normal((2, 64, 16 * side), np.float32)
    out, weights = np.empty(16 * side, np.float32), np.maximum(w, 0)
    expected = np.average((x - np.average(x, 0, weights)) ** 2, 0, weights)

    def check(once):
        out.fill(np.nan)
        once()
        np.testing.assert_allclose(out, expected, 1e-4)

    return *((it, len(out), x, w, out) for it in (variance, variance_with_scalars)), check


CASES = {
    "a ray tracer with Ray, Hit and an array of Sphere": _rays,
    "a step of an array of Particle": _particles,
    "Mandelbrot with complex numbers": _mandelbrot,
    "a running variance in a dataclass": _variance,
}


def beside_scalars(settings):
    for work, prepare in CASES.items():
        *launches, check = prepare(128 if settings.quick else 512)
        contenders = {
            name: expression("launch(*args)", launch=kernel.launch_over, args=args)
            for name, (kernel, *args) in zip((OURS, SCALARS), launches, strict=True)
        }
        times = race(settings, contenders, check)
        yield Row(f"Structs: {work}", times, [within(times, SCALARS, 1.1)])
