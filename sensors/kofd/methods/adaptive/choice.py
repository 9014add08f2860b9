"""Which sensors to read: greedily, by the variance that each removes for its cost."""

import numpy as np

from kofd.arrays import Array, Floats, Indices, Mask
from kofd.compiled import kernel
from kofd.draws import key, uniform
from kofd.methods.adaptive.dynamics import propagate
from kofd.methods.adaptive.matrices import add_rows, add_squares, dot, extend_factor
from kofd.methods.adaptive.options import LEAF
from kofd.methods.adaptive.state import WARM_UP, Record

EXPLORE = 0.5
STICKY = 0.5
JIGGLE = 0.0
F_JIGGLE = 0.5
F_NEW = 300.0
F_IDLE = 0.3
IDLE = 0.0
RARE = 0.0
FORCE = 1.0
FORCE_POW = 0.5
LOOK_BACK = 16
VARIANCE, LINK, BONUS, APPEAL, GAIN, TARGET, LAGGED = range(7)


@kernel(**LEAF)
def _appraise(
    block: Array,
    network: Record,
    pair: Floats,
    work: Floats,
    draws: np.uint64,
    start: int,
    cycle: float,
    step: int,
) -> None:
    error, noise = pair[0], pair[1]
    for j in range(len(block)):
        sensor = block[j]
        work[LAGGED, j] = STICKY * sensor.lag_weight * sensor.scale.std / max(sensor.carry, 0.5)
        work[TARGET, j] = sensor.weight * sensor.scale.std + work[LAGGED, j]
    quota = WARM_UP + FORCE * (network.steps / cycle) ** FORCE_POW
    for j in range(len(block)):
        sensor, n = block[j], 3 * (start + j)
        work[VARIANCE, j] = error[j, j]
        if network.is_field:
            link = dot(error[j], error[j])
            bonus = F_NEW / (1 + sensor.scale.count) + F_IDLE * (sensor.idle / cycle) ** 2
        else:
            link = dot(work[TARGET], error[j]) - dot(work[LAGGED], noise[j])
            bonus = (
                EXPLORE
                * sensor.doubt
                * sensor.scale.std**2
                * (1 + IDLE * sensor.idle / cycle + RARE * network.steps / (1 + sensor.scale.count))
                + 1e-150
            )
        blind = network.is_field or sensor.doubt == 0
        appeal = (1 + (F_JIGGLE if blind else JIGGLE) * uniform(draws, n)) / sensor.cost
        if sensor.misses > 0 and uniform(draws, n + 1) > max(0.5**sensor.misses, 0.03):
            appeal = 1e-200 * appeal * (1 + sensor.idle)
            bonus, work[VARIANCE, j] = 0.0, 0.0
        if sensor.scale.count < quota or (sensor.scale.varied == 0 and sensor.idle > 4 * cycle):
            appeal *= 1e100 * (1 + uniform(draws, n + 2)) / (1 + sensor.scale.count) ** 4
            work[VARIANCE, j] = 0.0
        elif sensor.scale.varied == 0:
            appeal *= 1e-170 * (1 + sensor.idle)
        if sensor.period and step % sensor.period == sensor.phase:
            appeal = np.inf
        work[LINK, j], work[BONUS, j], work[APPEAL, j] = link, bonus, appeal


@kernel(**LEAF)
def _rate(work: Floats, error: Floats, is_field: bool) -> None:
    for j in range(work.shape[1]):
        variance, link, worth = work[VARIANCE, j], work[LINK, j], 1.0
        if variance > 0:
            told = max(link, 0.0) if is_field else link**2
            worth = told / variance + work[BONUS, j] * variance
        work[GAIN, j] = work[APPEAL, j] * worth


@kernel(**LEAF)
def _suppose(
    work: Floats, error: Floats, factor: Floats, count: int, j: int, is_field: bool
) -> None:
    """Update what the others are worth, once sensor j is to be read."""
    scratch, back = work[TARGET], work[LAGGED]
    extend_factor(error, j, factor, count, scratch)
    row = factor[count]
    if is_field:
        for r in range(count):
            scratch[r] = -dot(factor[r], row)
        for i in range(len(row)):
            back[i] = dot(error[i], row)
        add_rows(back, scratch, factor, count)
        size = dot(row, row)
        for i in range(len(row)):
            work[LINK, i] += row[i] * (size * row[i] - 2 * back[i])
    else:
        told = work[LINK, j] / row[j]
        for i in range(len(row)):
            work[LINK, i] -= told * row[i]
    for i in range(len(row)):
        if work[VARIANCE, i] > 0:
            work[VARIANCE, i] = max(work[VARIANCE, i] - row[i] ** 2, 1e-9 * error[i, i])


@kernel(no_cfunc_wrapper=True)
def choose(
    sensors: Array,
    networks: Array,
    covariances: Floats,
    step: int,
    plan: Indices,
    fixed: int,
    available: Mask,
) -> None:
    network, blocks, size = networks[0], len(covariances), covariances.shape[2]
    width, is_field = plan.shape[1], network.is_field != 0
    if len(plan) > 1:
        sensors, covariances = sensors.copy(), covariances.copy()
    works, counts = np.empty((blocks, 7, size)), np.empty(blocks, np.int64)
    factors = np.empty((blocks, min(width, size), size))
    for row in range(max(fixed - LOOK_BACK, 0), len(plan)):
        draws, budget = key(network.seed, step + row), network.budget
        for b in range(blocks):
            block, work = sensors[b * size : (b + 1) * size], works[b]
            _appraise(
                block,
                network,
                covariances[b],
                work,
                draws,
                b * size,
                len(available) / width,
                step + row,
            )
            _rate(work, covariances[b, 0], is_field)
            counts[b] = 0
        taken = np.zeros(len(available), np.bool_)
        for place in range(width):
            best = plan[row, place]
            if row >= fixed:
                best, most = -1, -1.0
                for b in range(blocks):
                    for i in range(min(size, len(available) - b * size)):
                        j = b * size + i
                        if (
                            works[b, GAIN, i] > most
                            and available[j]
                            and not taken[j]
                            and sensors[j].cost <= budget
                        ):
                            best, most = j, works[b, GAIN, i]
                plan[row, place] = best
            if best < 0:
                continue
            b, i = divmod(best, size)
            taken[best], budget = True, budget - sensors[best].cost
            if sensors[best].scale.varied > 0 and sensors[best].misses < 2:
                _suppose(works[b], covariances[b, 0], factors[b], counts[b], i, is_field)
                _rate(works[b], covariances[b, 0], is_field)
                counts[b] += 1
        if row + 1 < len(plan):
            for j in range(len(available)):
                sensors[j].idle = 0 if taken[j] else sensors[j].idle + 1
                sensors[j].scale.count += taken[j]
            for b in range(blocks):
                signs = works[b, GAIN, : counts[b]]
                for r in range(counts[b]):
                    signs[r] = -1.0
                add_squares(covariances[b, 0], signs, factors[b], works[b, TARGET])
                propagate(sensors[b * size : (b + 1) * size], covariances[b, 0], covariances[b, 1])
