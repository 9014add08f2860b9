"""Online standardisation that neither a spike nor a stuck sensor can ruin.

There is no absolute constant in it, so units and offsets make no difference.
"""

import math
from typing import Any

import numpy as np

from kofd.compiled import kernel

SCALE = np.dtype([("count", "f8"), ("mean", "f8"), ("variance", "f8"), ("outliers", "f8")])

CLIP = 6.0  # standard deviations; beyond them a value counts as if it were this far out
MEMORY = 2000.0  # values; the weight of a new one never falls below 1 / MEMORY
SHIFT = 4  # so many outliers in a row are a new level, not a spike
RESTART = 32.0  # the old level then weighs as much as this many values
NEGLIGIBLE = 1e-200  # a variance that has decayed this far is cut off before it turns subnormal


@kernel(inline="always")
def standardise(scale: Any, value: float) -> float:
    """Add a value to its `SCALE` record, and return it in standard deviations from the mean."""
    if scale.count == 2:
        _drop_early_spike(scale, value)
    deviation = value - scale.mean
    if deviation * deviation > CLIP * CLIP * scale.variance > 0 and scale.count >= 2:
        scale.outliers += 1
        if scale.outliers < SHIFT:
            deviation = math.copysign(CLIP * math.sqrt(scale.variance), deviation)
        else:
            scale.count = min(scale.count, RESTART)
    else:
        scale.outliers = 0
    scale.count = min(scale.count + 1, MEMORY)
    rate = 1 / scale.count
    scale.mean += rate * deviation
    scale.variance = (1 - rate) * (scale.variance + rate * deviation * deviation)
    if scale.variance < NEGLIGIBLE:
        scale.mean, scale.variance = value, 0.0
        return 0.0
    return min(max((value - scale.mean) / math.sqrt(scale.variance), -CLIP), CLIP)


@kernel()
def _drop_early_spike(scale: Any, third: float) -> None:
    """The first two values had nothing to be judged by. The third shows if one was a spike."""
    half_gap = math.sqrt(scale.variance)
    nearer = scale.mean + math.copysign(half_gap, third - scale.mean)
    if abs(third - nearer) * CLIP**2 < half_gap:
        scale.count, scale.mean, scale.variance = 1.0, nearer, 0.0
