"""Complex numbers, as a struct of two floats of one type. All here is in the kernel language."""

from __future__ import annotations

import cmath
from dataclasses import dataclass
from typing import Any

from cubecl._compiler import frontend
from cubecl._language import math
from cubecl._language.declaring import emit, library, stands_for, value_class
from cubecl._language.loops import unroll

# Up to this, an exponent that is a compile-time integer gives a product.
_MOST_FACTORS = 100


@value_class
@dataclass(frozen=True, eq=False)
class Complex:
    """What `complex(a, b)` gives at run time. A real operand is not made complex first."""

    real: float
    imag: float

    def conjugate(self) -> complex:
        return complex(self.real, -self.imag)

    def __complex__(self) -> complex:
        """For Python's own functions, which get a number whose parts are literals."""
        return complex(self.real, self.imag)

    def __abs__(self) -> float:
        return math.hypot(self.real, self.imag)

    def __bool__(self) -> bool:
        return (self.real != 0) | (self.imag != 0)

    def __pos__(self) -> Complex:
        return self

    def __neg__(self) -> complex:
        return complex(-self.real, -self.imag)

    def __eq__(self, other: Any) -> bool:
        z = complex(other)
        return (self.real == z.real) & (self.imag == z.imag)

    def __add__(self, z: Any) -> complex:
        if isinstance(z, complex):
            return complex(self.real + z.real, self.imag + z.imag)
        return complex(self.real + z, self.imag)

    __radd__ = __add__

    def __sub__(self, z: Any) -> complex:
        if isinstance(z, complex):
            return complex(self.real - z.real, self.imag - z.imag)
        return complex(self.real - z, self.imag)

    def __rsub__(self, z: Any) -> complex:
        if isinstance(z, complex):
            return complex(z.real - self.real, z.imag - self.imag)
        return complex(z - self.real, -self.imag)

    def __mul__(self, z: Any) -> complex:
        a, b = self.real, self.imag
        if isinstance(z, complex):
            return complex(a * z.real - b * z.imag, a * z.imag + b * z.real)
        return complex(a * z, b * z)

    __rmul__ = __mul__

    def __truediv__(self, z: Any) -> complex:
        if isinstance(z, complex):
            return _quotient(self.real, self.imag, z.real, z.imag)
        return complex(self.real / z, self.imag / z)

    def __rtruediv__(self, other: Any) -> complex:
        z = complex(other)
        return _quotient(z.real, z.imag, self.real, self.imag)

    def __pow__(self, exponent: Any) -> Any:
        if (
            not (_is_constant(exponent) and isinstance(exponent, int))
            or abs(exponent) > _MOST_FACTORS
        ):
            return _power(self, exponent)
        if exponent <= 0:
            return 1 / self**-exponent if exponent else 1 + 0j
        result: Any = self
        for bit in unroll(f"{exponent:b}"[1:]):
            result = result * result * self if bit == "1" else result * result
        return result

    def __rpow__(self, base: Any) -> complex:
        return _power(complex(base), self)


Complex.__name__ = "complex"  # What Python's own messages call it.


def _is_constant(value: object) -> bool:
    return True


@stands_for(_is_constant)
def _is_run_time(value: object) -> bool:
    return False


@stands_for(complex)
def _complex(real: object, imag: object = None) -> complex:
    return emit(frontend.complex_numbers.from_parts, real, imag)


@library()
def _quotient(a: float, b: float, c: float, d: float) -> complex:
    """`(a + bi) / (c + di)` by Smith's method, which squares nothing and so overflows late."""
    is_flat = abs(c) >= abs(d)
    large, small = (c, d) if is_flat else (d, c)
    p, q = (a, b) if is_flat else (b, a)
    ratio = small / large if large != 0 else small
    scale = large + small * ratio
    imag = (q - p * ratio) / scale
    return complex((p + q * ratio) / scale, imag if is_flat else -imag)


@library()
def _power(base: Any, exponent: Any) -> complex:
    if base == 0:
        return 1 + 0j if exponent == 0 else 0j
    return cmath.exp(exponent * cmath.log(base))


@library(cmath.phase)
def _phase(value: complex) -> float:
    z = complex(value)
    return math.atan2(z.imag, z.real)


@library(cmath.polar)
def _polar(value: complex) -> tuple[float, float]:
    return abs(value), cmath.phase(value)


@library(cmath.rect)
def _rect(r: Any, phi: Any) -> complex:
    return complex(r * math.cos(phi), r * math.sin(phi))


@library(cmath.exp)
def _exp(value: complex) -> complex:
    z = complex(value)
    size = math.exp(z.real)
    # A real number stays real, though its result may be infinite.
    return complex(size * math.cos(z.imag), z.imag if z.imag == 0 else size * math.sin(z.imag))


@library(cmath.log)
def _log(value: complex) -> complex:
    z = complex(value)
    size = abs(z)
    large, small = max(abs(z.real), abs(z.imag)), min(abs(z.real), abs(z.imag))
    if 0.75 < size < 1.5:  # Rounding `size` would lose the digits that count here.
        return complex(math.log1p((large - 1) * (large + 1) + small * small) / 2, cmath.phase(z))
    return complex(math.log(size), cmath.phase(z))


@library(cmath.sqrt)
def _sqrt(value: complex) -> complex:
    z = complex(value)
    if math.isinf(z.imag):
        return complex(abs(z.imag), z.imag)
    # Scaling by a power of four is exact, and keeps the sum from overflowing or being subnormal.
    scale = 0.25 if max(abs(z.real), abs(z.imag)) > 1 else 2.0**64
    a, b = z.real * scale, z.imag * scale
    large = math.sqrt((abs(a) + math.hypot(a, b)) / 2) / math.sqrt(scale)
    small = abs(z.imag) / (2 * large) if large != 0 else large
    real, imag = (large, small) if a >= 0 else (small, large)
    return complex(real, math.copysign(imag, z.imag))


@library(cmath.isnan)
def _isnan(value: complex) -> bool:
    z = complex(value)
    return math.isnan(z.real) | math.isnan(z.imag)


@library(cmath.isinf)
def _isinf(value: complex) -> bool:
    z = complex(value)
    return math.isinf(z.real) | math.isinf(z.imag)


@library(cmath.isfinite)
def _isfinite(value: complex) -> bool:
    z = complex(value)
    return math.isfinite(z.real) & math.isfinite(z.imag)
