"""Which of the recent steps have a label, so that each is used once and none is used too late."""

import math
from typing import Any

import numpy as np

from kofd.arrays import Floats
from kofd.errors import AlreadyApplied, KofdError, OutOfOrder, TooLate


class Labels:
    def __init__(self, window: int) -> None:
        self.window, self.size = window, window + 1
        self.ring = np.full(self.size, np.nan)  # by step, modulo the size; NaN awaits a label
        self.slots: Any = self.ring.data  # several times faster for one number

    def is_new(self, step: int, label: float, open_step: int) -> bool:
        """False for a repeat. Raises for a label that cannot be used."""
        if not 0 <= step < open_step:
            raise OutOfOrder(f"step {step} has not been told; the open step is {open_step}")
        if open_step - 1 - step > self.window:
            raise TooLate(f"step {step} is more than label_window = {self.window} steps ago")
        known = self.slots[step % self.size]
        if math.isnan(known):
            return True
        if known != label:
            raise AlreadyApplied(f"step {step} already has the label {known:g}")
        return False

    def new_ones(self, labels: Floats, step: int, delay: int) -> Floats:
        """The labels of a block from `step` on, without repeats. Row i is `delay` steps late."""
        if not 0 <= delay <= self.window:
            raise KofdError(f"the delay must be from 0 to label_window = {self.window}: {delay}")
        if delay:
            labels = labels.copy()
            for i in np.flatnonzero(~np.isnan(labels[:delay])).tolist():
                if not self.is_new(step + i - delay, labels[i], step):
                    labels[i] = np.nan
        return labels

    def put_block(self, labels: Floats, step: int, delay: int) -> None:
        size, end = self.size, step + len(labels)
        self.ring[np.arange(max(step, end - size), end) % size] = np.nan
        steps = np.arange(max(step - delay, end - size), end - delay)
        recent = labels[len(labels) - len(steps) :]
        known = ~np.isnan(recent)
        self.ring[steps[known] % size] = recent[known]
