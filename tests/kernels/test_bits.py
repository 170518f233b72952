"""The functions of `cubecl.math` that take integers, in every width: run, folded and in Python."""

from typing import TypeVar

import numpy as np
import pytest

from cubecl import (
    ABSOLUTE_POS,
    UNIT_POS,
    Array,
    Vector,
    cube,
    f32,
    i8,
    i16,
    i32,
    i64,
    math,
    u8,
    u16,
    u32,
    u64,
)
from tests.support.suite import assert_same, dtype, edge_values, register

T = TypeVar("T")
INTEGERS = [i8, i16, i32, i64, u8, u16, u32, u64]
UNARY = (math.count_ones, math.leading_zeros, math.trailing_zeros, math.reverse_bits)
BINARY = (math.mul_hi, math.saturating_add, math.saturating_sub, math.div_trunc, math.rem_trunc)
RESULTS = 12


def expected(ty, a, b):
    """In Python's own integers."""
    bits, info = ty.size_bits, np.iinfo(dtype(ty))
    digits = [a >> bit & 1 for bit in range(bits)]
    quotient = b and abs(a) // abs(b) * (-1 if a * b < 0 else 1)
    return [
        sum(digits),
        [*digits[::-1], 1].index(1),
        [*digits, 1].index(1),
        sum(digit << bits - 1 - bit for bit, digit in enumerate(digits)),
        a * b >> bits,
        min(max(a + b, info.min), info.max),
        min(max(a - b, info.min), info.max),
        quotient,
        b and a - quotient * b,
        a.bit_count(),
        a.bit_length(),
        min(max(a, b), 100),
    ]


def table(ty, a, b):
    rows = [[n % 2**64 for n in expected(ty, int(x), int(y))] for x, y in zip(a, b, strict=True)]
    return np.array(rows, np.uint64).astype(dtype(ty))


def operands(ty):
    a, b = (grid.ravel() for grid in np.meshgrid(edge_values(ty), edge_values(ty)))
    noise = np.frombuffer(np.random.default_rng(0).bytes(2 * 287 * ty.size), dtype(ty))
    return np.concatenate([a, noise[:287]]), np.concatenate([b, noise[287:]])


@cube
def results(a, b):
    methods = [a.bit_count(), a.bit_length()]
    return [*(f(a) for f in UNARY), *(f(a, b) for f in BINARY), *methods, math.clamp(a, b, 100)]


@register(8, T=INTEGERS)
@cube
def run(a: Array[T], b: Array[T], out: Array[T]):
    for n, result in enumerate(results(a[ABSOLUTE_POS], b[ABSOLUTE_POS])):
        out[n * len(a) + ABSOLUTE_POS] = T(result)


@pytest.mark.parametrize("ty", INTEGERS, ids=str)
def test_each_width(launch, ty):
    a, b = operands(ty)
    out = np.zeros((RESULTS, len(a)), dtype(ty))
    launch(run, len(a) // 8, 8, a, b, out, checked=False)
    assert_same(out.T, table(ty, a, b))


@pytest.mark.parametrize("ty", INTEGERS, ids=str)
def test_python_takes_the_type_of_a_numpy_scalar(ty):
    a, b = (side[::3] for side in operands(ty))
    rows = [[*(f(x) for f in UNARY), *(f(x, y) for f in BINARY)] for x, y in zip(a, b, strict=True)]
    wrapped = np.array([[n % 2**64 for n in row] for row in rows], np.uint64).astype(dtype(ty))
    assert_same(wrapped, table(ty, a, b)[:, :9])


def test_python_integers_take_the_first_type_that_holds_them():
    assert [math.leading_zeros(n) for n in (1, 2**31, 2**32, 2**63)] == [31, 0, 31, 0]
    assert (math.count_ones(-1), math.reverse_bits(1)) == (32, -(2**31))
    assert (math.div_trunc(-7, 2), math.rem_trunc(-7, 2), math.div_trunc(7, 0)) == (-3, -1, 0)
    with pytest.raises(OverflowError, match="no one integer type holds -1 and 9223372036854775808"):
        math.mul_hi(-1, 2**63)
    with pytest.raises(TypeError, match="float"):
        math.count_ones(1.5)


@register(4)
@cube
def other_operands(v: Array[Vector[u8, 4]], out: Array[i64], counts: Array[u32]):
    i = UNIT_POS
    for n, result in enumerate(results(i16(-300), i16(7))):
        out[n] = i64(result)
    v[i] = math.select(v[i] > 100, math.saturating_add(v[i], 100), math.reverse_bits(v[i]))
    # A count goes into a type of either sign, and adds up in 32 bits.
    counts[i] = math.count_ones(i - 1) * 100 + math.trailing_zeros(i)
    out[RESULTS + i] = math.div_trunc(i - 3, 2) * 10 + math.rem_trunc(i - 3, 2)
    low, high = math.select(i < 2, (f32(i), 1), (f32(-1), 2))
    out[RESULTS + 4 + i] = i64(low) * 10 + high


def test_constants_vectors_and_positions(checked_launch):
    v, out, counts = np.arange(1, 256, 16, np.uint8), np.zeros(20, np.int64), np.zeros(4, np.uint32)
    lanes = [min(n + 100, 255) if n > 100 else int(f"{n:08b}"[::-1], 2) for n in v.tolist()]
    checked_launch(other_operands, 1, 4, v, out, counts)
    assert_same(out[:RESULTS], table(i16, [-300], [7])[0])
    assert v.tolist() == lanes
    assert counts.tolist() == [6464, 0, 101, 100]
    assert out[RESULTS:].tolist() == [-11, -10, -1, 0, 1, 11, -8, -8]
