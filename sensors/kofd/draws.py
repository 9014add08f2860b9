"""Random draws that depend only on a seed and a step, so that no generator needs saving.

The generator is SplitMix64 (Steele, Lea and Flood, 2014), whose n-th output needs no earlier one.
"""

import numpy as np

from kofd.arrays import Indices
from kofd.compiled import kernel

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


@kernel()
def _mix(z: np.uint64) -> np.uint64:
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


@kernel()
def key(seed: int, step: int) -> np.uint64:
    """The key of one step's draws."""
    return _mix(_mix(np.uint64(seed) + _GOLDEN) + np.uint64(step) * _GOLDEN)


@kernel()
def uniform(step_key: np.uint64, n: int) -> float:
    """The n-th draw of a step, in [0, 1)."""
    return float(np.int64(_mix(step_key + np.uint64(n + 1) * _GOLDEN) >> np.uint64(11))) * 2.0**-53


@kernel()
def subsets(seed: int, step: int, pool: Indices, size: int, rows: Indices) -> None:
    """Start each row with `size` members of the pool, drawn uniformly without replacement.

    Row i belongs to `step + i`, and the rest of it is set to -1. This is a Fisher-Yates shuffle
    that stops early and is then undone, so it costs O(size) and leaves the pool as it was.
    """
    size = min(size, len(pool))
    places = np.empty(size, np.uint32)
    for i in range(len(rows)):
        step_key = key(seed, step + i)
        for r in range(size):  # a loop of its own, which can be vectorised
            places[r] = r + int(uniform(step_key, r) * (len(pool) - r))
        for r in range(size):
            rows[i, r] = pool[places[r]]
            pool[places[r]] = pool[r]
        for r in range(size - 1, -1, -1):
            pool[places[r]] = rows[i, r]
        for r in range(size, rows.shape[1]):
            rows[i, r] = -1
