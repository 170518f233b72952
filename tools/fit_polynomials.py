"""Derive the constants of the backends' headers polynomials.hpp, and print them.

Each polynomial minimizes the largest error that it causes in the function's result. Its
coefficients are rounded one at a time, lowest first, and the rest fitted again to make up for it.
"""

import math
from collections.abc import Callable
from fractions import Fraction
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Values = NDArray[np.float64]
Function = Callable[[Values], Values]

erf = np.vectorize(math.erf)
erfc = np.vectorize(math.erfc)
HALF_LN2 = math.log(2) / 2 + 1e-4  # With room for the rounding of the quotient that picks r.
MANTISSAS = (math.sqrt(0.5) - 1, math.sqrt(2) - 1)


class Fit(NamedTuple):
    """A polynomial near `target` on `interval`, with errors weighed in `unit`, about an ulp."""

    terms: int
    interval: tuple[float, float]
    target: Function
    unit: Function
    dtype: type[np.floating] = np.float32


def ulp(y: Values) -> Values:
    """The spacing of f32 values at `y`."""
    return np.exp2(np.floor(np.log2(np.abs(y))) - 23)


def least_ulp(y: Values) -> Values:
    """A smooth lower bound on `ulp`, for results that span many binades."""
    return np.abs(y) * 2.0**-24


def spare(r: Values) -> Values:
    """What the roundings in exp(r) leave of 2 ulp. They grow towards the ends of the interval."""
    return 1.5 - np.where(r < 0, -2.15 * r, 1.65 * r)


def of_root(function: Function) -> Function:
    """An even function, as one of the square of its argument."""
    return lambda z: function(np.sqrt(z))


FITS = {
    "exp": Fit(
        5,
        (-HALF_LN2, HALF_LN2),
        lambda r: np.expm1(r) / r,
        lambda r: spare(r) * ulp(np.exp(r)) / np.abs(r),
    ),
    "exp2": Fit(
        5,
        (-0.5, 0.5),
        lambda r: np.expm1(r * math.log(2)) / r,
        lambda r: spare(r * math.log(2)) * ulp(np.exp2(r)) / np.abs(r),
    ),
    "expm1": Fit(
        5,
        (-HALF_LN2, HALF_LN2),
        lambda r: (np.expm1(r) - r) / r**2,
        lambda r: least_ulp(np.expm1(r)) / r**2,
    ),
    "log": Fit(
        8,
        MANTISSAS,
        lambda f: (np.log1p(f) - f) / f**2,
        lambda f: least_ulp(np.log1p(f)) / f**2,
    ),
    "log2": Fit(
        9,
        MANTISSAS,
        lambda f: np.log1p(f) / math.log(2) / f - 1,
        lambda f: least_ulp(np.log1p(f) / math.log(2) / f),
    ),
    "tanh": Fit(
        5,
        (0, 0.78125**2),
        of_root(lambda x: (np.tanh(x) - x) / x**3),
        of_root(lambda x: least_ulp(np.tanh(x)) / x**3),
    ),
    "erf near 0": Fit(
        6,
        (0, 0.875**2),
        of_root(lambda x: erf(x) / x - 1),
        of_root(lambda x: least_ulp(erf(x) / x)),
    ),
    "erf tail": Fit(
        7,
        (0, 4 - 0.875),
        lambda t: np.log2(erfc(t + 0.875)),
        lambda t: ulp(erf(t + 0.875)) / (erfc(t + 0.875) * math.log(2)),
    ),
    "erfc": Fit(
        10,
        (1 / 6.25, 1 / 1.25),
        lambda t: erfc(2 / t - 2) * np.exp((2 / t - 2) ** 2) / t,
        lambda t: least_ulp(erfc(2 / t - 2) * np.exp((2 / t - 2) ** 2) / t),
    ),
    "sin": Fit(
        5,
        (0, 0.25**2),
        of_root(lambda t: np.sin(2 * np.pi * t) / t),
        of_root(lambda t: least_ulp(np.sin(2 * np.pi * t) / t)),
        np.float64,
    ),
}


def minimax(basis: Values, target: Values) -> Values:
    """The weights of the columns with the least largest error, by Lawson's reweighting."""
    weights = np.ones_like(target)
    for _ in range(200):
        root = np.sqrt(weights)
        solution = np.linalg.lstsq(basis * root[:, None], target * root, rcond=None)[0]
        weights *= np.abs(basis @ solution - target)
        weights /= weights.sum()
    return solution


def solve(fit: Fit) -> tuple[list[np.floating], float]:
    """The coefficients, lowest first, and their error in units under exact arithmetic."""
    low, high = fit.interval
    x = low + (high - low) * (1 - np.cos(np.pi * (np.arange(600) + 0.5) / 600)) / 2
    basis = np.vander(x, fit.terms, increasing=True) / fit.unit(x)[:, None]
    rest = fit.target(x) / fit.unit(x)
    coefficients = []
    for term in range(fit.terms):
        best = minimax(basis[:, term:], rest)[0]
        coefficients.append(fit.dtype(f"{best:.11g}"))
        rest = rest - basis[:, term] * float(coefficients[-1])
    return coefficients, float(np.abs(rest).max())


def turns_per_radian() -> list[float]:
    """1 / 2pi as a sum of five doubles. Four have 29 bits, for an exact product with an f32."""

    def arctan_of_inverse(n: int) -> Fraction:
        return sum((Fraction((-1) ** k, (2 * k + 1) * n ** (2 * k + 1)) for k in range(60)), 0)

    rest = 1 / (32 * arctan_of_inverse(5) - 8 * arctan_of_inverse(239))  # Machin's formula
    parts = []
    for bits in (29, 29, 29, 29, 53):
        step = Fraction(2) ** (math.frexp(rest)[1] - bits)
        part = round(rest / step) * step
        parts.append(float(part))
        rest -= part
    return parts


def main() -> None:
    for name, fit in FITS.items():
        coefficients, error = solve(fit)
        suffix = "f" if fit.dtype is np.float32 else ""
        print(f"{name} (error {error:.2f}):", ", ".join(f"{c!s}{suffix}" for c in coefficients))
    print("1 / 2pi:", ", ".join(part.hex() for part in turns_per_radian()))


if __name__ == "__main__":
    main()
