"""The adaptive learner: a Kalman filter over the sensors, and a regression on what it fills in.

A step runs through `step` (the filter), `labels` (the prediction) and `choice` (the next query).
`state` names all that they remember. docs/adaptive.md gives the overview.
"""

from copy import copy
from typing import NamedTuple, Self

import numpy as np

from kofd.arrays import Array, Floats, Indices, Mask, copied, restore
from kofd.errors import TooLarge
from kofd.methods.adaptive import choice, shortlist, timetable
from kofd.methods.adaptive.blend import SLOW, START_DRIFT
from kofd.methods.adaptive.dynamics import START
from kofd.methods.adaptive.examples import EXTRAS
from kofd.methods.adaptive.handover import hand_over
from kofd.methods.adaptive.labels import learn, predict
from kofd.methods.adaptive.regression import refit
from kofd.methods.adaptive.state import EXPERTS, LABEL, NETWORK, NOTE, SENSOR
from kofd.methods.adaptive.step import advance
from kofd.methods.base import Method, Plan
from kofd.settings import Settings
from kofd.steps import Estimate

LOOK_BACK = 16  # fixed queries that are played through before more are planned
LARGEST_BLOCK = 256  # sensors; a step costs the square of this for each reading
SMALLEST_BLOCK = 32
COVARIANCES = 1_000_000  # in all blocks together: one pass over them takes about a millisecond
MOST_ESTIMATES = 2**28  # awaiting a label: 1 GB
ANCHOR_STEPS = 64  # kept whatever the label window, so that the anchor's estimates are at hand
REVIEW_STEPS = 1025  # the same where a shortlist must be chosen from them


class Filter(NamedTuple):
    """The filter's state, in the order that kernels take it."""

    sensors: Array
    network: Array
    covariances: Floats  # for each block of sensors: P, of the forecasts' errors, then Q


class Regression(NamedTuple):
    """The state that only a task with labels has, in the order that kernels take it."""

    label: Array
    shortlist: Indices
    moments: Floats
    models: Floats
    ring: Array  # the estimates of each recent step
    notes: Array


class Adaptive(Method):
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        settings.refuse("loss", "radius", "step_size", "scale")
        self._d, costs = len(settings.sensors), timetable.costs_of(settings)
        self.width = int((np.sort(costs).cumsum() <= settings.budget * timetable.SLACK).sum())
        self._filter = _new_filter(settings, costs)
        self._regression = None if settings.task == "field" else _new_regression(settings)
        self.state = self._filter._asdict()
        if self._regression:
            self.state |= self._regression._asdict()

    def choose(self, step: int, plan: Plan, fixed: int, available: Mask) -> None:
        sensors, network, covariances = self._filter
        rows = plan.sensors
        if len(rows) > 1:
            skipped = max(fixed - LOOK_BACK, 0)
            step, rows, fixed = step + skipped, rows[skipped:], fixed - skipped
            sensors, covariances = copied(sensors), covariances.copy()
        choice.choose.call(sensors, network, covariances, step, rows, fixed, available)

    def observe(self, step: int, plan: Plan, read: Indices, values: Floats) -> Estimate:
        sensors, network, covariances = self._filter
        field, std = np.empty(self._d), np.empty(self._d)
        hidden = advance.call(
            sensors, network, covariances, read, values, field, std, self.expected
        )
        if (regression := self._regression) is None:
            return Estimate(step, None, None, field, std)
        label, listed, moments, models, ring, notes = regression  # far faster than a starred call
        prediction, spread, review_due = predict.call(
            sensors, network, label, listed, moments, models, ring, notes, step, hidden
        )
        if review_due and shortlist.review.call(sensors, *regression):
            refit.call(sensors, label, listed, moments, models, EXPERTS)
        return Estimate(step, prediction, spread, field, std)

    def peek(self, step: int, read: Indices, values: Floats) -> Estimate:
        sensors, network, covariances = map(copied, self._filter)
        field, std, expected = np.empty(self._d), np.empty(self._d), np.empty((2, self._d))
        hidden = advance.call(sensors, network, covariances, read, values, field, std, expected)
        if not (regression := self._regression):
            return Estimate(step, None, None, field, std)
        slot = step % len(regression.ring)
        changed = regression.label, regression.ring[slot], regression.notes[slot : slot + 1]
        kept = [part.tobytes() for part in changed]
        prediction, spread, _ = predict.call(sensors, network, *regression, step, hidden)
        for part, before in zip(changed, kept, strict=True):
            restore(part, before)
        return Estimate(step, prediction, spread, field, std)

    def learn(self, step: int, label: float) -> None:
        if self._regression is not None:
            record, listed, moments, models, ring, notes = self._regression
            if due := learn.call(record, listed, moments, models, ring, notes, step, label):
                refit.call(self._filter.sensors, record, listed, moments, models, due)

    def study(self, rows: Floats, labels: Floats) -> None:
        """Play the rows as steps of their own, with rings of their own."""
        player, no_plan = copy(self), Plan(np.empty((0, 0), np.int32), np.empty((0, 0)))
        if regression := self._regression:
            newest = int(regression.label["newest"][0])
            ring, notes = np.zeros_like(regression.ring), np.zeros_like(regression.notes)
            player._regression = regression._replace(ring=ring, notes=notes)
            _set_clock(regression.label, 0)
        for step, row in enumerate(rows):
            read = np.flatnonzero(~np.isnan(row)).astype(np.int32)
            player.observe(step, no_plan, read, row[read])
            if not np.isnan(labels[step]):
                player.learn(step, labels[step])
        if regression:
            _set_clock(regression.label, newest)

    def effects(self) -> Floats:
        sensors = self._filter.sensors[: self._d]
        effects: Floats = (sensors["weight"] + sensors["lag_weight"]) * sensors["scale"]["std"]
        return effects

    def inherit(self, old: Self, origin: Indices) -> None:
        hand_over(old.state, self.state, origin)
        if self._regression and self.settings.sensors != old.settings.sensors:
            refit.call(self._filter.sensors, *self._regression[:4], EXPERTS)


def _set_clock(label: Array, step: int) -> None:
    """Go to another run of steps, in which no label has come yet."""
    label["newest"] = label["taught"] = step
    label["anchored"] = label["labelled"] = -1
    label["anchor_variance"] = label["scale"]["std"] ** 2


def _new_filter(settings: Settings, costs: Floats) -> Filter:
    d = len(costs)
    blocks = -(-d // min(max(COVARIANCES // d, SMALLEST_BLOCK), LARGEST_BLOCK))
    size = -(-d // (4 * blocks)) * 4  # padded with silent sensors to whole vector registers
    sensors, network = np.zeros(blocks * size, SENSOR), np.zeros(1, NETWORK)
    sensors["cost"][:d] = costs
    sensors["period"][:d], sensors["phase"][:d] = timetable.lay_out(settings, costs)
    network["budget"], network["seed"] = settings.budget * timetable.SLACK, settings.seed
    network["is_field"] = settings.task == "field"
    network["volatility"], network["shared"] = 1.0, START
    return Filter(sensors, network, np.zeros((blocks, 2, size, size)))


def _new_regression(settings: Settings) -> Regression:
    d, window = len(settings.sensors), settings.label_window
    if d * window > MOST_ESTIMATES:
        raise TooLarge(
            f"a label_window of {window} is too long for {d} sensors; "
            f"the most is {MOST_ESTIMATES // d}"
        )
    listed = d if d <= shortlist.MOST_UNLISTED else shortlist.LISTED
    inputs = 2 * listed + EXTRAS + 1
    slots = max(window + 1, ANCHOR_STEPS if listed == d else REVIEW_STEPS)
    label = np.zeros(1, LABEL)
    label["shares"], label["anchored"], label["labelled"] = 1 / EXPERTS, -1, -1
    if settings.task == "regression":
        label["gains"][0, SLOW] = START_DRIFT
    else:
        label["is_class"], scale = True, label["scale"]  # classes need no warm-up
        scale["varied"], scale["mean"], scale["std"], scale["peak"] = 1, 0.5, 0.5, 0.5
    if listed == d:
        label["next_review"] = np.inf
    return Regression(
        label,
        shortlist=np.arange(listed, dtype=np.int32),
        moments=np.zeros((2, inputs + 1, inputs)),
        models=np.zeros((EXPERTS, 4, inputs)),
        ring=np.zeros((slots, d), np.float32),
        notes=np.zeros(slots, NOTE),
    )
