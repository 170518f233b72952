"""`cubecl.random.Philox`: its known answers, the words that each draw takes, its distributions."""

import math
from typing import TypeVar

import numpy as np
import pytest

from cubecl import ABSOLUTE_POS, Array, bf16, cube, e4m3, f16, f32, f64, i32, i64, u32, u64
from cubecl.random import Philox
from tests.support.suite import dtype, register

T = TypeVar("T")
# The lines "philox4x32 10" of tests/kat_vectors in Random123: the counter, the key, the result.
KNOWN_ANSWERS = """
    00000000 00000000 00000000 00000000 00000000 00000000 6627e8d5 e169c58d bc57ac4c 9b00dbd8
    ffffffff ffffffff ffffffff ffffffff ffffffff ffffffff 408f276d 41c83b0e a20bc7c6 6d5451fd
    243f6a88 85a308d3 13198a2e 03707344 a4093822 299f31d0 d16cfe09 94fdcceb 5001e420 24126ea1
"""
KNOWN = np.array([int(word, 16) for word in KNOWN_ANSWERS.split()], "<u4").reshape(3, 10)
SEED = 0x0123_4567_89AB_CDEF


def philox(block, subsequence, seed):
    """A block, from the paper's description."""
    words = [block % 2**32, block >> 32, subsequence % 2**32, subsequence >> 32]
    key = [seed % 2**32, seed >> 32]
    for _ in range(10):
        left, right = divmod(words[0] * 0xD2511F53, 2**32), divmod(words[2] * 0xCD9E8D57, 2**32)
        words = [right[0] ^ words[1] ^ key[0], right[1], left[0] ^ words[3] ^ key[1], left[1]]
        key = [(key[0] + 0x9E3779B9) % 2**32, (key[1] + 0xBB67AE85) % 2**32]
    return words


def stream(subsequence, count):
    return [word for block in range(-(-count // 4)) for word in philox(block, subsequence, SEED)]


@register(4)
@cube
def from_block(inputs: Array[u64], out: Array[u32]):
    i = ABSOLUTE_POS
    rng = Philox(inputs[3 * i + 2], inputs[3 * i + 1])
    rng._next_block = inputs[3 * i]  # No test can draw 2**66 words to get there.
    for n in range(8):
        out[8 * i + n] = rng.bits()


def test_known_answers(launch):
    inputs, out = KNOWN[:, :6].copy().view("<u8"), np.zeros((3, 8), np.uint32)
    launch(from_block, 1, 4, inputs, out)
    assert out[:, :4].tolist() == KNOWN[:, 6:].tolist()
    assert [philox(*row) for row in inputs.tolist()] == KNOWN[:, 6:].tolist()
    assert out[:, 4:].tolist() == [philox((n + 1) % 2**64, *rest) for n, *rest in inputs.tolist()]


@cube
def skip(rng, count):
    for _ in range(count):
        rng.bits()


@register(8, refused_by={"metal"})
@cube
def draws(seed: u64, out: Array[f64]):
    i = ABSOLUTE_POS
    rng = Philox(seed, i)
    skip(rng, i % 7)
    results = [rng.uniform(), rng.uniform(np.float64), rng.normal(), rng.bits(), rng.normal()]
    for n, result in enumerate([*results, rng.below(256), rng.below(0), rng.bits()]):
        out[8 * i + n] = f64(result)


def test_each_word_is_used_once_and_in_order(launch):
    out = np.zeros((64, 8))
    launch(draws, 8, 8, SEED, out, checked=False)
    for unit, row in enumerate(out):
        a, b, c, d, e, f, g, _, h = stream(unit, 16)[unit % 7 :][:9]
        radius, angle = math.sqrt(-2 * math.log((d + 0.5) / 2**32)), math.tau * (e >> 8) / 2**24
        exact = [(a >> 8) / 2**24, ((c << 32 | b) >> 11) / 2**53, f, g >> 24, 0, h]
        assert row[[0, 1, 3, 5, 6, 7]].tolist() == exact
        pair = [radius * math.cos(angle), radius * math.sin(angle)]
        np.testing.assert_allclose(row[[2, 4]], pair, atol=1e-5)


@register(1, refused_by={"hip", "metal"})
@cube
def extremes(word: u32, out: Array[f64]):
    rng = Philox(0, 0)
    rng._words = word, word, word, word
    for n, ty in enumerate((e4m3, bf16, f16, f32, f64)):
        rng._words_left = 4
        out[n] = f64(rng.uniform(ty))
    for n, ty in enumerate((f32, f64), 5):
        rng._words_left = 4
        out[n] = rng.normal(ty)


def test_the_least_and_the_greatest_words(launch):
    low, high = np.zeros((2, 7))
    launch(extremes, 1, 1, 0, low)
    launch(extremes, 1, 1, 2**32 - 1, high)
    np.testing.assert_allclose(low, [0, 0, 0, 0, 0, 6.764, 9.493], rtol=1e-4)
    assert high.tolist() == [*(1 - 2.0**-digits for digits in (4, 8, 11, 24, 53)), 0, 0]


@register(8, T=[f32, f64])
@cube
def floats(seed: u64, uniform: Array[T], normal: Array[T], units: i32):
    rng = Philox(seed, ABSOLUTE_POS)
    for i in range(ABSOLUTE_POS, len(uniform), units):
        uniform[i], normal[i] = rng.uniform(T), rng.normal(T)


def distance_from_uniform(samples):
    """Kolmogorov's statistic, which is over 1.95 once in a thousand times."""
    steps = (np.arange(samples.size) + 0.5) / samples.size
    return abs(np.sort(samples, axis=None) - steps).max() * math.sqrt(samples.size)


@pytest.mark.parametrize("ty", [f32, f64], ids=str)
def test_floats_have_their_distributions(launch, ty):
    uniform, normal = np.zeros((2, 200, 1024), dtype(ty))
    launch(floats, 128, 8, SEED, uniform, normal, 1024, checked=False)
    assert distance_from_uniform(uniform) < 1.95
    assert distance_from_uniform(np.vectorize(math.erfc)(normal / -math.sqrt(2)) / 2) < 1.95
    assert abs((normal**4).mean() - 3) < 4 * math.sqrt(96 / normal.size)
    # With the next draw, with the next unit's, and between the two of Box and Muller's pairs.
    pairs = [(a[1:], a[:-1]) for x in (uniform, normal) for a in (x, x.T)]
    for left, right in [*pairs, (uniform, normal), (normal[::2] ** 2, normal[1::2] ** 2)]:
        assert abs(np.corrcoef(left.ravel(), right.ravel())[0, 1]) < 4 / math.sqrt(left.size)


@register(8, T=[u32, i64])
@cube
def integers(seed: u64, n: T, out: Array[T]):
    rng = Philox(seed, ABSOLUTE_POS)
    for k in range(3):
        out[3 * ABSOLUTE_POS + k] = rng.below(n)


# Taking a remainder, or the high half of a product, would make some results twice as likely here.
@pytest.mark.parametrize(("ty", "n"), [(u32, 6), (u32, 3 << 30), (i64, 3 << 30), (i64, 3 << 61)])
def test_below_is_unbiased(launch, ty, n):
    out = np.zeros(3 * 8 * 2400, dtype(ty))
    launch(integers, 2400, 8, SEED, n, out, checked=False)
    assert 0 <= out.min() <= out.max() < n
    for classes in (out % 6, out // (n // 6)):
        counts = np.bincount(classes.astype(int), minlength=6)
        assert ((counts - out.size / 6) ** 2 / (out.size / 6)).sum() < 20.5  # Once in a thousand.
