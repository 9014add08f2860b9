"""Algorithm 1 of Bullins, Hazan and Koren, "The Limits of Learning with Missing Data" (2016).

A step costs O(k), whatever d is. Comments give the line numbers of the paper's pseudo-code; its
line 1 is w = 0 here. A late label is used when it comes, with the weights of that moment.
"""

import math
from typing import Any

import numpy as np

from kofd import draws
from kofd.arrays import Array, Floats, Indices, Mask
from kofd.compiled import kernel
from kofd.methods import ball, losses
from kofd.methods.base import Plan
from kofd.methods.linear import READING, Linear, prediction, scaled_label, scaled_reading
from kofd.settings import Settings
from kofd.steps import Estimate, Estimates

SLOWEST = 0.02  # the default step size stops falling at this share of its start, to follow drift

_NO_SENSORS, _NO_VALUES, _NO_LABELS = np.empty((0, 0), np.int32), np.empty((0, 0)), np.empty(0)


@kernel()
def _play(
    step: int,
    asked: Indices,
    values: Floats,
    labelled_step: int,
    labels: Floats,
    predictions: Floats,
    cores: Array,
    scales: Array,
    w: Array,
    awaiting: Array,
) -> None:
    """By turns, predict from a row of readings and learn from a label. Either may run out."""
    core = cores[0]
    slot, labelled_slot = step % len(awaiting), labelled_step % len(awaiting)
    for i in range(max(len(asked), len(labels))):
        if i < len(asked):
            for r in range(asked.shape[1]):  # 4: x̃ keeps the chosen entries, not rescaled
                awaiting[slot, r].sensor = max(asked[i, r], 0)
                awaiting[slot, r].x = scaled_reading(core, scales, asked[i, r], values[i, r])
            predictions[i] = prediction(core, scales, _margin(core, w, awaiting, slot))
        if i < len(labels) and not math.isnan(labels[i]):
            _update(core, w, awaiting, labelled_slot, scaled_label(core, scales, labels[i]))
        slot = slot + 1 if slot + 1 < len(awaiting) else 0
        labelled_slot = labelled_slot + 1 if labelled_slot + 1 < len(awaiting) else 0


@kernel(inline="always")
def _margin(core: Any, w: Array, awaiting: Array, slot: int) -> float:
    dot = 0.0
    for r in range(awaiting.shape[1]):
        dot += w[awaiting[slot, r].sensor].raw * awaiting[slot, r].x
    return float(core.shrink * dot + core.bias)


@kernel(inline="always")
def _update(core: Any, w: Array, awaiting: Array, slot: int, y: float) -> None:
    ball.count_iterate(core)  # 11: the average is over the iterates before each update
    core.bias_total += core.bias
    phi = losses.slope(core.loss, _margin(core, w, awaiting, slot), y)  # 5-8
    eta = core.eta or _default_step_size(core, len(w), awaiting, slot)
    gain = -eta * phi / core.shrink
    for r in range(awaiting.shape[1]):  # 9: a step along φx̃, and back into the ball
        ball.move(core, w[awaiting[slot, r].sensor], gain * awaiting[slot, r].x)
    ball.project(core, w, core.radius)
    if core.scale:
        core.bias -= min(eta, 1.0) * phi


@kernel(inline="always")
def _default_step_size(core: Any, d: int, awaiting: Array, slot: int) -> float:
    """1 / (k√n) for weights that have had n updates, but never so long a step that it overshoots."""
    k, norm2 = awaiting.shape[1], 1.0
    for r in range(k):
        norm2 += awaiting[slot, r].x ** 2
    eta = min(max(1 / math.sqrt(1 + core.iterates * k / d), SLOWEST) / (k + 1), 1 / norm2)
    return 4 * eta if core.loss == losses.LOGISTIC else eta  # which curves a quarter as much


class Algorithm1(Linear):
    oblivious = True

    def __init__(self, settings: Settings) -> None:
        classify = settings.task == "classification"
        # Standardised weights are near 1 at most, so this radius binds only a model gone astray.
        radius = 10 * math.sqrt(len(settings.sensors))
        super().__init__(settings, "logistic" if classify else "squared", radius)
        self._arrays = (self.core, self.scales, self.entries, self.awaiting)
        self._one = np.empty(1)

    def choose(self, step: int, plan: Plan, fixed: int, available: Mask) -> None:
        rows = plan.sensors[fixed:] if fixed else plan.sensors
        draws.subsets(self.settings.seed, step + fixed, self.pool(available), self.width, rows)  # 3

    def observe(self, step: int, plan: Plan, read: Indices, values: Floats) -> Estimate:
        one = self._one
        _play(step, plan.sensors[:1], values[None], 0, _NO_LABELS, one, *self._arrays)
        return Estimate(step, one.item())

    def learn(self, step: int, label: float) -> None:
        one = self._one
        one[0] = label
        _play(0, _NO_SENSORS, _NO_VALUES, step, one, one, *self._arrays)

    def observe_block(
        self, step: int, plan: Plan, values: Floats, labels: Floats, delay: int
    ) -> Estimates:
        predictions = np.empty(len(values))
        _play(step, plan.sensors, values, step - delay, labels, predictions, *self._arrays)
        return Estimates(step, predictions)

    def peek(self, step: int, read: Indices, values: Floats) -> Estimate:
        asked = read[None, : self.width]  # the weights are fitted to sums of at most k terms
        arrays = self.core, self.scales.copy(), self.entries, np.zeros(asked.shape, READING)
        _play(0, asked, values[None], 0, _NO_LABELS, self._one, *arrays)
        return Estimate(step, self._one.item())

    def average(self) -> Floats:
        return ball.average(self.core[0], self.entries)
