"""What a reading of each sensor of a block is worth: the variance that it would remove.

A reading of sensor j removes ‖P_j‖²/P_jj from a field, and (wᵀP_j)²/P_jj from a label with weights
w. That trusts the model, so a bonus on P_jj pays for learning, and rules of precedence come first.
"""

import numpy as np

from kofd.arrays import Array, Floats
from kofd.draws import uniform
from kofd.methods.adaptive.compiling import inner
from kofd.methods.adaptive.matrices import add_rows, dot, extend_factor
from kofd.methods.adaptive.state import WARM_UP, Record

# Rows of a block's table. A sensor outside the filter has a VARIANCE of 0 and is ranked by APPEAL
# alone. One that cannot be chosen has an APPEAL of 0.
VARIANCE, LINK, BONUS, APPEAL, TARGET, LAGGED, WORTH = range(7)
ROWS = 7

EXPLORE = 0.3  # of what a reading would be worth if its weight were one standard error
STICKY = 0.6  # of the weight on the step before: it rewards reading the same sensor again
NOVELTY = 300.0  # a field's bonus for a sensor, over the number of its readings
STALENESS = 1.0  # and for one that has been idle for a round, in which all could have been read
STARVED = 4.0  # rounds, after which a field's sensor is read whatever the model says
SHUFFLE = 0.5  # a field's queries vary by this much, or some pairs would never meet
RETRY = 0.03  # the least chance of asking a sensor that has stopped answering
FIRST, LAST = 1e100, 1e-200  # appeals beyond any worth


@inner()
def appraise(
    block: Array, network: Record, pair: Floats, table: Floats, draws: np.uint64, round_: float
) -> None:
    """Fill the table. `round_` is the number of steps in which every sensor could be read."""
    error, noise = pair[0], pair[1]
    for j in range(len(block)):
        sensor = block[j]
        table[LAGGED, j] = STICKY * sensor.lag_weight * sensor.scale.std / max(sensor.carry, 0.5)
        table[TARGET, j] = sensor.weight * sensor.scale.std + table[LAGGED, j]
        table[LINK, j] = dot(error[j], error[j]) if network.is_field else 0.0
    for i in range(len(block)):
        target, lagged = table[TARGET, i], table[LAGGED, i]
        if target != 0:
            for j in range(len(block)):
                table[LINK, j] += target * error[i, j] - lagged * noise[i, j]
    quota = WARM_UP + np.sqrt(network.steps / round_)  # so that no sensor is written off for good
    for j in range(len(block)):
        sensor, scale, idle = block[j], block[j].scale, block[j].idle / round_
        variance, appeal = error[j, j], 1 / sensor.cost
        bonus = EXPLORE * sensor.doubt * scale.std**2 + 1e-150
        if network.is_field:
            bonus = NOVELTY / (1 + scale.count) + STALENESS * idle**2
        if network.is_field or sensor.doubt == 0:
            appeal *= (1 + SHUFFLE * uniform(draws, 2 * j)) * (1 + (idle / STARVED) ** 6)
        if sensor.misses and uniform(draws, 2 * j + 1) > max(0.5**sensor.misses, RETRY):
            variance, appeal = 0.0, LAST * (1 + idle)
        elif scale.count < quota or (scale.varied == 0 and (scale.held > 1 or idle > STARVED)):
            variance, appeal = 0.0, FIRST * (1 + uniform(draws, 2 * j)) / (1 + scale.count) ** 4
        elif scale.varied == 0:
            appeal = 1e20 * LAST * (1 + idle)
        table[VARIANCE, j], table[BONUS, j], table[APPEAL, j] = variance, bonus, appeal


@inner()
def best_of(block: Array, table: Floats, is_field: bool, budget: float) -> tuple[int, float]:
    """The affordable sensor that is worth most for its cost, and that worth; or -1 twice."""
    for j in range(len(block)):  # a loop of its own, which runs in vector registers
        appeal, variance, link = table[APPEAL, j], table[VARIANCE, j], table[LINK, j]
        told = max(link, 0.0) if is_field else link**2
        gain = told / variance + table[BONUS, j] * variance
        worth = appeal * gain if variance > 0 and appeal < np.inf else appeal
        table[WORTH, j] = worth if appeal > 0 else -1.0
    best, most = -1, -1.0
    for j in range(len(block)):
        if table[WORTH, j] > most and block[j].cost <= budget:
            best, most = j, table[WORTH, j]
    return best, most


@inner()
def suppose(
    table: Floats, error: Floats, factor: Floats, count: int, j: int, is_field: bool
) -> None:
    """Update the table as if sensor j had been read, after the `count` that `factor` holds."""
    scratch, product = table[TARGET], table[LAGGED]
    extend_factor(error, j, factor, count, scratch)
    row = factor[count]
    if is_field:
        for r in range(count):
            scratch[r] = -dot(factor[r], row)
        for i in range(len(row)):
            product[i] = dot(error[i], row)
        add_rows(product, scratch, factor, count)
        size = dot(row, row)
        for i in range(len(row)):
            table[LINK, i] += row[i] * (size * row[i] - 2 * product[i])
    else:
        told = table[LINK, j] / row[j]
        for i in range(len(row)):
            table[LINK, i] -= told * row[i]
    for i in range(len(row)):
        variance = table[VARIANCE, i]
        table[VARIANCE, i] = max(variance - row[i] ** 2, 1e-9 * variance)
