"""Matrices of every shape and layout, on registers of every width."""

import itertools
from typing import TypeVar

import numpy as np
import pytest

from cubecl import Array, bf16, cmma, cube, f16, f32, i8, i32
from cubecl._backends.cpu import toolchain
from cubecl.cmma import Matrix, MatrixIdent, MatrixLayout
from tests.support.suite import dtype

T, Sum = TypeVar("T"), TypeVar("Sum")
ROWS, COLUMNS = MatrixLayout.RowMajor, MatrixLayout.ColMajor
# Each fragment of each shape is loaded in both layouts, and the sum is stored in both.
CASES = list(itertools.product([(16, 16, 16), (32, 8, 16), (8, 32, 16)], [ROWS, COLUMNS]))
STRIDE, TILE = 48, 32 * 48


def products(a: Array[T], b: Array[T], c: Array[Sum]):
    for number, (mnk, layout) in enumerate(CASES):
        left, right = Matrix(T, MatrixIdent.A, *mnk, layout), Matrix(T, MatrixIdent.B, *mnk, layout)
        total = Matrix(Sum, MatrixIdent.Accumulator, *mnk)
        cmma.load(left, a, STRIDE)
        cmma.load(right, b, STRIDE)
        cmma.load_with_layout(total, c[number * TILE :], STRIDE, layout)
        cmma.execute(left, right, total, total)
        cmma.store(c[number * TILE :], total, STRIDE, layout)


@pytest.mark.parametrize("register_bytes", [16, 32, 64])
@pytest.mark.parametrize(("factor", "total"), [(f16, f16), (i8, i32), (bf16, f32)], ids=str)
def test_every_shape_and_layout(monkeypatch, register_bytes, factor, total):
    monkeypatch.setattr(toolchain, "register_bytes", lambda: register_bytes)
    rng = np.random.default_rng(0)
    a, b = rng.integers(-9, 9, (2, 32, STRIDE)).astype(dtype(factor))
    c = rng.integers(-9, 9, (len(CASES), 32, STRIDE)).astype(dtype(total))
    expected = c.copy()
    cube(products).launch(1, 32, a, b, c)
    for tile, ((m, n, k), layout) in zip(expected, CASES, strict=True):
        left, right, sums = (x if layout is ROWS else x.T for x in (a, b, tile))
        sums[:m, :n] += (left[:m, :k].astype(float) @ right[:k, :n].astype(float)).astype(c.dtype)
    np.testing.assert_array_equal(c, expected)
