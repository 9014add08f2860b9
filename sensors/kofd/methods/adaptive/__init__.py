"""The adaptive learner: a Kalman filter over the sensors, and a regression on what it fills in.

A step runs through `step` (the filter), `labels` (the prediction), `classes` (if it is one) and
`choice` (the next query). `state` names all that they remember, and `layout` sizes it.
docs/adaptive.md gives the overview.
"""

from copy import copy
from functools import cached_property
from typing import Self

import numpy as np

from kofd.arrays import Array, Floats, Indices, Mask
from kofd.methods.adaptive import layout, shortlist, timetable
from kofd.methods.adaptive.choice import choose
from kofd.methods.adaptive.classes import classify, forget, learn_class
from kofd.methods.adaptive.handover import hand_over
from kofd.methods.adaptive.labels import learn, predict
from kofd.methods.adaptive.layout import Regression
from kofd.methods.adaptive.regression import refit
from kofd.methods.adaptive.state import EXPERTS
from kofd.methods.adaptive.step import advance
from kofd.methods.adaptive.trial import Trial
from kofd.methods.base import Method, Plan
from kofd.settings import Settings
from kofd.steps import Estimate

LOOK_BACK = 16  # fixed queries that are played through before more are planned
NO_PLAN = Plan(np.empty((0, 0), np.int32), np.empty((0, 0)))


class Adaptive(Method):
    """Kernels get their arrays one by one, since a starred call is far slower."""

    _classes: layout.Classes | None = None

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        settings.refuse("loss", "radius", "step_size", "scale")
        self._d, costs = len(settings.sensors), timetable.costs_of(settings)
        self.width = int((np.sort(costs).cumsum() <= settings.budget * timetable.SLACK).sum())
        self._filter = layout.new_filter(settings, costs)
        self._regression = None if settings.task == "field" else layout.new_regression(settings)
        self._scratch = layout.new_scratch(self._filter, self.width)
        self.state = self._filter._asdict()
        if self._regression:
            self.state |= self._regression._asdict()
            if settings.task == "classification":
                self._classes = layout.new_classes(self._regression)
                self.state |= self._classes._asdict()

    def choose(self, step: int, plan: Plan, fixed: int, available: Mask) -> None:
        sensors, network, covariances = self._filter
        _, _, tables, factors = self._scratch
        rows = plan.sensors
        if len(rows) > 1:
            skipped = max(fixed - LOOK_BACK, 0)
            step, rows, fixed = step + skipped, rows[skipped:], fixed - skipped
            sensors, network, covariances = self._trial.filter()
        choose.call(sensors, network, covariances, step, rows, fixed, available, tables, factors)

    def observe(
        self, step: int, plan: Plan, read: Indices, values: Floats, peek: bool = False
    ) -> Estimate:
        sensors, network, covariances = self._trial.filter() if peek else self._filter
        expected = self._trial.expected if peek else self.expected
        unresolved, work, _, _ = self._scratch
        field, std = np.empty(self._d), np.empty(self._d)
        hidden = advance.call(
            sensors,
            network,
            covariances,
            read,
            values,
            field,
            std,
            expected,
            unresolved,
            work,
            peek,
        )
        if (regression := self._regression) is None:
            return Estimate(step, None, None, field, std)
        label, listed, moments, models, ring, notes = regression
        prediction, spread, review_due = predict.call(
            sensors, network, label, listed, moments, models, ring, notes, step, hidden
        )
        if self._classes:
            prediction, spread = classify.call(
                sensors, label, listed, ring, notes, *self._classes, step
            )
        if review_due and not peek:
            self._review(regression)
        return Estimate(step, prediction, spread, field, std)

    def peek(self, step: int, read: Indices, values: Floats) -> Estimate:
        kept = self._trial.keep(step)
        estimate = self.observe(step, NO_PLAN, read, values, peek=True)
        for part, before in kept:
            part[:] = before
        return estimate

    def learn(self, step: int, label: float) -> None:
        if self._regression is not None:
            record, listed, moments, models, ring, notes = self._regression
            if due := learn.call(record, listed, moments, models, ring, notes, step, label):
                self._refit(self._regression, due)
            if self._classes:
                sensors = self._filter.sensors
                learn_class.call(sensors, record, listed, ring, notes, *self._classes, step)

    def study(self, rows: Floats, labels: Floats) -> None:
        """Play the rows as steps of their own, with rings of their own."""
        player = copy(self)
        if regression := self._regression:
            newest = int(regression.label["newest"][0])
            ring, notes = np.zeros_like(regression.ring), np.zeros_like(regression.notes)
            player._regression = regression._replace(ring=ring, notes=notes)
            _set_clock(regression.label, 0)
        for step, row in enumerate(rows):
            read = np.flatnonzero(~np.isnan(row)).astype(np.int32)
            player.observe(step, NO_PLAN, read, row[read])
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
            self._refit(self._regression, EXPERTS)

    @cached_property
    def _trial(self) -> Trial:
        return Trial(self._filter, self._regression)

    def _review(self, regression: Regression) -> None:
        before = regression.shortlist.copy()
        if shortlist.review.call(self._filter.sensors, *regression):
            self._refit(regression, EXPERTS)
            if self._classes:
                forget(self._classes.logistic, regression.shortlist != before)

    def _refit(self, regression: Regression, experts: int) -> None:
        label, listed, moments, models, _, _ = regression
        work = np.empty((3, moments.shape[2], moments.shape[2]))
        refit.call(self._filter.sensors, label, listed, moments, models, experts, work)


def _set_clock(label: Array, step: int) -> None:
    """Go to another run of steps, in which no label has come yet."""
    label["newest"] = label["taught"] = step
    label["anchored"] = label["labelled"] = -1
    label["anchor_variance"] = label["scale"]["std"] ** 2
