"""Random numbers, in the kernel language."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

from cubecl._compiler import frontend
from cubecl._language.declaring import builtin, emit, library, stands_for
from cubecl._language.floats import FRACTION_BITS
from cubecl._language.integers import leading_zeros, mul_hi
from cubecl._language.math import cos, log, sin, sqrt
from cubecl._language.scalars import f32, f64, i32, u32, u64

# From "Parallel Random Numbers: As Easy as 1, 2, 3", by Salmon, Moraes, Dror and Shaw (2011).
_MULTIPLIERS = (0xD2511F53, 0xCD9E8D57)
_KEY_STEPS = (0x9E3779B9, 0xBB67AE85)
_ROUNDS = 10


@library()
def _block(number: int, subsequence: int, seed: int) -> tuple[int, int, int, int]:
    """Philox4x32-10. The low word of each operand comes first."""
    a, b, c, d = u32(number), u32(number >> 32), u32(subsequence), u32(subsequence >> 32)
    low_key, high_key = u32(seed), u32(seed >> 32)
    m, n = _MULTIPLIERS
    for _ in range(_ROUNDS):
        a, b, c, d = mul_hi(c, n) ^ b ^ low_key, c * n, mul_hi(a, m) ^ d ^ high_key, a * m
        low_key, high_key = low_key + _KEY_STEPS[0], high_key + _KEY_STEPS[1]
    return a, b, c, d


@builtin
def _float_type(method: str, ty: Any) -> Any:
    return frontend.numeric.float_type(method, ty)


def _require_integer(user: str, value: Any) -> None:
    raise TypeError(f"{user} can only be called by a function marked @cube")


@stands_for(_require_integer, folds=False)
def _(user: str, value: Any) -> None:
    return emit(frontend.numeric.require_integer, user, value)


@builtin
def _as_type_of(bound: int, value: int) -> int:
    return emit(frontend.numeric.as_type_of, bound, value)


@dataclass
class _Spare:
    """The second of a pair of normal numbers, until it is asked for."""

    value: Any
    is_there: bool = False


@dataclass(init=False)
class Philox:
    """A unit's stream of random numbers: `rng = Philox(seed, ABSOLUTE_POS)`.

    Equal seeds and subsequences give equal streams, on any device. Any others are independent.
    """

    _seed: u64
    _subsequence: u64
    _next_block: u64
    _words: tuple[u32, u32, u32, u32]
    _words_left: i32
    _spare_f32: _Spare
    _spare_f64: _Spare

    def __init__(self, seed: int, subsequence: int) -> None:
        _require_integer("Philox()", seed)
        _require_integer("Philox()", subsequence)
        self._seed, self._subsequence, self._next_block = u64(seed), u64(subsequence), 0
        self._words, self._words_left = (u32(0), u32(0), u32(0), u32(0)), 0
        self._spare_f32, self._spare_f64 = _Spare(f32(0)), _Spare(f64(0))

    def bits(self) -> int:
        """The next 32 random bits, as a `u32`."""
        if self._words_left == 0:
            self._words = _block(self._next_block, self._subsequence, self._seed)
            self._next_block += 1
            self._words_left = 4
        first, second, third, fourth = self._words
        self._words = second, third, fourth, fourth
        self._words_left -= 1
        return first

    def _wide_bits(self) -> int:
        return u64(self.bits()) | u64(self.bits()) << 32

    def uniform(self, ty: type[float] = f32) -> float:
        """A float from 0 up to, and never, 1. An `f64` takes two words, and the others one."""
        own = _float_type("uniform", ty)
        digits = FRACTION_BITS[own.name] + 1
        if own is f64:
            return f64(self._wide_bits() >> 64 - digits) * 2.0**-digits
        return own(f32(i32(self.bits() >> 32 - digits)) * 2.0**-digits)

    def normal(self, ty: type[float] = f32) -> float:
        """A float from the normal distribution with mean 0 and deviation 1."""
        own = _float_type("normal", ty)
        spare = self._spare_f64 if own is f64 else self._spare_f32
        value = spare.value
        if not spare.is_there:
            # Box and Muller's pair. `fraction` is never 0, and has more digits near it.
            if own is f64:
                fraction = (f64(self._wide_bits()) + 0.5) * 2.0**-64
            else:
                fraction = (f32(self.bits()) + 0.5) * 2.0**-32
            radius = sqrt(-2 * log(fraction))
            angle = math.tau * self.uniform(f64 if own is f64 else f32)
            value, spare.value = radius * cos(angle), radius * sin(angle)
        spare.is_there = not spare.is_there
        return own(value)

    def below(self, n: int) -> int:
        """An integer from 0 to `n - 1`, each as likely, of the type of `n`. It is 0 if `n <= 0`."""
        _require_integer("below()", n)
        bound = u64(max(n, 1))
        if bound >= 2**32:
            return _as_type_of(n, self._below_wide(bound))
        # Lemire's method: the high half of a product. Some low halves would make it uneven.
        size = u32(bound)
        least = -size % size
        while True:
            word = self.bits()
            if word * size >= least:
                return _as_type_of(n, mul_hi(word, size))

    def _below_wide(self, bound: int) -> int:
        while True:
            candidate = self._wide_bits() >> leading_zeros(bound - 1)
            if candidate < bound:
                return candidate
