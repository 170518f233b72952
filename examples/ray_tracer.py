"""A ray tracer with shadows and reflections, written with structs.

`python -m examples.ray_tracer picture.png` also saves the picture, for which it needs Pillow.
"""

import math
import sys
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cubecl import ABSOLUTE_POS_X, ABSOLUTE_POS_Y, Array, Tensor, Vector, cube, dtype_of, f32

Vec3 = Vector[f32, Literal[3]]

DIM = (32, 8)
BOUNCES = 4
SUN = (-0.48, 0.8, -0.36)
SKY = (0.55, 0.7, 0.95)


class Ray(NamedTuple):
    origin: Vec3
    direction: Vec3

    def at(self, distance: f32) -> Vec3:
        return self.origin + distance * self.direction


class Sphere(NamedTuple):
    center: Vec3
    radius: f32
    color: Vec3
    mirror: f32

    def distance(self, ray: Ray) -> f32:
        offset = self.center - ray.origin
        along = offset.dot(ray.direction)
        inside = along**2 - offset.dot(offset) + self.radius**2
        return along - math.sqrt(inside) if inside > 0 and along > 0 else math.inf


class Hit(NamedTuple):
    distance: f32
    sphere: Sphere


@cube
def nearest(ray: Ray, scene: Array[Sphere]) -> Hit:
    hit = Hit(math.inf, scene[0])
    for sphere in scene:
        if (distance := sphere.distance(ray)) < hit.distance:
            hit = Hit(distance, sphere)
    return hit


@cube
def ray_tracer(scene: Array[Sphere], picture: Tensor[Vec3]) -> None:
    row, column, height, width = ABSOLUTE_POS_Y, ABSOLUTE_POS_X, picture.shape[0], picture.shape[1]
    aim = Vec3(column - width / 2.0, height / 2.0 - row, 1.5 * height)
    ray, color, weight = Ray(Vec3(0), aim / math.sqrt(aim.dot(aim))), Vec3(0), 1.0
    for _ in range(BOUNCES):
        distance, sphere = nearest(ray, scene)
        if distance == math.inf:
            color += weight * Vec3(*SKY) * (1 - ray.direction.y / 2)
            break
        normal = (ray.at(distance) - sphere.center) / sphere.radius
        point = ray.at(distance) + 0.01 * normal
        is_lit = nearest(Ray(point, Vec3(*SUN)), scene).distance == math.inf
        light = max(normal.dot(Vec3(*SUN)), 0) if is_lit else 0.0
        color += weight * (1 - sphere.mirror) * (0.15 + light) * sphere.color
        weight *= sphere.mirror
        ray = Ray(point, ray.direction - 2 * ray.direction.dot(normal) * normal)
    picture[row, column, 0] = color


def reference(scene: NDArray[np.void], height: int, width: int) -> NDArray[np.float64]:
    def distances(origin: NDArray[np.float64], aim: NDArray[np.float64]) -> NDArray[np.float64]:
        offset = scene["center"] - origin[:, None]
        along = (offset * aim[:, None]).sum(-1)
        inside = along**2 - (offset**2).sum(-1) + scene["radius"] ** 2
        return np.where((inside > 0) & (along > 0), along - np.sqrt(abs(inside)), np.inf)

    row, column = np.indices((height, width)).reshape(2, -1)
    aim = np.stack([column - width / 2, height / 2 - row, np.full(len(row), 1.5 * height)], -1)
    aim /= np.linalg.norm(aim, axis=1, keepdims=True)
    origin, color, weight = np.zeros(aim.shape), np.zeros(aim.shape), np.ones((len(aim), 1))
    for _ in range(BOUNCES):
        found = distances(origin, aim)
        sphere, distance = scene[found.argmin(1)], found.min(1, keepdims=True)
        is_hit, mirror = np.isfinite(distance), sphere["mirror"][:, None]
        point = origin + np.where(is_hit, distance, 0) * aim
        normal = is_hit * (point - sphere["center"]) / sphere["radius"][:, None]
        origin = point + 0.01 * normal
        is_lit = np.isinf(distances(origin, np.array([SUN]))).all(1)
        light = (np.maximum(normal @ SUN, 0) * is_lit)[:, None]
        surface = (1 - mirror) * (0.15 + light) * sphere["color"]
        color += weight * np.where(is_hit, surface, np.array(SKY) * (1 - aim[:, 1:2] / 2))
        weight = weight * is_hit * mirror
        aim = aim - 2 * (aim * normal).sum(1, keepdims=True) * normal
    return color.reshape(height, width, 3)


def make_scene() -> NDArray[np.void]:
    spheres = [
        ((0, -101, 6), 100, (0.8, 0.8, 0.75), 0.15),
        ((0, 0, 6), 1, (0.9, 0.9, 0.9), 0.85),
        ((-2.1, -0.3, 5.6), 0.7, (0.9, 0.15, 0.1), 0.2),
        ((1.9, -0.4, 5.2), 0.6, (0.1, 0.3, 0.9), 0.2),
        ((-0.8, -0.72, 4.2), 0.3, (0.95, 0.7, 0.1), 0.3),
        ((0.7, -0.77, 4.0), 0.25, (0.1, 0.7, 0.3), 0.1),
    ]
    return np.array(spheres, dtype_of(Sphere))


def main(path: str | None = None) -> None:
    scene, (height, width) = make_scene(), (720, 1600) if path else (72, 160)
    picture = np.zeros((height, width, 3), np.float32)

    ray_tracer.launch_over((width, height), scene, picture, cube_dim=DIM)

    # Rounding decides what a ray hits at the very edge of a sphere or of a shadow.
    is_close = np.isclose(picture, reference(scene, height, width), atol=0.01)
    assert is_close.mean() > 0.999
    print(f"{is_close.mean():.2%} of a picture of {width} x {height} matches NumPy")
    if path:
        from PIL import Image

        Image.fromarray((255 * picture.clip(0, 1) ** 0.45).astype(np.uint8)).reduce(2).save(path)


if __name__ == "__main__":
    main(*sys.argv[1:])
