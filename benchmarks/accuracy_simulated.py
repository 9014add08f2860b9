"""Simulated networks of the kinds that the public streams lack. Column 0 is the target."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy.signal import lfilter

ROWS, SENSORS = 3000, 25


def _wander(noise: np.ndarray, persistence: float) -> np.ndarray:
    """First-order autoregressions, with the variance of the noise that drives them."""
    start = persistence * noise[-1:]
    return lfilter([np.sqrt(1 - persistence**2)], [1, -persistence], noise, axis=0, zi=start)[0]


def _white(rng: np.random.Generator, columns: int = SENSORS) -> np.ndarray:
    return rng.standard_normal((ROWS, columns))


def _spatial(rng: np.random.Generator, sites: np.ndarray, reach: float) -> np.ndarray:
    """Noise that is alike at sites nearer than `reach`."""
    distance = np.linalg.norm(sites[:, None] - sites, axis=2)
    return _white(rng) @ np.linalg.cholesky(np.exp(-distance / reach)).T


def smooth(rng: np.random.Generator) -> np.ndarray:
    """Room temperatures: slow swings with momentum, and almost no noise."""
    swings = _wander(_wander(_spatial(rng, rng.random((SENSORS, 2)), 1.5), 0.99), 0.95)
    return 20 + rng.normal(0, 1, SENSORS) + swings + 0.003 * _white(rng)


def collinear(rng: np.random.Generator) -> np.ndarray:
    """Gauges on one machine: three causes explain all but a ten-thousandth of the variance."""
    causes = _wander(_white(rng, 3), 0.9) * [1.0, 0.4, 0.15]
    mixed = causes @ rng.normal([[1], [0], [0]], [[0.2], [1], [1]], (3, SENSORS))
    signs = rng.choice([-1, 1], SENSORS, p=[0.3, 0.7])
    return (mixed + 0.01 * _white(rng)) * signs * 10 ** rng.uniform(-2, 3, SENSORS)


def spiky(rng: np.random.Generator) -> np.ndarray:
    """Rain gauges: mostly zero, with showers that span several sites."""
    sites = rng.random((SENSORS, 2))
    cloud = _wander(_spatial(rng, sites, 1.5), 0.85) + 0.15 * _white(rng)
    return np.round(5 * np.maximum(cloud - 0.9, 0) ** 1.5, 1)


def periodic(rng: np.random.Generator) -> np.ndarray:
    """Hourly loads: each meter has its own daily shape, and weekends are quieter."""
    hour = np.arange(ROWS)[:, None]
    shape = np.zeros((ROWS, SENSORS))
    for n in (1, 2, 3):
        size, phase = rng.uniform(0.5, 1.5, SENSORS) / n, rng.normal(n, 0.6, SENSORS)
        shape += size * np.cos(n * np.pi * hour / 12 + phase)
    week = np.where(hour // 24 % 7 < 5, 1.0, 0.8)
    weather = _wander(_spatial(rng, rng.random((SENSORS, 2)), 0.7), 0.95)
    return (4 + shape) * week + 0.25 * weather + 0.1 * _white(rng)


def solar(rng: np.random.Generator) -> np.ndarray:
    """Solar panels every ten minutes: zero at night, and clouds that drift from west to east."""
    sites = rng.random((SENSORS, 2))
    sun = np.maximum(np.sin(np.arange(ROWS)[:, None] * np.pi / 72 + 0.1 * sites[:, 0]), 0)
    cloud = _wander(_spatial(rng, sites, 0.8), 0.95)
    for j, east in enumerate(sites[:, 0]):
        cloud[:, j] = np.roll(cloud[:, j], int(4 * east))
    return sun / (1 + np.exp(-1 - cloud)) * rng.uniform(2, 50, SENSORS)


KINDS: dict[str, Callable[[np.random.Generator], np.ndarray]] = {
    kind.__name__: kind for kind in (smooth, collinear, spiky, periodic, solar)
}


def simulate(kind: str) -> pd.DataFrame:
    rows = KINDS[kind](np.random.default_rng(list(KINDS).index(kind)))
    return pd.DataFrame(rows, columns=[f"s{j}" for j in range(SENSORS)])
