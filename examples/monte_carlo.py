"""The price of an Asian call option. Each unit follows one path, with random numbers of its own."""

import math
from typing import NamedTuple

import numpy as np

from cubecl import ABSOLUTE_POS, Array, cube, f32, i32, u64
from cubecl.random import Philox

DIM = 256


class Option(NamedTuple):
    spot: f32
    strike: f32
    rate: f32
    volatility: f32
    years: f32
    steps: i32


@cube
def monte_carlo(option: Option, seed: u64, payoffs: Array[f32]) -> None:
    if ABSOLUTE_POS >= len(payoffs):
        return
    random, dt = Philox(seed, ABSOLUTE_POS), option.years / option.steps
    drift, spread = (option.rate - option.volatility**2 / 2) * dt, option.volatility * math.sqrt(dt)
    price, total = option.spot, 0.0
    for _ in range(option.steps):
        price *= math.exp(drift + spread * random.normal())
        total += price
    discount = math.exp(-option.rate * option.years)
    payoffs[ABSOLUTE_POS] = discount * max(total / option.steps - option.strike, 0)


def main() -> None:
    option = spot, strike, rate, volatility, years, steps = Option(100, 100, 0.05, 0.2, 1, 12)
    payoffs = np.empty(50_000, np.float32)

    monte_carlo.launch_over(len(payoffs), option, 2024, payoffs)

    normal, dt = np.random.default_rng(0).standard_normal((len(payoffs), steps)), years / steps
    returns = (rate - volatility**2 / 2) * dt + volatility * math.sqrt(dt) * normal
    average = spot * np.exp(returns.cumsum(axis=1)).mean(axis=1)
    expected = math.exp(-rate * years) * np.maximum(average - strike, 0)
    error = expected.std() / math.sqrt(len(payoffs))
    assert abs(payoffs.mean() - expected.mean()) < 4 * math.sqrt(2) * error
    print(f"the price is {payoffs.mean():.2f} ± {error:.2f}, and NumPy's is {expected.mean():.2f}")


if __name__ == "__main__":
    main()
