"""The Kalman filter's measurement step, for one block of sensors."""

from typing import NamedTuple

import numpy as np

from kofd.arrays import Array, Floats, Indices
from kofd.compiled import kernel
from kofd.methods.adaptive.matrices import add_rows, add_squares, dot, factorise
from kofd.methods.adaptive.options import INNER, LEAF
from kofd.methods.adaptive.state import Record

Z90 = 1.6449
VOL_RATE = 0.2
VOL_SHARE = 0.7
BAR_RATE = 0.03
BAR_SLOPE = 0.3


class Innovation(NamedTuple):
    """A step's readings less their forecasts, ν with covariance V, in the forms that teach."""

    read: Indices
    whitener: Floats  # the triangle W for which W V Wᵀ = I
    surprises: Floats  # W ν: each reading's error given those before it, of variance 1
    pulls: Floats  # V⁻¹ ν: over `precisions`, each reading's error given all the others
    precisions: Floats  # the diagonal of V⁻¹


@kernel(**INNER)
def condition(sensors: Array, error: Floats, read: Indices, values: Floats) -> Innovation:
    """Move the estimates from the forecasts to the readings, and shrink their covariance."""
    count = len(read)
    factor, whitener = factorise(error, read)
    work, shift = np.zeros((5, count)), np.zeros(len(sensors))
    surprises, pulls, precisions, raw, scratch = work[0], work[1], work[2], work[3], work[4]
    for r in range(count):
        sensor = sensors[read[r]]
        raw[r] = (values[r] - sensor.forecast) / sensor.scale.std
        surprises[r] = dot(raw, whitener[r])
        for i in range(r + 1):
            pulls[i] += whitener[r, i] * surprises[r]
            precisions[i] += whitener[r, i] ** 2
    add_rows(shift, surprises, factor, count)
    for j in range(len(sensors)):
        sensor = sensors[j]
        sensor.estimate += shift[j] * sensor.scale.std
        sensor.average += shift[j] * sensor.scale.std * sensor.follow
    for r in range(count):
        raw[r] = -1.0
    add_squares(error, raw, factor, scratch)
    return Innovation(read, whitener, surprises, pulls, precisions)


@kernel(**LEAF)
def bar(sensor: Record, network: Record, value: float) -> float:
    """What turns the filter's standard deviation of a sensor near `value` into an honest one."""
    height = min(max((value - sensor.scale.mean) / sensor.scale.std, -3.0), 3.0)
    stretch = network.stretch
    return float(np.sqrt(network.volatility) * np.exp(stretch[0] + stretch[1] * height))


@kernel(**LEAF)
def calibrate(sensors: Array, network: Record, innovation: Innovation) -> None:
    """Follow the volatility, and stretch the error bars until they miss one reading in ten."""
    count = len(innovation.read)
    size = 0.0
    for r in range(count):
        size += min(innovation.surprises[r] ** 2, 25.0) / count
    for r in range(count):
        sensor, precision = sensors[innovation.read[r]], innovation.precisions[r]
        miss = innovation.pulls[r] / precision
        guess = sensor.estimate - miss * sensor.scale.std
        missed = abs(miss) * np.sqrt(precision) > Z90 * bar(sensor, network, guess)
        change = BAR_RATE / np.sqrt(count) * (missed - 0.1)
        height = min(max((guess - sensor.scale.mean) / sensor.scale.std, -3.0), 3.0)
        network.stretch[0] = min(max(network.stretch[0] + change, -3.0), 3.0)
        network.stretch[1] = min(max(network.stretch[1] + change * BAR_SLOPE * height, -1.0), 1.0)
    rate = VOL_RATE * count / (count + 4)
    network.volatility += rate * (VOL_SHARE * size + 1 - VOL_SHARE - network.volatility)
