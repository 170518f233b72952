"""Complex numbers as locals, against Python's."""

import cmath
import itertools
from typing import TypeVar

import numpy as np
import pytest

from cubecl import (
    ABSOLUTE_POS,
    UNIT_POS,
    Array,
    Tensor,
    complex64,
    complex128,
    cube,
    f32,
    f64,
    i32,
    plane_sum,
)
from tests.support.suite import register

T = TypeVar("T")
HALF = np.complex64(0.5)


def formulas(z, w):
    return (
        *(z + w - 1j, 2 - z * w, (1 + 2j) * z.real - w * 0.5, 1j - z, -z.conjugate(), +z),
        *(z / w, 3 / z, w / 4, 1j / z.imag, z**5, z**-2, z**0, z**w, z**0.5, 2**z, abs(z)),
        *(cmath.exp(z), cmath.exp(1j * z.real), cmath.log(z), cmath.sqrt(z), cmath.sqrt(z.real)),
        *(cmath.phase(z), cmath.rect(*cmath.polar(z)), sum([z, w, 1]), z if z.real > 0 else 0.5),
    )


traced_formulas = cube(formulas)


@register(32, T=(f32, f64))
@cube
def evaluate(x: Tensor[T], out: Tensor[T]):
    i = ABSOLUTE_POS
    results = traced_formulas(complex(x[0, i], x[1, i]), x[2, i] + x[3, i] * 1j)
    for row, result in enumerate(results):
        out[row, i, 0], out[row, i, 1] = complex(result).real, complex(result).imag


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_arithmetic_and_functions(launch, dtype):
    x = np.random.default_rng(0).uniform(-2, 2, (4, 64)).astype(dtype)
    expected = np.array([formulas(complex(a, b), complex(c, d)) for a, b, c, d in x.T.tolist()]).T
    out = np.zeros((*expected.shape, 2), dtype)
    launch(evaluate, 2, 32, x, out)
    np.testing.assert_allclose(out @ [1, 1j], expected, rtol=16 * np.finfo(dtype).eps)


@register(60)
@cube
def extremes(x: Tensor[f32], out: Tensor[f32]):
    i = ABSOLUTE_POS
    z = complex(x[i, 0], x[i, 1])
    for row, result in enumerate((cmath.sqrt(z), cmath.log(z), z / (z * 0.5))):
        out[row, i, 0], out[row, i, 1] = result.real, result.imag


def test_extreme_parts_and_branch_cuts(launch):
    parts = [0.0, -0.0, 1e-30, 1e-3, 1.0, -1.0, 1e30, -1e38]
    x = np.array([z for z in itertools.product(parts, parts) if any(z)], np.float32)
    out = np.zeros((3, len(x), 2), np.float32)
    launch(extremes, 1, len(x), x, out)
    z = x.view(np.complex64)[:, 0].astype(np.complex128)
    for found, expected in zip(out, (np.sqrt(z), np.log(z), z / z * 2), strict=True):
        np.testing.assert_allclose(found[:, 0], expected.real, 1e-6, atol=1e-37)
        np.testing.assert_allclose(found[:, 1], expected.imag, 1e-6, atol=1e-15)


@register(32, refused_by={"metal"})
@cube
def escape(x: Array[f64], steps: Array[i32]):
    c = complex(x[2 * UNIT_POS], x[2 * UNIT_POS + 1])
    z, n = 0j, 0
    while n < 20 and abs(z) < 2:
        z = z * z + c
        n += 1
    x[2 * UNIT_POS], x[2 * UNIT_POS + 1], steps[UNIT_POS] = z.real, z.imag, n


def test_a_loop_takes_the_precision_of_what_it_adds(launch):
    c = np.linspace(-1.5 + 0.1j, 0.5 + 0.6j, 32)
    z, expected = np.zeros_like(c), np.zeros(32)
    for _ in range(20):
        is_running = abs(z) < 2
        z, expected = np.where(is_running, z * z + c, z), expected + is_running
    steps = np.zeros(32, np.int32)
    launch(escape, 1, 32, c.view(np.float64), steps)
    np.testing.assert_array_equal(steps, expected)
    np.testing.assert_allclose(c, z, 1e-12)


@register(4, refused_by={"metal"})
@cube
def converted(out: Array[f64]):
    third = complex(1, UNIT_POS) / 3
    wide: complex128 = third
    z = complex64(UNIT_POS, 2)
    total = plane_sum(z)
    if UNIT_POS == 1:
        out[0], out[1], out[2], out[3] = wide.imag, complex64(wide).imag, total.real, total.imag
        tests = (
            z == 1 + 2j,
            z * HALF != 1,
            bool(z),
            not z - z,
            cmath.isfinite(z),
            cmath.isinf(z / 0),
        )
        out[4] = sum(i32(test) for test in tests) + i32(cmath.isnan(z))


def test_casts_truth_and_planes(launch):
    out = np.zeros(5)
    launch(converted, 1, 4, out)
    assert out.tolist() == [1 / 3, np.float32(1 / 3), 6, 8, 6]
