"""Drift reports: river's ADWIN, watching how often the loss is far above its usual level.

ADWIN expects values from 0 to 1 and reports a change either way, whereas a squared error has
units, has heavy tails, and falls whenever the model learns. So each loss becomes one bit, whether
it is a surprise, and only a rise in surprises that makes them the rule is a drift.
"""

from collections import deque

BLOCK = 32  # losses; the usual level is a quantile of the means of such blocks
BLOCKS = 64  # that are remembered
WARM_UP = 8  # blocks before a report, at the start and again after each report
QUANTILE = 0.75
SURPRISE = 2.0  # times the usual level
MAJORITY = 0.5  # of the last BLOCK or so losses must be surprises
PATIENCE = 4 * BLOCK  # losses after ADWIN's signal, for that majority to form


class DriftWatch:
    """Reports a lasting rise in a stream of losses, once.

    >>> watch = DriftWatch()
    >>> losses = [1.0] * 1000 + [1e6] + [1.0] * 999 + [20.0] * 1000 + [1.0] * 1000
    >>> [step for step, loss in enumerate(losses) if watch.update(loss)]
    [2021]
    """

    def __init__(self) -> None:
        from river.drift import ADWIN  # takes a second, which only a stream that is watched pays

        self._adwin = ADWIN(clock=8)
        self._restart()

    def _restart(self) -> None:
        self._means: deque[float] = deque(maxlen=BLOCKS)
        self._count = self._suspect_until = 0
        self._total = self._limit = self._share = 0.0

    def update(self, loss: float) -> bool:
        """Take the next loss, which is finite and not negative, and say if a drift is reported."""
        self._count += 1
        self._total += loss
        if self._count % BLOCK == 0:
            self._close_block()
        if len(self._means) < WARM_UP:
            return False
        surprise = float(loss > self._limit)
        self._share += (surprise - self._share) / BLOCK
        self._adwin.update(surprise)
        if self._adwin.drift_detected:
            self._suspect_until = self._count + PATIENCE
        if self._share < MAJORITY or self._count > self._suspect_until:
            return False
        self._adwin = self._adwin.clone()
        self._restart()
        return True

    def _close_block(self) -> None:
        self._means.append(self._total / BLOCK)
        self._total = 0.0
        self._limit = SURPRISE * sorted(self._means)[int(QUANTILE * (len(self._means) - 1))]
