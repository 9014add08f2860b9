"""One step of the filter over the whole network, from the readings to the next forecasts."""

import numpy as np

from kofd.arrays import Array, Floats, Indices
from kofd.draws import key, uniform
from kofd.methods.adaptive.compiling import entry, inner, local_floats, local_indices
from kofd.methods.adaptive.damping import (
    compare_with_holding,
    damp,
    is_exposed,
    loosen,
    trend_share,
)
from kofd.methods.adaptive.dynamics import forecast, learn_dynamics, propagate
from kofd.methods.adaptive.filtering import Innovation, calibrate, condition, error_bar
from kofd.methods.adaptive.matrices import dot, rescale
from kofd.methods.adaptive.noise import UPKEEP_EVERY, introduce, keep_up, learn_noise
from kofd.methods.adaptive.scaling import absorb
from kofd.methods.adaptive.state import Record

WIDE = 64  # sensors
SETTLED = 500  # steps
MATURE = 25.0  # readings, after which the covariances rest more on data than on their start


@inner()
def _take(block: Array, error: Floats, noise: Floats, j: int, reading: float) -> float:
    """Count a reading into its sensor's scale. Return it as the filter needs it, or NaN."""
    sensor, scale = block[j], block[j].scale
    old = scale.std
    value = absorb(scale, reading)
    if old > 0:
        # What was learned holds in the data's units, and what was assumed holds in standard ones.
        ratio = (old / scale.std) ** (scale.varied / (scale.varied + MATURE))
        rescale(error, j, ratio)
        rescale(noise, j, ratio)
        return value
    if scale.varied > 0:
        introduce(block, error, noise, j)
        sensor.level = sensor.average = scale.mean
        sensor.estimate = sensor.reading = value
        sensor.loading = sensor.alone = sensor.apart = 1.0
    return np.nan


@inner()
def _hidden_variance(block: Array, error: Floats, weights: Floats) -> float:
    """What the errors of these estimates add to the variance of the label."""
    for j in range(len(block)):
        weights[j] = block[j].weight * block[j].scale.std
    hidden = 0.0
    for j in range(len(block)):
        if weights[j] != 0:
            hidden += weights[j] * dot(weights, error[j])
    return max(hidden, 0.0)


@inner()
def _grow_errors(sensors: Array, network: Record, covariances: Floats, is_lost: bool) -> None:
    """Take each block's covariances on to the next step."""
    size = covariances.shape[2]
    upkeep = int(network.steps) % UPKEEP_EVERY == 0
    for b in range(len(covariances)):
        error, noise = covariances[b, 0], covariances[b, 1]
        if is_lost:
            loosen(error, noise)
        if upkeep:
            keep_up(error, noise, network.blur / len(covariances), network.volatility)
        propagate(sensors[b * size : (b + 1) * size], error, noise)
    if upkeep:
        network.blur = 0.0


@entry
def advance(
    sensors: Array,
    networks: Array,
    covariances: Floats,
    asked: Indices,
    readings: Floats,
    field: Floats,
    field_std: Floats,
    expected: Floats,
    unresolved: Floats,
    work: Floats,
    is_peek: bool,
) -> float:
    """Fill the field and `expected`, and return the label's variance from unread sensors.

    `unresolved` and `work` are `layout.Scratch`'s. A peek leaves out the dear work that only later
    steps need, so it spoils the state: pass a copy.
    """
    network, size, hidden = networks[0], covariances.shape[2], 0.0
    network.steps += 1
    # A label depends little on Q, whose update is a third of a wide block's work: halve that.
    thrifty = size > WIDE and not network.is_field and network.steps > SETTLED
    thrifty = thrifty and uniform(key(network.seed, int(network.steps)), 2 * size) < 0.5
    read, values = local_indices(size), local_floats(size)
    factor, whitener, surprises = work[0], work[1], local_floats(size)
    pulls, precisions = local_floats(size), local_floats(size)
    for j in range(len(sensors)):
        sensors[j].estimate, unresolved[j] = sensors[j].forecast, 1.0
        sensors[j].idle += 1
    for b in range(len(covariances)):
        start, error, noise = b * size, covariances[b, 0], covariances[b, 1]
        block, count = sensors[start : start + size], 0
        for r in range(len(asked)):
            j = asked[r] - start
            if not 0 <= j < size:
                continue
            sensor = block[j]
            sensor.idle, sensor.misses = 0, sensor.misses + 1 if np.isnan(readings[r]) else 0
            if sensor.misses == 0:
                expected[0, asked[r]] = sensor.scale.origin + sensor.forecast
                expected[1, asked[r]] = error_bar(sensor, network, sensor.forecast, error[j, j])
                read[count], values[count] = j, _take(block, error, noise, j, readings[r])
                if not np.isnan(values[count]):
                    compare_with_holding(sensor, network, values[count])
                    count += 1
        if count:
            innovation = Innovation(read[:count], whitener, surprises, pulls, precisions)
            condition(block, error, noise, values, innovation, unresolved[start:], factor)
            calibrate(block, network, innovation)
            if not (thrifty or is_peek):
                learn_noise(block, network, noise, innovation, factor)
            learn_dynamics(block, network, innovation)
        for j in range(min(size, len(field) - start)):
            field[start + j] = block[j].scale.origin + block[j].estimate
            field_std[start + j] = error_bar(block[j], network, block[j].estimate, error[j, j])
        if not network.is_field:
            hidden += _hidden_variance(block, error, values)
    for r in range(len(asked)):
        if asked[r] >= 0 and not np.isnan(readings[r]):
            field[asked[r]], field_std[asked[r]] = readings[r], 0.0
    exposed = is_exposed(sensors, network)
    is_lost = damp(network, exposed)
    forecast(sensors, network, unresolved, trend_share(sensors, network) if exposed else 1.0)
    if not is_peek:
        _grow_errors(sensors, network, covariances, is_lost)
    return hidden
