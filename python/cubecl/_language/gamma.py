"""The gamma function and its logarithm, in the kernel language.

With `x = n + z` for the nearest whole `n`, a small `x` is reached from `gamma(2 + z)` by
`gamma(x + 1) = x * gamma(x)`. A large one takes Stirling's series, and a negative one the
reflection `gamma(-a) = -pi / (a * sin(pi * a) * gamma(a))`.
"""

from __future__ import annotations

import math
from typing import Any

from cubecl._compiler import frontend
from cubecl._language.choosing import select
from cubecl._language.declaring import emit, library
from cubecl._language.loops import unroll
from cubecl._language.math import exp, isinf, log, log1p, pow, rint, sin
from cubecl._language.numeric import Real, Result, real
from cubecl.types import ScalarType, f64

# `gamma` of a whole number is exact up to here, as far as the type holds it.
_LAST_SMALL = 23
# The coefficients of Stirling's series: Bernoulli's numbers B(2k), over 2k (2k - 1).
_STIRLING = (1 / 12, -1 / 360, 1 / 1260, -1 / 1680, 1 / 1188)
_EULER_GAMMA = 0.5772156649015329


def _zeta_less_one(k: int, n: int = 200) -> float:
    """The sum of `i ** -k` from 2 on, with the Euler-Maclaurin formula from `n` on."""
    tail = n ** (1 - k) / (k - 1) + n**-k / 2 + k * n ** (-k - 1) / 12
    tail -= k * (k + 1) * (k + 2) * n ** (-k - 3) / 720
    return math.fsum([tail, *(i**-k for i in range(2, n))])


@library()
def _taylor(ty: ScalarType) -> list[float]:
    """The series of `lgamma(2 + z) / z`, as far as `ty` needs it for `abs(z) <= 0.5`."""
    powers = range(2, 28 if ty is f64 else 13)
    return [1 - _EULER_GAMMA, *((-1) ** k * _zeta_less_one(k) / k for k in powers)]


@library()
def _series(x: Any, step: Any, coefficients: Any) -> Any:
    """`x * (c[0] + c[1] * step + c[2] * step**2 + ...)`."""
    total = step * coefficients[-1]
    for coefficient in coefficients[-2:0:-1]:
        total = (total + coefficient) * step
    return (total + coefficients[0]) * x


@library()
def _rising(x: float, n: float) -> float:
    """`gamma(x) / gamma(2 + z)`, for an `n` from 2 to `_LAST_SMALL`."""
    product = select(n >= 3, x - 1, 1)
    for k in unroll(range(2, _LAST_SMALL - 1)):
        product *= select(n >= k + 2, x - k, 1)
    return product


def _gamma(ty: ScalarType, x: float) -> float:
    is_reflected = x < -0.5
    a = select(is_reflected, -x, x)
    n = rint(a)
    z = a - n
    # The result is `first * second`, which may be too large where its reflection is not too small.
    if n <= _LAST_SMALL:
        first = exp(_series(z, z, _taylor(ty))) / select(n == 0, a * (1 + a), select(n == 1, a, 1))
        second = _rising(a, n)
    else:
        limited = min(a, 200 if ty is f64 else 44)  # Past this, results are infinite or zero.
        second = pow(limited, limited / 2 - 0.25)
        correction = exp(_series(1 / limited, 1 / (limited * limited), _STIRLING))
        first = second * exp(-limited) * correction * math.sqrt(math.tau)
    if is_reflected:
        sine = select(n / 2 == rint(n / 2), 1, -1) * sin(math.pi * z)
        return select(z == 0, math.nan, -math.pi / (a * sine) / first / second)
    return first * second


def _lgamma(ty: ScalarType, x: float) -> float:
    is_reflected = x < -0.5
    a = select(is_reflected, -x, x)
    n = rint(a)
    z = a - n
    if n <= _LAST_SMALL:
        result = _series(z, z, _taylor(ty)) - log1p(select(n <= 1, z, 0))
        result += select(n == 0, -1, 1) * log(select(n == 0, abs(a), _rising(a, n)))
    else:
        result = _series(1 / a, 1 / (a * a), _STIRLING) + (math.log(math.tau) - 1) / 2
        result += (a - 0.5) * (log(a) - 1)
    if is_reflected:
        result = select(z == 0, math.inf, -log(abs(a * sin(math.pi * z)) / math.pi) - result)
    return select(isinf(x), math.inf, result)


def _gamma_on_host(x: float) -> float:
    try:
        return math.gamma(x)
    except (OverflowError, ValueError):
        return math.nan if x <= -1 else math.copysign(math.inf, x)


def _lgamma_on_host(x: float) -> float:
    try:
        return math.lgamma(x)
    except (OverflowError, ValueError):
        return math.inf


@real(_gamma_on_host)
def gamma(x: Real[Result], /) -> Result:
    """The gamma function: `gamma(n + 1)` is the factorial of `n`."""
    return emit(frontend.numeric.on_floats, "gamma", _gamma, [x])


@real(_lgamma_on_host)
def lgamma(x: Real[Result], /) -> Result:
    """`log(abs(gamma(x)))`, which overflows far later."""
    return emit(frontend.numeric.on_floats, "lgamma", _lgamma, [x])
