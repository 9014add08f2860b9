"""One step of the filter over the whole network, from the readings to the next forecasts."""

import numpy as np

from kofd.arrays import Array, Floats, Indices
from kofd.compiled import kernel
from kofd.methods.adaptive.dynamics import forecast, learn_dynamics, propagate
from kofd.methods.adaptive.filtering import bar, calibrate, condition
from kofd.methods.adaptive.matrices import JITTER, symmetrise
from kofd.methods.adaptive.noise import MATURE, introduce, learn_noise, rescale, taper
from kofd.methods.adaptive.options import LEAF
from kofd.methods.adaptive.scaling import absorb
from kofd.methods.adaptive.state import Record

TAPER_EVERY = 8


@kernel(**LEAF)
def _std(sensor: Record, network: Record, variance: float) -> float:
    scale = sensor.scale
    if scale.varied == 0:
        return float((1 + abs(scale.origin)) / (1 + scale.count))
    return float(scale.std * np.sqrt(variance) * bar(sensor, network, sensor.estimate))


@kernel(**LEAF)
def _take(block: Array, error: Floats, noise: Floats, j: int, reading: float) -> float:
    """Count a reading into its sensor's scale. Return it as the filter needs it, or NaN."""
    sensor = block[j]
    old = sensor.scale.std
    value = absorb(sensor.scale, reading)
    if old > 0:
        maturity = sensor.scale.varied / (sensor.scale.varied + MATURE)
        ratio = (old / sensor.scale.std) ** maturity
        rescale(error, j, ratio)
        rescale(noise, j, ratio)
        return value
    if sensor.scale.varied > 0:
        introduce(block, error, noise, j)
        sensor.level = sensor.average = sensor.scale.mean
        sensor.estimate, sensor.loading = value, 1.0
    return np.nan


@kernel(no_cfunc_wrapper=True)
def advance(
    sensors: Array,
    networks: Array,
    covariances: Floats,
    asked: Indices,
    readings: Floats,
    field: Floats,
    expected: Floats,
) -> float:
    network, size = networks[0], covariances.shape[2]
    network.steps += 1
    unresolved = np.ones(len(sensors))
    read, values = np.empty(size, np.int32), np.empty(size)
    hidden = 0.0
    for j in range(len(sensors)):
        sensors[j].estimate = sensors[j].forecast
        sensors[j].idle += 1
    for b in range(len(covariances)):
        start, error, noise = b * size, covariances[b, 0], covariances[b, 1]
        block, count = sensors[start : start + size], 0
        for r in range(len(asked)):
            j = asked[r] - start
            if 0 <= j < size:
                sensor = block[j]
                sensor.idle = 0
                if np.isnan(readings[r]):
                    sensor.misses += 1
                    continue
                sensor.misses = 0
                expected[0, asked[r]] = sensor.scale.origin + sensor.forecast
                expected[1, asked[r]] = _std(sensor, network, error[j, j])
                read[count], values[count] = j, _take(block, error, noise, j, readings[r])
                count += not np.isnan(values[count])
        if count:
            for j in range(size):
                unresolved[start + j] = error[j, j] + 1e-300
            innovation = condition(block, error, read[:count], values)
            for j in range(size):
                error[j, j] = max(error[j, j], 0.0) + JITTER * unresolved[start + j]
                unresolved[start + j] = error[j, j] / unresolved[start + j]
            calibrate(block, network, innovation)
            learn_noise(block, network, noise, innovation)
            learn_dynamics(block, network, innovation)
        for j in range(min(size, field.shape[1] - start)):
            sensor = block[j]
            field[0, start + j] = sensor.scale.origin + sensor.estimate
            field[1, start + j] = _std(sensor, network, error[j, j])
            if sensor.weight != 0:
                link = 0.0
                for i in range(size):
                    link += error[j, i] * block[i].weight * block[i].scale.std
                hidden += link * sensor.weight * sensor.scale.std
    for r in range(len(asked)):
        if not np.isnan(readings[r]):
            field[0, asked[r]], field[1, asked[r]] = readings[r], 0.0
    forecast(sensors, network, unresolved)
    for b in range(len(covariances)):
        if network.steps % TAPER_EVERY == 0:
            symmetrise(covariances[b, 0])
            symmetrise(covariances[b, 1])
            taper(covariances[b, 1], network.blur / len(covariances))
        propagate(sensors[b * size : (b + 1) * size], covariances[b, 0], covariances[b, 1])
    if network.steps % TAPER_EVERY == 0:
        network.blur = 0.0
    return max(hidden, 0.0)
