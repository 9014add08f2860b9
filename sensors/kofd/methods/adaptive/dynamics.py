"""The Kalman filter's time step: each sensor's forecast, and how its coefficients are learned.

A sensor's distance from its level, and its trend, are each split into the part that follows the
network's common signal and the part that is its own. The forecast is linear in these four and in
the waves of a cycle. Each coefficient is the network's plus a departure of the sensor's own, so
that a sensor which is seldom read borrows from the others.
"""

import numpy as np

from kofd.arrays import Array, Floats
from kofd.methods.adaptive.compiling import inner, local_floats
from kofd.methods.adaptive.cycles import angle, fill_waves, listen
from kofd.methods.adaptive.filtering import AVERAGE_RATE, Innovation, freedom, was_read
from kofd.methods.adaptive.matrices import dot, within
from kofd.methods.adaptive.noise import OUTLIER
from kofd.methods.adaptive.state import TERMS, WAVES, Record

OWN, COMMON, TREND, COMMON_TREND, CYCLE = range(5)
START = np.array([0.7, 0.9, 0.0, 0.0] + [0.0] * WAVES)  # what sensors share usually lasts longer
LOWEST = np.array([-0.5, -0.5, -0.9, -0.9] + [-2.0] * WAVES)  # within these, forecasts are stable
HIGHEST = np.array([0.999, 0.999, 0.95, 0.95] + [2.0] * WAVES)
OWN_PRIOR = np.array([100.0] * CYCLE + [300.0] * WAVES)  # precisions: departures near 0.1 and 0.06
SHARED_PRIOR = 20.0  # the network's coefficients lie within about 0.2 of the start
LEVEL_PRIOR = 10.0  # a level lies within a third of a standard deviation of the mean
FORGET = 0.002  # coefficients rest on the last 500 readings,
LEVEL_FORGET = 0.005  # and levels, which drift more, on the last 200
MOST_VARIANCE = 4.0  # a trend cannot carry an error beyond twice the sensor's own spread


@inner()
def _bounded(value: float, term: int) -> float:
    return float(min(max(value, LOWEST[term]), HIGHEST[term]))


@inner()
def _trust(surprise: float, network: Record) -> float:
    return float(1 / (max(1.0, abs(surprise) / OUTLIER) * network.volatility))


@inner()
def learn_dynamics(sensors: Array, network: Record, innovation: Innovation) -> None:
    """One recursive least-squares step for each coefficient, as if the others were known.

    That overshoots when one reading outweighs all before it, so its news counts fourfold.
    """
    count, used = len(innovation.read), TERMS if network.period else CYCLE
    traces = local_floats(count)
    for r in range(count):
        sensor, precision = sensors[innovation.read[r]], innovation.precisions[r]
        trust = _trust(innovation.pulls[r] / np.sqrt(precision), network)
        pull, precision = trust * innovation.pulls[r], trust * precision
        # Sensors that determine each other must move alike, or their forecasts part ways.
        leak = min((1 / max(sensor.alone, 1e-6) - 1) * (1 / sensor.scale.varied + FORGET), 0.5)
        for term in range(used):
            trace = sensor.trace[term]
            news, shared = precision * trace**2, network.shared[term]
            sensor.information[term] += news - FORGET * sensor.information[term]
            own = sensor.own[term] * (1 - leak if term < CYCLE else 1.0)
            own += pull * trace / (sensor.information[term] + OWN_PRIOR[term] + 4 * news)
            sensor.own[term] = _bounded(shared + own, term) - shared
        trace = sensor.level_trace
        sensor.level_information += precision * trace**2 - LEVEL_FORGET * sensor.level_information
        change = pull * trace / (sensor.level_information + LEVEL_PRIOR)
        sensor.level += sensor.scale.std * change * freedom(sensor) ** 2
    for term in range(used):
        pull = news = 0.0
        for r in range(count):
            traces[r] = sensors[innovation.read[r]].trace[term]
        for r in range(count):
            trace, surprise = dot(traces, innovation.whitener[r]), innovation.surprises[r]
            trust = _trust(surprise, network)
            pull, news = pull + trust * trace * surprise, news + trust * trace**2
        network.information[term] += news - FORGET * network.information[term]
        change = pull / (network.information[term] + SHARED_PRIOR + 4 * news)
        network.shared[term] = _bounded(network.shared[term] + change, term)


@inner()
def _common_signal(sensors: Array, network: Record) -> tuple[float, float]:
    """Its value and its trend. The loadings follow its first principal component, by Oja's rule."""
    common = trend = norm = active = 0.0
    for j in range(len(sensors)):
        sensor = sensors[j]
        if sensor.scale.varied > 0:
            weight = sensor.loading / sensor.scale.std
            common += weight * (sensor.estimate - sensor.level)
            trend += weight * (sensor.estimate - sensor.average)
            norm, active = norm + sensor.loading**2, active + 1
    if norm == 0:
        return 0.0, 0.0
    common, trend = common / norm, trend / norm
    rate = 1 / (network.steps + 30) + FORGET
    rate, restore = rate / (1 + rate * common**2), np.sqrt(np.sqrt(active / norm))
    for j in range(len(sensors)):
        sensor = sensors[j]
        if sensor.scale.varied > 0:
            own = (sensor.estimate - sensor.level) / sensor.scale.std - sensor.loading * common
            sensor.loading = restore * (sensor.loading + rate * own * common)
    return common, trend


@inner()
def forecast(sensors: Array, network: Record, unresolved: Floats, share: float) -> None:
    """Forecast with this `share` of the trends.

    `unresolved` is the share of each sensor's variance that the step's readings left.
    """
    common, trend = _common_signal(sensors, network)
    if listen(network, common):
        for term in range(CYCLE, TERMS):
            network.shared[term] = network.information[term] = 0.0
            for j in range(len(sensors)):
                sensors[j].own[term] = sensors[j].trace[term] = sensors[j].information[term] = 0.0
    terms, coefficients = local_floats(TERMS), local_floats(TERMS)
    fill_waves(terms, CYCLE, angle(network, network.steps + 1))
    used, settling = TERMS if network.period else CYCLE, 1 / (network.steps + 1)
    for j in range(len(sensors)):
        sensor, scale = sensors[j], sensors[j].scale
        if scale.varied == 0:
            continue
        terms[COMMON], terms[COMMON_TREND] = sensor.loading * common, sensor.loading * trend
        terms[OWN] = (sensor.estimate - sensor.level) / scale.std - terms[COMMON]
        terms[TREND] = (sensor.estimate - sensor.average) / scale.std - terms[COMMON_TREND]
        terms[TREND], terms[COMMON_TREND] = share * terms[TREND], share * terms[COMMON_TREND]
        ahead = 0.0
        for term in range(used):
            coefficients[term] = _bounded(network.shared[term] + sensor.own[term], term)
            ahead += coefficients[term] * terms[term]
        in_trend = share * (1 - sensor.follow)  # of an error in the estimate
        sensor.carry = coefficients[OWN] + in_trend * coefficients[TREND]
        sensor.common_carry = coefficients[COMMON] + in_trend * coefficients[COMMON_TREND]
        kept = within(sensor.carry, 1.0) * unresolved[j]
        for term in range(CYCLE):
            sensor.trace[term] = kept * sensor.trace[term] + terms[term]
        # A wrong wave parts a sensor from the others, which only its own reading undoes.
        parted = 0.0 if was_read(sensor) else within(sensor.carry, 1.0)
        for term in range(CYCLE, used):
            sensor.trace[term] = parted * sensor.trace[term] + terms[term]
        sensor.level_trace = kept * sensor.level_trace + 1 - coefficients[OWN]
        distance = sensor.level + scale.std * ahead - scale.mean
        sensor.forecast = scale.mean + within(distance, scale.peak + 3 * scale.std)
        sensor.average += AVERAGE_RATE * (sensor.forecast - sensor.average)
        sensor.level += settling * (sensor.estimate - sensor.level)


@inner(fastmath={"contract"})
def propagate(sensors: Array, error: Floats, noise: Floats) -> None:
    """P ← A P Aᵀ + Q in O(d²), since A = diag(carry) + outer(push, loading) / ‖loading‖².

    The averages are not in the state: `follow`, one number a sensor, stands for their covariance.
    """
    n, norm = len(sensors), 1e-9
    carry, push, loading = local_floats(n), local_floats(n), local_floats(n)
    cross, before = local_floats(n), local_floats(n)
    for j in range(n):
        sensor, before[j] = sensors[j], error[j, j]
        most = np.sqrt(MOST_VARIANCE / (before[j] + 1e-300))
        carry[j], loading[j] = within(sensor.carry, most), sensor.loading
        push[j] = (within(sensor.common_carry, most) - carry[j]) * loading[j]
        norm += loading[j] ** 2
    for j in range(n):
        cross[j] = dot(loading, error[j]) / norm
    variance = dot(loading, cross) / norm
    for j in range(n):
        cross[j] = carry[j] * cross[j] + 0.5 * variance * push[j]
    for i in range(n):
        a, b, c = carry[i], push[i], cross[i]
        for j in range(n):
            error[i, j] = a * carry[j] * error[i, j] + b * cross[j] + c * push[j] + noise[i, j]
        inherited = min(max(a, 0.0) * before[i] / (error[i, i] + 1e-300), 1.0)
        sensors[i].follow = AVERAGE_RATE + (1 - AVERAGE_RATE) * inherited * sensors[i].follow
