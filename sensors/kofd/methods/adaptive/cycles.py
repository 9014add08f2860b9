"""Finding the daily, weekly or yearly cycle of a network, with no clock to go by.

A periodogram of the common signal is kept at the periods that usual sampling rates give. A cycle is
a narrow line that stands above the broad band around it, which tells it from slow wandering.
"""

import numpy as np

from kofd.arrays import Array
from kofd.methods.adaptive.compiling import inner
from kofd.methods.adaptive.state import HARMONICS, PERIODS, Record

TURNS = np.exp(2j * np.pi * np.arange(1, HARMONICS + 1) / PERIODS[:, None]).ravel()
LINE_KEEP = 1 - 1 / 4000  # a few of the longest periods
BAND_KEEP = np.repeat(np.exp(-3 / PERIODS), HARMONICS)  # a third of a period
SIGNIFICANT = 10.0  # noise scores about 2, and this once in ten thousand
INCUMBENT = 1.3  # a change of period discards what was learned of the cycle's shape
LOOK_EVERY = 16  # steps


@inner()
def listen(network: Record, common: float) -> bool:
    """Add a step to the periodogram, and say whether it now shows another period."""
    news = common - 0.9 * network.common  # roughly white, so that slow changes leak into no band
    network.common = common
    for i in range(len(TURNS)):
        network.line[i] = LINE_KEEP * TURNS[i] * network.line[i] + news
        band = network.band[i] = BAND_KEEP[i] * TURNS[i] * network.band[i] + news
        power = (band.real**2 + band.imag**2) * (1 - BAND_KEEP[i] ** 2)
        network.background[i] = LINE_KEEP**2 * network.background[i] + power
    if int(network.steps) % LOOK_EVERY:
        return False
    best, most = network.period, SIGNIFICANT
    for p in range(len(PERIODS)):
        score = 0.0
        for i in range(p * HARMONICS, (p + 1) * HARMONICS):
            line, weight = network.line[i], 0.5 if i % HARMONICS else 1.0
            score += weight * (line.real**2 + line.imag**2) / (network.background[i] + 1e-300)
        if PERIODS[p] == network.period:
            score *= INCUMBENT
        if score > most and network.steps > 4 * PERIODS[p]:
            best, most = PERIODS[p], score
    changed, network.period = best != network.period, best
    return bool(changed)


@inner()
def angle(network: Record, steps: float) -> float:
    """How far the cycle has turned after so many steps; NaN if there is none."""
    return float(2 * np.pi * (steps / network.period % 1)) if network.period else np.nan


@inner()
def fill_waves(out: Array, start: int, turned: float) -> None:
    """The cosine and the sine of each harmonic, or zeros if there is no cycle."""
    turn = 0j if np.isnan(turned) else complex(np.cos(turned), np.sin(turned))
    wave = turn
    for h in range(HARMONICS):
        out[start + 2 * h], out[start + 2 * h + 1] = wave.real, wave.imag
        wave *= turn
