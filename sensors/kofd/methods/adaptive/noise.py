"""Learning Q, the covariance of what is new at each step, from a few readings at a time.

Each update acts as if the step's noise had been as surprising as the innovation was. With F the
Cholesky columns of Q at the sensors read, and ε the surprises, Q += γ F (εεᵀ − I) Fᵀ. This keeps Q
positive definite, and changes it by a ratio, so that it can shrink to any precision.
"""

import numpy as np

from kofd.arrays import Array, Floats
from kofd.methods.adaptive.compiling import inner, local_floats
from kofd.methods.adaptive.filtering import Innovation, freedom
from kofd.methods.adaptive.matrices import add_rows, add_squares, extend_factor, rescale, within
from kofd.methods.adaptive.state import Record

START_NOISE = 0.2  # of a sensor's variance: what a persistence of 0.9 implies
START_CORRELATION = 0.4  # sensors of one network are more often alike than not
LEAST_NOISE = 1e-12  # a sensor that has stuck keeps a pivot
OUTLIER = 3.0  # a larger surprise teaches no more than this one
PAIR_PRIOR = 15.0  # joint readings that the start is worth, beside one for each sensor of the block
TIED_HASTE = 3.0  # tied sensors are far from the start, so they forget it as n⁻⁴ and not as 1/n
PAIR_FLOOR = 0.001  # correlations drift, so the rate of learning stays above this
OWN_FLOOR = 0.005  # the same for a sensor's own variance, which drifts faster
MISFIT_RATE = 0.003  # slow enough that a misfit is a fault of Q, and not a passing storm
MISFIT_BOOST = 0.7  # of the highest rate at which Q would keep its rank
TAPER = 1.0  # the fading of correlations, over the noise that learning has put into them
UPKEEP_EVERY = 8  # steps


@inner()
def introduce(sensors: Array, error: Floats, noise: Floats, j: int) -> None:
    """Start to model sensor j, whose rows are zero, as akin to the mean of those modelled."""
    peers = size = 0.0
    for i in range(len(sensors)):
        if noise[i, i] > 0:
            peers += 1
            weight = 1 / np.sqrt(noise[i, i])
            for other in range(len(sensors)):
                noise[j, other] += weight * noise[i, other]
    for i in range(len(sensors)):
        if noise[i, i] > 0:
            size += noise[j, i] / np.sqrt(noise[i, i])
    explained = START_CORRELATION**2 * peers / (1 + START_CORRELATION * (peers - 1))
    for i in range(len(sensors)):
        noise[j, i] *= np.sqrt(explained * START_NOISE / max(size, 1.0))
        noise[i, j] = noise[j, i]
    error[j, j], noise[j, j] = 1.0, START_NOISE


@inner()
def learn_noise(
    sensors: Array, network: Record, noise: Floats, innovation: Innovation, factor: Floats
) -> None:
    """`factor` is room to work in, with a row for each reading and one more."""
    read, count, d = innovation.read, len(innovation.read), len(sensors)
    rates, work = local_floats(count + 1), local_floats(count)
    for r in range(count):
        extend_factor(noise, read[r], factor, r, work)
    calm = 1 / np.sqrt(network.volatility)
    least = PAIR_FLOOR + MISFIT_BOOST * min(network.misfit**4, 1.0) / (d + 10)
    for r in range(count):
        sensor = sensors[read[r]]
        sensor.company += count / d
        free = freedom(sensor)
        rate = (1 + TIED_HASTE * (1 - free)) / (sensor.company + PAIR_PRIOR + d) + least
        work[r] = np.sqrt(rate) * within(innovation.surprises[r] * calm, OUTLIER)
        rates[r] = -rate
        network.blur += rate**2 * count / d * sensor.alone * free**2
    for j in range(d):
        factor[count, j] = 0.0
    add_rows(factor[count], work, factor, count)
    rates[count] = 1.0
    add_squares(noise, rates, factor, count + 1)
    # A variance needs far fewer readings than d correlations do, so it also has a faster rule.
    # That spares a tied sensor, whose proportion to the others it would disturb.
    for r in range(count):
        j, precision = read[r], innovation.precisions[r]
        excess = min((innovation.pulls[r] * calm) ** 2 / precision, OUTLIER**2) - 1
        rate = 1 / (sensors[j].scale.varied + 10) + OWN_FLOOR
        own_share = min(1 / (precision * noise[j, j]), 1.0) * freedom(sensors[j]) ** 2
        rescale(noise, j, np.sqrt(1 + rate * own_share * excess))
        network.misfit += MISFIT_RATE * (excess - network.misfit)


@inner()
def keep_up(error: Floats, noise: Floats, blur: float, volatility: float) -> None:
    """The slow corrections, made once in `UPKEEP_EVERY` steps.

    Weak correlations, which are mostly noise, fade, and strong ones are spared: a Schur product
    with the squared correlations keeps Q positive definite. A volatility far from 1 moves into Q.
    And both matrices are made symmetric, since readings never shrink the rest.
    """
    fade, inverse = min(TAPER * blur, 0.5), local_floats(len(noise))
    is_off = blur > 0 and abs(np.log(volatility)) > 1  # with no readings, the volatility is stale
    growth = volatility ** (0.01 * UPKEEP_EVERY) if is_off else 1.0
    for i in range(len(noise)):
        if noise[i, i] > 0:
            inverse[i] = 1 / noise[i, i]
            noise[i, i] = growth * noise[i, i] + LEAST_NOISE
        for j in range(i):
            weakness = 1 - noise[i, j] ** 2 * inverse[i] * inverse[j]
            noise[i, j] = noise[j, i] = noise[i, j] * growth * (1 - fade * weakness)
            error[j, i] = error[i, j]
