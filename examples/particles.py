"""One step of particles that fall and bounce, in a structured array and with a struct parameter."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from cubecl import ABSOLUTE_POS, Array, Vector, cube, dtype_of, f32, i32

Vec3 = Vector[f32, Literal[3]]

DIM = 256


class World(NamedTuple):
    gravity: Vec3
    drag: f32
    bounciness: f32


@dataclass
class Particle:
    position: Vec3
    velocity: Vec3
    mass: f32
    bounces: i32

    def advance(self, world: World, dt: f32) -> None:
        self.velocity += (world.gravity - world.drag / self.mass * self.velocity) * dt
        self.position += self.velocity * dt
        if self.position.y < 0:
            self.position.y = -self.position.y
            self.velocity.y *= -world.bounciness
            self.bounces += 1


@cube
def particles(swarm: Array[Particle], world: World, dt: f32) -> None:
    if ABSOLUTE_POS < len(swarm):
        particle = swarm[ABSOLUTE_POS]
        particle.advance(world, dt)
        swarm[ABSOLUTE_POS] = particle


def main() -> None:
    random, gravity, dt = np.random.default_rng(0), (0.0, -9.8, 0.0), 0.1
    swarm = np.zeros(1000, dtype_of(Particle))
    swarm["position"], swarm["mass"] = random.random((1000, 3)), random.uniform(1, 2, 1000)
    swarm["velocity"] = random.standard_normal((1000, 3))
    velocity = swarm["velocity"] * (1 - 0.5 * dt / swarm["mass"][:, None]) + np.array(gravity) * dt
    position = swarm["position"] + velocity * dt
    is_below = position[:, 1] < 0
    position[is_below, 1] *= -1
    velocity[is_below, 1] *= -0.8

    particles.launch_over(len(swarm), swarm, World(Vec3(*gravity), 0.5, 0.8), dt)

    np.testing.assert_allclose(swarm["position"], position, atol=1e-5)
    np.testing.assert_allclose(swarm["velocity"], velocity, atol=1e-5)
    np.testing.assert_array_equal(swarm["bounces"], is_below)
    print(f"a step of {len(swarm)} particles, of which {is_below.sum()} bounce, matches NumPy")


if __name__ == "__main__":
    main()
