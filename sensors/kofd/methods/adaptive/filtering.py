"""The Kalman filter's measurement step for one block of sensors, and its error bars."""

from typing import NamedTuple

import numpy as np

from kofd.arrays import Array, Floats, Indices
from kofd.methods.adaptive.compiling import inner, local_floats
from kofd.methods.adaptive.matrices import JITTER, add_rows, add_squares, dot, factorise, within
from kofd.methods.adaptive.state import Record
from kofd.steps import Z90

STRETCH_RATE = 0.03  # one miss widens a bar by 3%, which settles within a few hundred values
VOLATILITY_RATE = 0.25  # storms and calms last for several steps
VOLATILITY_SHARE = 0.7  # the rest is pinned to 1, so that Q keeps the scale in the long run
AVERAGE_RATE = 0.5  # makes the trend of a steady climb equal to its slope
APART_RATE = 0.05  # spans several queries
TIED = 1 / 3  # the unexplained share of a sensor's variance below which it is tied to the others


class Innovation(NamedTuple):
    """A step's readings less their forecasts, ν with covariance V, in the forms that teach."""

    read: Indices
    whitener: Floats  # the triangle W for which W V Wᵀ = I
    surprises: Floats  # W ν: each reading's error given those before it, of variance 1
    pulls: Floats  # V⁻¹ ν: over `precisions`, each reading's error given all the others
    precisions: Floats  # the diagonal of V⁻¹


@inner()
def was_read(sensor: Record) -> bool:
    return bool(sensor.idle == 0 and sensor.misses == 0)


@inner()
def freedom(sensor: Record) -> float:
    """1 for most sensors, and near 0 for one that the readings of the others all but determine."""
    return float(min(sensor.apart / TIED, 1.0))


@inner()
def _new_share(noise: Floats, read: Indices, weights: Floats, count: int) -> float:
    """The variance that this step's noise gives to a weighted sum of the first `count` readings."""
    share = 0.0
    for r in range(count):
        row = noise[read[r]]
        cross = row[read[r]] * weights[r] / 2
        for i in range(r):
            cross += row[read[i]] * weights[i]
        share += 2 * cross * weights[r]
    return share


@inner()
def condition(
    sensors: Array,
    error: Floats,
    noise: Floats,
    values: Floats,
    innovation: Innovation,
    unresolved: Floats,
    factor: Floats,
) -> None:
    """Take exact readings of `innovation.read`, and fill in the rest of it.

    `unresolved` gets the share of each variance that is left. `factor` is room to work in.

    The part of a surprise that built up over earlier steps moves the averages too. Taken for a
    trend, it would overshoot by more at each reading, until a smooth field diverged.
    """
    read, whitener, surprises, pulls, precisions = innovation
    count, n = len(read), len(sensors)
    raw, old, before = local_floats(count), local_floats(count), local_floats(n)
    shift, old_shift = local_floats(n), local_floats(n)
    factorise(error, read, factor, whitener)
    for r in range(count):
        sensor = sensors[read[r]]
        raw[r] = (values[r] - sensor.forecast) / sensor.scale.std
        surprises[r], pulls[r], precisions[r] = dot(raw, whitener[r]), 0.0, 0.0
        for i in range(r + 1):
            pulls[i] += whitener[r, i] * surprises[r]
            precisions[i] += whitener[r, i] ** 2
        inherited = 0.0
        if sensor.follow > AVERAGE_RATE + 1e-6:  # or it was read a step ago, and all is new
            carried = max(1 - _new_share(noise, read, whitener[r], r + 1), 0.0)
            inherited = carried / max(sensor.carry, carried, 1e-300)
        old[r] = surprises[r] * AVERAGE_RATE / (1 - (1 - AVERAGE_RATE) * inherited)
    for r in range(count):
        sensor, j = sensors[read[r]], read[r]
        sensor.alone += 0.1 * (1 / (precisions[r] * error[j, j]) - sensor.alone)
        raw[r] = -1.0
    for j in range(n):
        before[j] = error[j, j]
    add_rows(shift, surprises, factor, count)
    add_rows(old_shift, old, factor, count)
    add_squares(error, raw, factor, count)
    for j in range(n):
        sensor, scale = sensors[j], sensors[j].scale
        most = 3 * scale.peak + 10 * scale.std  # beyond any reading
        sensor.estimate += within(shift[j] * scale.std, most)
        sensor.average += within(old_shift[j] * scale.std, most)
        error[j, j] = max(error[j, j], 0.0) + JITTER * before[j]
        unresolved[j] = error[j, j] / (before[j] + 1e-300)
        left = sensor.alone if was_read(sensor) else unresolved[j]
        sensor.apart += APART_RATE * (left - sensor.apart)


@inner()
def _height(sensor: Record, value: float) -> float:
    return within((value - sensor.scale.mean) / sensor.scale.std, 3.0)


@inner()
def error_bar(sensor: Record, network: Record, value: float, variance: float) -> float:
    """The honest standard deviation of a sensor near `value`, from the filter's variance."""
    scale = sensor.scale
    if scale.varied == 0:  # all that is known of its unit is the size of its readings
        return float((1 + abs(scale.origin)) / (1 + scale.count))
    stretch = np.exp(network.stretch + network.tilt * _height(sensor, value))
    return float(scale.std * np.sqrt(variance * network.volatility) * stretch)


@inner()
def calibrate(sensors: Array, network: Record, innovation: Innovation) -> None:
    """Follow the volatility, and test the error bars on each reading as if it had been unread."""
    count, size = len(innovation.read), 0.0
    for r in range(count):
        sensor, precision = sensors[innovation.read[r]], innovation.precisions[r]
        miss = sensor.scale.std * innovation.pulls[r] / precision
        guess = sensor.estimate - miss
        missed = abs(miss) > Z90 * error_bar(sensor, network, guess, 1 / precision)
        change = STRETCH_RATE / np.sqrt(count) * (missed - 0.1)
        network.stretch = within(network.stretch + change, 3.0)
        network.tilt = within(network.tilt + change * _height(sensor, guess) / 3, 1.0)
        size += within(innovation.surprises[r], 5.0) ** 2 / count
    target = VOLATILITY_SHARE * size + 1 - VOLATILITY_SHARE
    network.volatility += VOLATILITY_RATE * count / (count + 4) * (target - network.volatility)
