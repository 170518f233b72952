"""Derive the polynomials of the math functions: write the CPU's coefficients.hpp, print Metal's.

Each polynomial minimizes the largest error that it causes in the function's result. Its
coefficients are rounded one at a time, lowest first, and the rest fitted again to make up for it.
What a first fit leaves is computed in 60 digits, and is so small that doubles do for the rest.
"""

import decimal
import math
import textwrap
from collections.abc import Callable
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

HEADER = Path(__file__).parents[1] / "python/cubecl/_backends/cpu/include/coefficients.hpp"
PRECISE = decimal.Context(prec=60)
POINTS = 600

Values = NDArray[np.float64]
Function = Callable[[Decimal], Decimal]


def series(term: Decimal, ratio: Callable[[int], Decimal]) -> Decimal:
    """The sum of a series, given its first term and the ratio of term k to the one before."""
    total, k = Decimal(0), 0
    while total + term != total:
        total, k = total + term, k + 1
        term *= ratio(k)
    return total


def sin(x: Decimal) -> Decimal:
    return series(x, lambda k: -x * x / (2 * k * (2 * k + 1)))


def cos(x: Decimal) -> Decimal:
    return series(Decimal(1), lambda k: -x * x / (2 * k * (2 * k - 1)))


def asin(x: Decimal) -> Decimal:
    return series(x, lambda k: x * x * (2 * k - 1) ** 2 / (2 * k * (2 * k + 1)))


def atan(x: Decimal) -> Decimal:
    return series(x, lambda k: -x * x * (2 * k - 1) / (2 * k + 1))


def sinh(x: Decimal) -> Decimal:
    return (x.exp() - (-x).exp()) / 2


def tanh(x: Decimal) -> Decimal:
    return 1 - 2 / ((2 * x).exp() + 1)


def atanh(x: Decimal) -> Decimal:
    return ((1 + x) / (1 - x)).ln() / 2


with decimal.localcontext(PRECISE):
    PI = 6 * asin(Decimal("0.5"))
    LN2 = Decimal(2).ln()


def erfcx(x: Decimal) -> Decimal:
    """exp(x^2) erfc(x): by a series for erf, or where that would cancel a continued fraction."""
    if x < 7:
        return (x * x).exp() - series(2 * x, lambda k: 2 * x * x / (2 * k + 1)) / PI.sqrt()
    fraction = x
    for k in range(60, 0, -1):
        fraction = x + k / (2 * fraction)
    return 1 / (fraction * PI.sqrt())


def erfc(x: Decimal) -> Decimal:
    return erfcx(x) / (x * x).exp()


class Fit(NamedTuple):
    """A polynomial near `target` on `interval`.

    An error of `unit` times the type's rounding error (2^-24 or 2^-53) costs about an ulp.
    """

    terms: int
    interval: tuple[float, float]
    target: Function
    unit: Callable[[float], float]


class Polynomial(NamedTuple):
    """A function of coefficients.hpp, with its fits for float and for double."""

    meaning: str
    single: Fit | None
    double: Fit | None


def both(meaning: str, terms: tuple[int, int], fit: Fit) -> Polynomial:
    return Polynomial(meaning, fit._replace(terms=terms[0]), fit._replace(terms=terms[1]))


def odd(function: Function, end: float, terms: int = 0) -> Fit:
    """P in function(x) = x + x^3 P(x^2), for |x| up to `end`."""
    return Fit(
        terms,
        (0, end**2),
        lambda z: (function(z.sqrt()) / z.sqrt() - 1) / z,
        lambda z: float(function(Decimal(z).sqrt())) / z**1.5,
    )


def binade(y: float) -> float:
    """The power of two above y, which is y's ulp in rounding errors."""
    return 2.0 ** math.frexp(y)[1]


def spare(r: float) -> float:
    """What the roundings in exp(r) leave of 2 ulp. They grow towards the ends of the interval."""
    return (1.5 - (-2.15 * r if r < 0 else 1.65 * r)) * binade(math.exp(r))


def erf_near_zero(end: float, terms: int = 0) -> Fit:
    return Fit(
        terms,
        (0, end**2),
        lambda z: (1 - erfc(z.sqrt())) / z.sqrt() - 1,
        lambda z: math.erf(z**0.5) / z**0.5,
    )


def erf_tail(end: float, terms: int, widest: float) -> Fit:
    return Fit(
        terms,
        (0, end - 0.875),
        lambda t: erfc(t + Decimal("0.875")).ln() / LN2,
        lambda t: min(1 / (math.erfc(t + 0.875) * math.log(2)), widest),
    )


def erfc_tail(end: float, terms: int) -> Fit:
    def target(t: Decimal) -> Decimal:
        x = 3 * (1 + t) / (1 - t)
        return (1 + 2 * x) * erfcx(x) - 1

    return Fit(terms, (-2.5 / 3.5, (end - 3) / (end + 3)), target, lambda t: 1)


# The first two have room for the rounding of the quotient that picks the reduced argument.
HALF_LN2 = math.log(2) / 2 + 1e-4
EIGHTH_TURN = (math.pi / 4 + 0.047, math.pi / 4 + 1e-3)
MANTISSAS = (math.sqrt(0.5) - 1, math.sqrt(2) - 1)
RATIOS = (0, (3 - math.sqrt(8)) ** 2)  # The square of f / (2 + f), for f among MANTISSAS.

CPU = {
    "exp": both(
        "exp(x) = 1 + x P(x), for |x| <= ln(2) / 2",
        (5, 11),
        Fit(0, (-HALF_LN2, HALF_LN2), lambda r: (r.exp() - 1) / r, lambda r: spare(r) / abs(r)),
    ),
    "exp2": both(
        "2^x = 1 + x P(x), for |x| <= 1/2",
        (5, 11),
        Fit(
            0,
            (-0.5, 0.5),
            lambda r: ((r * LN2).exp() - 1) / r,
            lambda r: spare(r * math.log(2)) / abs(r),
        ),
    ),
    "expm1": both(
        "exp(x) = 1 + x + x^2 P(x), for |x| <= ln(2) / 2",
        (5, 11),
        Fit(
            0,
            (-HALF_LN2, HALF_LN2),
            lambda r: (r.exp() - 1 - r) / r**2,
            lambda r: abs(math.expm1(r)) / r**2,
        ),
    ),
    "sinh": both("sinh(x) = x + x^3 P(x^2), for |x| <= 1", (3, 7), odd(sinh, 1)),
    "tanh": both("tanh(x) = x + x^3 P(x^2), for |x| <= 0.78125", (5, 13), odd(tanh, 0.78125)),
    "log": Polynomial(
        "log(1 + x) = x + x^2 P(x), for 1 + x between sqrt(1/2) and sqrt(2)",
        Fit(
            8,
            MANTISSAS,
            lambda f: ((1 + f).ln() - f) / f**2,
            lambda f: abs(math.log1p(f)) / f**2,
        ),
        None,
    ),
    "log_ratio": Polynomial(
        "log((1 + x) / (1 - x)) = 2x + x^3 P(x^2), for |x| <= 3 - sqrt(8)",
        None,
        Fit(7, RATIOS, lambda z: 2 * (atanh(z.sqrt()) / z.sqrt() - 1) / z, lambda z: 2 / z),
    ),
    "log_precise": both(
        "log((1 + x) / (1 - x)) = 2x + 2x^3 / 3 + x^5 P(x^2), for |x| <= 3 - sqrt(8)",
        (3, 7),
        Fit(
            0,
            RATIOS,
            lambda z: 2 * (atanh(z.sqrt()) / z.sqrt() - 1 - z / 3) / z**2,
            lambda z: 2 / z**2 / 745,  # A power multiplies the error by up to 745.
        ),
    ),
    "cbrt": both(
        "cbrt(1 + x) = P(x) to half the digits, for 1 + x between sqrt(1/2) and sqrt(2)",
        (5, 10),
        Fit(0, MANTISSAS, lambda f: ((1 + f).ln() / 3).exp(), lambda f: 1),
    ),
    "sin": Polynomial(
        "sin(x) = x + x^3 P(x^2), for |x| up to a little over pi / 4",
        odd(sin, EIGHTH_TURN[0], 3),
        odd(sin, EIGHTH_TURN[1], 6),
    ),
    "cos": Polynomial(
        "cos(x) = 1 + x^2 P(x^2), for |x| up to a little over pi / 4",
        Fit(4, (0, EIGHTH_TURN[0] ** 2), lambda z: (cos(z.sqrt()) - 1) / z, lambda z: 1 / z),
        Fit(7, (0, EIGHTH_TURN[1] ** 2), lambda z: (cos(z.sqrt()) - 1) / z, lambda z: 1 / z),
    ),
    "tan": Polynomial(
        "tan(x) = x + x^3 P(x^2), for |x| up to a little over pi / 4",
        odd(lambda x: sin(x) / cos(x), EIGHTH_TURN[0], 7),
        odd(lambda x: sin(x) / cos(x), EIGHTH_TURN[1], 14),
    ),
    "asin": both("asin(x) = x + x^3 P(x^2), for |x| <= 1/2", (5, 12), odd(asin, 0.5)),
    "atan": both("atan(x) = x + x^3 P(x^2), for |x| <= 1/2", (5, 12), odd(atan, 0.5)),
    "erf": both("erf(x) = x + x P(x^2), for |x| <= 0.875", (6, 12), erf_near_zero(0.875)),
    "erf_tail": Polynomial(
        "erfc(0.875 + x) = 2^P(x), as closely as erf needs, until erf rounds to 1",
        erf_tail(4, 7, math.inf),
        erf_tail(6, 18, 2.0**53),
    ),
    "erfc": both("erf(x) = x + x P(x^2), for |x| <= 1/2", (5, 10), erf_near_zero(0.5)),
    "erfc_tail": Polynomial(
        "(1 + 2x) exp(x^2) erfc(x) = 1 + P((x - 3) / (x + 3)), from 1/2 until erfc rounds to 0",
        erfc_tail(10.1, 10),
        erfc_tail(27.3, 23),
    ),
}

METAL = {
    **{name: CPU[name].single for name in ("exp2", "expm1", "log", "erf", "erf_tail")},
    "erfc": Fit(
        10,
        (1 / 6.25, 1 / 1.25),
        lambda t: erfcx(2 / t - 2) / t,
        lambda t: math.erfc(2 / t - 2) * math.exp((2 / t - 2) ** 2) / t,
    ),
}


def minimax(basis: Values, target: Values, rounds: int) -> Values:
    """The weights of the columns with the least largest error, by Lawson's reweighting."""
    orthogonal, triangle = np.linalg.qr(basis)
    weights = np.ones_like(target)
    for _ in range(rounds):
        weighted = orthogonal.T * weights
        solution = np.linalg.solve(weighted @ orthogonal, weighted @ target)
        weights *= np.abs(orthogonal @ solution - target)
        weights = weights / weights.sum() + 1e-12
    return np.linalg.solve(triangle, solution)


def solve(fit: Fit, dtype: type[np.floating]) -> tuple[list[np.floating], float]:
    """The coefficients, lowest first, and their error in units under exact arithmetic."""
    low, high = fit.interval
    x = low + (high - low) * (1 - np.cos(np.pi * (np.arange(POINTS) + 0.5) / POINTS)) / 2
    with decimal.localcontext(PRECISE):
        unit = np.array([fit.unit(point) for point in x.tolist()]) * float(np.finfo(dtype).epsneg)
        basis = np.vander(x, fit.terms, increasing=True) / unit[:, None]
        points = np.array([Decimal(point) for point in x.tolist()])
        target = np.array([fit.target(point) for point in points])
        found = np.array([Decimal(0)] * fit.terms)

        def errors() -> Values:
            return (target - np.polyval(found[::-1], points)).astype(float) / unit

        for _ in range(2):  # Each pass gains the digits that doubles have, less the conditioning.
            found += [Decimal(c) for c in minimax(basis, errors(), 1)]
        rest = errors()
        for term in range(fit.terms):
            # Floats have no term to spare, so their fits get more care.
            steps = minimax(basis[:, term:], rest, 200 if dtype is np.float32 else 25)
            better = found[term:] + [Decimal(step) for step in steps]
            better[0] = Decimal(float(dtype(better[0])))
            rest -= basis[:, term:] @ (better - found[term:]).astype(float)
            found[term:] = better
        return [dtype(c) for c in found], float(np.abs(errors()).max())


def literals(fit: Fit, dtype: type[np.floating], name: str) -> str:
    coefficients, error = solve(fit, dtype)
    print(f"{name} in {dtype.__name__}: error {error:.2f}")
    return ", ".join(f"{c!s}{'f' if dtype is np.float32 else ''}" for c in coefficients)


def section(name: str, polynomial: Polynomial) -> str:
    def statement(fit: Fit, dtype: type[np.floating], start: str) -> str:
        text = f"return polynomial(x, {{{literals(fit, dtype, name)}}});"
        indent = " " * (len(start) + 4)
        return textwrap.fill(text, 100, initial_indent=start, subsequent_indent=indent)

    if polynomial.single and polynomial.double:
        body = [
            "  if constexpr (is_double<T>)",
            statement(polynomial.double, np.float64, "    "),
            "  else",
            statement(polynomial.single, np.float32, "    "),
        ]
    elif polynomial.single:
        body = [statement(polynomial.single, np.float32, "  ")]
    else:
        body = [statement(polynomial.double, np.float64, "  ")]
    heading = f"// section: {name}_polynomial | needs: polynomial"
    signature = f"template <class T> CUBECL_INLINE T {name}_polynomial(T x) {{"
    return "\n".join([heading, f"// {polynomial.meaning}", signature, *body, "}\n"])


def main() -> None:
    title = "// The polynomials P of the math functions, written by tools/fit_polynomials.py.\n"
    HEADER.write_text("\n".join([title, *(section(*item) for item in CPU.items())]))
    for name, fit in METAL.items():
        print(" ", literals(fit, np.float32, f"Metal's {name}"))


if __name__ == "__main__":
    main()
