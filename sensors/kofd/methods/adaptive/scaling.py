"""The running mean and spread of one series, guarded against spikes."""

import numpy as np

from kofd.methods.adaptive.compiling import inner
from kofd.methods.adaptive.matrices import within
from kofd.methods.adaptive.state import WARM_UP, Record

SPIKE = 6.0  # standard deviations, or twice the recent peak: a lasting jump is followed by doubling
YOUNG_SPIKE = 100.0  # more, over the square of the count, while the spread is hardly known
TINY = 1e-30  # a smaller spread counts as none, so that its fourth power does not underflow
SCALE_MEMORY = 2000.0  # values


@inner()
def absorb(scale: Record, value: float) -> float:
    """Count a value in. Return it less the origin, and cut back if it lies far outside the rest."""
    scale.count += 1
    is_young = scale.varied == 0
    if is_young:
        _warm_up(scale, value)
        if scale.varied == 0:
            return 0.0
    reach = max((SPIKE + YOUNG_SPIKE / scale.varied**2) * scale.std, 2 * scale.peak)
    distance = within(value - scale.origin - scale.mean, reach)
    value = scale.mean + distance
    if not is_young:
        scale.varied += 1
        rate = max(1.5 / (scale.varied + 2), 1 / SCALE_MEMORY)
        scale.mean += rate * distance
        scale.std = max(np.sqrt((1 - rate) * (scale.std**2 + rate * distance**2)), TINY)
        scale.peak = max(abs(distance), scale.peak * (1 - rate))
    return float(value)


@inner()
def _warm_up(scale: Record, value: float) -> None:
    """Start from the first few values, leaving out one that dwarfs the spread of the others.

    An opening run of equal values counts as one, since it says nothing of the spread.
    """
    first, i = scale.first, int(scale.held)
    if i == 1 and abs(value - first[0]) < TINY:
        return
    n = i + 1
    while i > 0 and first[i - 1] > value:
        first[i] = first[i - 1]
        i -= 1
    first[i], scale.held = value, n
    median = first[(n - 1) // 2]
    if scale.count <= 2 * WARM_UP:  # later, a regression has already counted from the origin
        scale.origin = median
    if n < WARM_UP:
        return
    spread = first[n - 1] - first[0]
    others = min(first[n - 1] - first[1], first[n - 2] - first[0])
    if TINY < 20 * others < spread:
        spread = others
    scale.varied, scale.mean = n, median - scale.origin
    scale.std = scale.peak = spread / 2
