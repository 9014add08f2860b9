"""Random draws that depend only on a seed and a step, so that no generator needs saving.

The generator is SplitMix64 (Steele, Lea and Flood, 2014), whose n-th output needs no earlier one.
"""

import numpy as np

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
