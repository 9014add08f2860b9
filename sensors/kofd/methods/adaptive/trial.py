"""Running kernels without a trace, to peek at a step or to plan ahead.

All copying is of plain bytes: NumPy goes through records field by field, which takes longer than a
small step does.
"""

import numpy as np

from kofd.arrays import bytes_of
from kofd.methods.adaptive.layout import Filter, Regression, aligned


class Trial:
    def __init__(self, filter_: Filter, regression: Regression | None) -> None:
        sensors, network, covariances = filter_
        self.expected = np.empty((2, len(sensors)))
        self._copy = Filter(sensors.copy(), network.copy(), aligned(*covariances.shape))
        self._pairs = [*zip(map(bytes_of, self._copy), map(bytes_of, filter_), strict=True)]
        written = (regression.label, regression.ring, regression.notes) if regression else ()
        self._rings = [(bytes_of(ring), len(ring), ring.strides[0]) for ring in written]

    def filter(self) -> Filter:
        """A copy of the filter as it is now, which lasts until the next call."""
        for copy, original in self._pairs:
            copy[:] = original
        return self._copy

    def keep(self, step: int) -> list[tuple[memoryview, bytes]]:
        """The parts of the regression that predicting this step changes, and what they hold."""
        kept = []
        for ring, slots, size in self._rings:
            start = step % slots * size
            part = ring[start : start + size]
            kept.append((part, part.tobytes()))
        return kept
