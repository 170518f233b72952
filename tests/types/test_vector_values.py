"""Vectors outside kernels."""

import pickle

import numpy as np
import pytest

from cubecl import Vector, bool_, f16, f32, i32, u8

Vec3 = Vector[f32, 3]


def test_lanes_are_rounded_and_named():
    v = Vector[f16, 4](0.1, 1, 2, 3)
    assert (v.x, v.y, v.z, v.w) == tuple(v) == (np.float16(0.1), 1, 2, 3)
    assert (len(v), v[1]) == (4, 1)
    assert np.asarray(v).dtype == np.float16
    assert np.array([v, v], np.float64).tolist() == [list(v)] * 2
    assert repr(Vector[bool_, 2](True)) == "Vector[bool, 2](True, True)"


def test_it_is_an_immutable_value():
    v = Vec3(1, 2, 3)
    assert {v, Vec3(np.array([1, 2, 3])), pickle.loads(pickle.dumps(v))} == {v}
    assert v != Vector[i32, 3](1, 2, 3)
    with pytest.raises(AttributeError, match="immutable"):
        v.x = 0


def test_arithmetic_agrees_with_numpy():
    a, b = np.random.default_rng(0).uniform(1, 2, (2, 3)).astype(np.float32)
    v, w = Vec3(a), Vec3(b)
    assert list(2 - (v + w) * v / -w) == list(2 - (a + b) * a / -b)
    assert list(np.float32(3) * v) == list(3 * a)
    np.testing.assert_allclose(v.cross(w), np.cross(a, b), atol=1e-6)
    np.testing.assert_allclose(v.dot(w), a @ b, rtol=1e-6)


@pytest.mark.parametrize(
    ("mistake", "error", "message"),
    [
        (lambda: Vec3(1, 2), TypeError, "takes one value, or 3 lanes, not 2"),
        (lambda: Vec3(1, 2, "3"), TypeError, "expected a number, got '3'"),
        (lambda: Vector[u8, 2](300), OverflowError, r"a lane of Vector\[u8, 2\]: 300 does not"),
        (lambda: Vec3(0).w, AttributeError, "has no lane w"),
        (lambda: Vec3(0) + Vector[f32, 2](0), TypeError, "cannot mix"),
        (lambda: Vec3(0) + "a", TypeError, "'Vector' and 'str'"),
    ],
)
def test_mistakes_are_named(mistake, error, message):
    with pytest.raises(error, match=message):
        mistake()
