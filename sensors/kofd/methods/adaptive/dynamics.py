"""The Kalman filter's time step: each sensor's forecast, and how its coefficients are learned."""

import numpy as np

from kofd.arrays import Array, Floats
from kofd.compiled import kernel
from kofd.methods.adaptive.filtering import Innovation
from kofd.methods.adaptive.matrices import dot
from kofd.methods.adaptive.options import INNER, LEAF
from kofd.methods.adaptive.state import TERMS, Record

OWN, COMMON, TREND, COMMON_TREND = range(TERMS)
START = np.array([0.7, 0.9, 0.0, 0.0])
LOWEST = np.array([-0.5, -0.5, -0.9, -0.9])
HIGHEST = np.array([0.999, 0.999, 0.95, 0.95])
FAST_RATE = 0.5
OWN_PRIOR = 50.0
OWN_SHARE = 0.0
SHARED_PRIOR = 20.0
OWN_FORGET = 0.002
SHARED_FORGET = 0.002
LEVEL_FORGET = 0.01
LEVEL_PRIOR = 10.0
LEVEL_PULL = 1.0
LOAD_FLOOR = 0.002
LOAD_RATE = 1.0
FOLLOW = 1.0


@kernel(**LEAF)
def _bounded(value: float, term: int) -> float:
    return float(min(max(value, LOWEST[term]), HIGHEST[term]))


@kernel(**INNER)
def learn_dynamics(sensors: Array, network: Record, innovation: Innovation) -> None:
    """One recursive least-squares step for each coefficient, taken as independent of the rest."""
    count = len(innovation.read)
    traces = np.empty((TERMS, count))
    for r in range(count):
        sensor = sensors[innovation.read[r]]
        pull, precision = innovation.pulls[r], innovation.precisions[r]
        weight = 1 / (max(1.0, abs(pull) / np.sqrt(precision) / 3) * network.volatility)
        pull, precision = weight * pull, weight * precision
        for term in range(TERMS):
            trace = traces[term, r] = sensor.trace[term]
            news = precision * trace**2
            sensor.information[term] += news - OWN_FORGET * sensor.information[term]
            change = (
                pull
                * trace
                / (
                    sensor.information[term]
                    + OWN_PRIOR
                    + TERMS * news
                    + OWN_SHARE * network.information[term] / len(sensors)
                )
            )
            shared = network.shared[term]
            sensor.own[term] = _bounded(shared + sensor.own[term] + change, term) - shared
        trace = sensor.level_trace
        sensor.level_information += precision * trace**2 - LEVEL_FORGET * sensor.level_information
        sensor.level += sensor.scale.std * pull * trace / (sensor.level_information + LEVEL_PRIOR)
    for term in range(TERMS):
        pull = news = 0.0
        for r in range(count):
            trace, surprise = dot(traces[term], innovation.whitener[r]), innovation.surprises[r]
            weight = 1 / (max(1.0, abs(surprise) / 3) * network.volatility)
            pull += weight * trace * surprise
            news += weight * trace**2
        network.information[term] += news - SHARED_FORGET * network.information[term]
        change = pull / (network.information[term] + SHARED_PRIOR + TERMS * news)
        network.shared[term] = _bounded(network.shared[term] + change, term)


@kernel(**INNER)
def forecast(sensors: Array, network: Record, unresolved: Floats) -> None:
    """`unresolved` is the share of each sensor's variance that the step's readings left."""
    common = trend = norm = active = 0.0
    for j in range(len(sensors)):
        sensor = sensors[j]
        if sensor.scale.varied > 0:
            sensor.level += LEVEL_PULL * (sensor.estimate - sensor.level) / (network.steps + 1)
            weight = sensor.loading / sensor.scale.std
            common += weight * (sensor.estimate - sensor.level)
            trend += weight * (sensor.estimate - sensor.average)
            norm += sensor.loading**2
            active += 1
    if norm == 0:
        return
    common, trend = common / norm, trend / norm
    rate = LOAD_RATE / (network.steps + 30) + LOAD_FLOOR
    rate, renorm = rate / (1 + rate * common**2), (active / norm) ** 0.25
    terms, coefficients = np.empty(TERMS), np.empty(TERMS)
    for j in range(len(sensors)):
        sensor = sensors[j]
        if sensor.scale.varied == 0:
            continue
        unit = sensor.scale.std
        terms[COMMON], terms[COMMON_TREND] = sensor.loading * common, sensor.loading * trend
        terms[OWN] = (sensor.estimate - sensor.level) / unit - terms[COMMON]
        terms[TREND] = (sensor.estimate - sensor.average) / unit - terms[COMMON_TREND]
        ahead = 0.0
        for term in range(TERMS):
            coefficients[term] = _bounded(network.shared[term] + sensor.own[term], term)
            ahead += coefficients[term] * terms[term]
        fresh = FOLLOW * (1 - sensor.follow)
        sensor.carry = coefficients[OWN] + fresh * coefficients[TREND]
        sensor.common_carry = coefficients[COMMON] + fresh * coefficients[COMMON_TREND]
        kept = min(sensor.carry, 1.0) * unresolved[j]
        for term in range(TERMS):
            sensor.trace[term] = kept * sensor.trace[term] + terms[term]
        sensor.level_trace = kept * sensor.level_trace + 1 - coefficients[OWN]
        mean, reach = sensor.scale.mean, sensor.scale.peak + 3 * unit
        sensor.forecast = min(max(sensor.level + unit * ahead, mean - reach), mean + reach)
        sensor.average += FAST_RATE * (sensor.forecast - sensor.average)
        sensor.loading = renorm * (sensor.loading + rate * terms[OWN] * common)


@kernel(fastmath={"contract"}, **INNER)
def propagate(sensors: Array, error: Floats, noise: Floats) -> None:
    """P ← A P Aᵀ + Q, where A = diag(carry) + outer(push, mix)."""
    n = len(sensors)
    work = np.zeros((5, n))
    carry, push, mix, cross, before = work[0], work[1], work[2], work[3], work[4]
    norm = 1e-9
    for j in range(n):
        sensor = sensors[j]
        before[j] = error[j, j]
        most = np.sqrt(max(4.0, 0.0) / (before[j] + 1e-300))
        carry[j], mix[j] = min(sensor.carry, most), sensor.loading
        push[j] = (min(sensor.common_carry, most) - carry[j]) * mix[j]
        norm += mix[j] ** 2
    for j in range(n):
        cross[j] = dot(mix, error[j]) / norm
    variance = dot(mix, cross) / norm
    for j in range(n):
        cross[j] = carry[j] * cross[j] + 0.5 * variance * push[j]
    for i in range(n):
        a, b, c = carry[i], push[i], cross[i]
        for j in range(n):
            error[i, j] = a * carry[j] * error[i, j] + b * cross[j] + c * push[j] + noise[i, j]
    for j in range(n):
        inherited = min(max(carry[j], 0.0) * before[j] / (error[j, j] + 1e-300), 1.0)
        sensors[j].follow = FAST_RATE + (1 - FAST_RATE) * inherited * sensors[j].follow * FOLLOW
