"""river's rows as a learner's steps, with no row read for more than one query.

river predicts from a row and later learns from it, and nothing but the values ties the two calls.
While labels keep pace, predicting only peeks, and learning closes the step with the same query.
A row that comes to be learned after a later one was predicted shows that they lag. From then on
predicting closes the step, and learning finds that step by its readings, and labels it.
"""

from collections import deque
from collections.abc import Hashable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from kofd import checks
from kofd.arrays import Floats
from kofd.learner import Learner
from kofd.settings import MAX_VALUE, Settings
from kofd.steps import Estimate

Row = Mapping[Any, Any]

PATIENCE = 16  # labels in a row that belong to no closed step, before they no longer count as late
RECHECK = 64  # steps between searches for new features in rows that give no sign of any


class Seen(NamedTuple):
    readings: dict[str, float]
    step: int
    prediction: float | None
    field: Floats | None


def _seen(readings: dict[str, float], estimate: Estimate) -> Seen:
    field = estimate.field if estimate.prediction is None else None  # it is large, so only if used
    return Seen(readings, estimate.step, estimate.prediction, field)


class Rows:
    """Without `sensors`, every feature that turns up is one. `options` are the learner's."""

    def __init__(
        self, budget: float, sensors: Iterable[Hashable] | None, options: Mapping[str, Any]
    ) -> None:
        self.learner: Learner | None = None  # until there is a sensor
        self.features: dict[str, Hashable] = {}  # by sensor, in the learner's order
        self._budget, self._options, self._growing = budget, options, sensors is None
        self._known: set[Hashable] = set()
        self._peeked: deque[Seen] = deque()  # since the last label
        self._unlabelled: deque[Seen] = deque()  # closed steps, oldest first
        self._lagging = 0  # counts down from PATIENCE
        self._last: tuple[Row, Seen] | None = None  # so that a row shown twice is read once
        if sensors is not None:
            self._add(list(sensors))

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_last": None}  # the row is the caller's

    def estimate(self, x: Row) -> Seen | None:
        if self._last and self._last[0] is x and self._shows(x, self._last[1]):
            return self._last[1]
        if self.learner is None or self._lagging:
            self._discover(x)
        if (learner := self.learner) is None:
            return None
        readings = self._read(learner, x)
        seen = _seen(readings, learner.tell(readings) if self._lagging else learner.peek(readings))
        queue = self._unlabelled if self._lagging else self._peeked
        queue.append(seen)
        if len(queue) > learner.settings.label_window:
            queue.popleft()
        self._last = x, seen
        return seen

    def learn(self, x: Row, label: float | None) -> None:
        """`label` has passed `checks.label`, or is None for a field."""
        if self.learner is None:
            self._discover(x)
        if (learner := self.learner) is None:
            return
        if len(self._peeked) > 1 and self._was_overtaken(x):
            self._unlabelled += (
                _seen(seen.readings, learner.tell(seen.readings)) for seen in self._peeked
            )
            self._lagging = PATIENCE
        self._peeked.clear()
        if self._lagging and (seen := self._claim(learner, x)):
            self._lagging = PATIENCE
            if label is not None:
                learner.label(seen.step, label)
        else:
            self._lagging = max(self._lagging - 1, 0)
            self._discover(x)
            readings = self._read(learner, x)
            seen = _seen(readings, learner.tell(readings, label))
        # A pipeline transforms a row just after learning it, whereas a label outdates a prediction.
        self._last = (x, seen) if label is None else None

    def _read(self, learner: Learner, x: Row) -> dict[str, float]:
        readings, features = {}, self.features
        for sensor in learner.ask().sensors:
            value = x.get(features[sensor])
            if type(value) is float and -MAX_VALUE <= value <= MAX_VALUE:  # the usual case
                readings[sensor] = value
            elif (reading := _number(value)) is not None:
                readings[sensor] = reading
        return readings

    def _shows(self, x: Row, seen: Seen) -> bool:
        for sensor, reading in seen.readings.items():
            value = x.get(self.features[sensor])
            if (value if type(value) is float else _number(value)) != reading:
                return False
        return True

    def _was_overtaken(self, x: Row) -> bool:
        *earlier, newest = self._peeked
        if len(earlier) == 1 and earlier[0].readings == newest.readings:
            return False  # more likely one row twice, as for a class and then its probability
        return any(self._shows(x, seen) for seen in earlier)

    def _claim(self, learner: Learner, x: Row) -> Seen | None:
        """Take the oldest step that can still be labelled and has this row's readings."""
        steps, oldest = self._unlabelled, learner.step - learner.settings.label_window
        while steps and steps[0].step < oldest:
            steps.popleft()
        for i, seen in enumerate(steps):
            if self._shows(x, seen):
                del steps[i]
                return seen
        return None

    def _discover(self, x: Row) -> None:
        if not self._growing:
            return
        if self.learner and len(x) == len(self._known) and self.learner.step % RECHECK:
            return
        if not self._known.issuperset(x):
            self._add(sorted(set(x) - self._known, key=str))  # a dict's order means nothing

    def _add(self, features: list[Hashable]) -> None:
        names = [*self.features, *map(str, features)]
        budget = self._budget if self._options.get("costs") else min(self._budget, len(names))
        if self.learner is None:
            self.learner = Learner(names, budget, **self._options)
        else:
            values = {"sensors": names, "budget": budget, **self._options}
            self.learner.configure(Settings.check(values))
        self.features.update((str(feature), feature) for feature in features)
        self._known.update(features)


def _number(value: Any) -> float | None:
    """In river a boolean is a number, which it is not for a learner."""
    return float(value) if isinstance(value, bool | np.bool_) or not checks.fault(value) else None
