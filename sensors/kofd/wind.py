"""Simulated wind at a network of masts, an hour to a step.

The weather is a sum of plane waves that drift east while their amplitudes wander, so a mast tells
of its neighbours now and of those downwind a little later. Each mast adds its own exposure, a
breeze that peaks in the afternoon, and gusts.
"""

import math
from collections.abc import Iterator

import numpy as np

from kofd.arrays import Array, Floats
from kofd.compiled import kernel
from kofd.errors import KofdError
from kofd.settings import MAX_SENSORS

SOUTH_WEST, NORTH_EAST = (52.0, -9.5), (54.3, -6.3)  # degrees; the middle of Ireland
KM_PER_DEGREE = (111.0, 67.0)  # of latitude and of longitude, there
DRIFT = (8.0, 25.0)  # km/h, north and east
WAVES = 24
LONGEST, SHORTEST = 4000.0, 150.0  # wavelengths in km
DAY = 24  # steps
CHUNK = 2**16  # readings that iteration makes at a time
# The sizes of the parts, on a scale where 1 is about 40% of a mast's usual speed.
WEATHER, BREEZE, GUSTS = 1.0, 0.35, 0.15


@kernel()
def _wander(amplitudes: Array, turns: Array, shocks: Array) -> None:
    """Step each wave's complex AR(1) amplitude, and write its path over its shocks."""
    for t in range(len(shocks)):
        for m in range(len(amplitudes)):
            amplitudes[m] = shocks[t, m] = turns[m] * amplitudes[m] + shocks[t, m]


class Wind:
    """Speeds in m/s at `d` masts, without end. The seed fixes them, however they are taken.

    >>> wind = Wind(3, seed=0)
    >>> wind.names
    ('mast1', 'mast2', 'mast3')
    >>> wind.take(48).shape
    (48, 3)
    >>> next(iter(wind)).shape
    (3,)
    """

    def __init__(self, d: int, seed: int = 0) -> None:
        if not 1 <= d <= MAX_SENSORS:
            raise KofdError(f"the number of masts is {d}, but must be from 1 to {MAX_SENSORS:,}")
        if seed < 0:
            raise KofdError(f"the seed is {seed}, but must not be negative")
        rng, self._weather_rng, self._gust_rng = np.random.default_rng(seed).spawn(3)
        self.step = 0  # of the next row
        self.names = tuple(f"mast{j:0{len(str(d))}}" for j in range(1, d + 1))
        places = rng.uniform(SOUTH_WEST, NORTH_EAST, (d, 2)).round(4)
        self.latitudes: Floats = places[:, 0]
        self.longitudes: Floats = places[:, 1]
        self._exposure = rng.uniform(4.0, 9.0, d)
        self._breeze = BREEZE * rng.uniform(0.3, 1.0, d)

        lengths = np.geomspace(LONGEST, SHORTEST, WAVES)
        headings = rng.uniform(0, 2 * math.pi, WAVES)
        vectors = 2 * math.pi / lengths * np.array([np.cos(headings), np.sin(headings)])
        phases = ((places - SOUTH_WEST) * KM_PER_DEGREE @ vectors).T
        sizes = WEATHER * np.sqrt(lengths / lengths.sum())[:, None]
        # Rows alternate as the real and imaginary parts of the amplitudes do.
        shapes = np.stack([sizes * np.cos(phases), -sizes * np.sin(phases)], axis=1)
        self._shapes = shapes.reshape(2 * WAVES, d)
        memory = np.exp(-1 / (6 + lengths / 60))  # a long wave lasts for days, a short for hours
        self._turns = memory * np.exp(-1j * (DRIFT @ vectors))
        self._shock_sizes = np.sqrt(1 - memory**2)
        self._amplitudes = rng.standard_normal(2 * WAVES).view(complex)

    def take(self, steps: int) -> Floats:
        """The next rows, with a column for each mast."""
        waves = self._weather_rng.standard_normal((steps, 2 * WAVES)).view(complex)
        waves *= self._shock_sizes
        _wander(self._amplitudes, self._turns, waves)
        hours = (self.step + np.arange(steps)) % DAY
        self.step += steps
        level = waves.view(float) @ self._shapes
        level += np.outer(np.cos(2 * math.pi * (hours - 15) / DAY), self._breeze)
        level += GUSTS * self._gust_rng.standard_normal(level.shape)
        # Squaring skews the speeds as real ones are, and rounding is what an anemometer does.
        root = np.maximum(1 + 0.2 * level, 0.1)
        speeds: Floats = (self._exposure * root * root).round(2)
        return speeds

    def chunks(self, steps: int) -> Iterator[Floats]:
        """Blocks of so many rows, for ever."""
        while True:
            yield self.take(steps)

    def __iter__(self) -> Iterator[Floats]:
        """Single rows, for ever. They are made a chunk ahead."""
        for chunk in self.chunks(1 + CHUNK // len(self.names)):
            yield from chunk
