"""A learner whose every step and label is scored."""

import math
from collections import Counter
from collections.abc import Collection, Mapping
from typing import Any, Self

import msgspec
import numpy as np
from numpy.typing import ArrayLike

from kofd import checks
from kofd.arrays import Array, restore
from kofd.compiled import Entry
from kofd.drift import DriftWatch
from kofd.learner import Learner
from kofd.steps import Estimate, Estimates
from kofd.stream import scores
from kofd.stream.settings import StreamSettings

_CLOSE_STEP, _LABEL_STEP = Entry(scores.close_step), Entry(scores.label_step)


class _Saved(msgspec.Struct):
    settings: StreamSettings
    learner: memoryview
    arrays: tuple[bytes, bytes, bytes]
    left_out: dict[str, int]


class Stream:
    """Queries come from `learner`; all that changes it goes through here.

    `totals` is one record, `sensors` has one for each sensor, and `served` is a ring with one for
    each step that may still get a label. `scores` has their fields.
    """

    def __init__(self, settings: StreamSettings, learner: Learner | None = None) -> None:
        self.settings = settings
        self.learner = learner or Learner(**msgspec.structs.asdict(settings.of_learner()))
        self._totals = np.zeros(1, scores.TOTALS)
        self.sensors: Array = np.zeros(len(settings.sensors), scores.SENSOR)
        slots = 1 if settings.task == "field" else settings.label_window + 1
        self.served = np.zeros(slots, scores.SERVED)
        self.left_out: Counter[str] = Counter()  # bad readings, by reason
        self.drift: DriftWatch | None = None  # set by whoever wants `drifts` counted; not saved
        self.drifts = 0

    @property
    def totals(self) -> Any:
        return self._totals[0]

    def tell(
        self,
        readings: Mapping[str, Any],
        label: Any = None,
        *,
        awaited: Collection[str] = (),
        hidden: Mapping[str, float] | None = None,
    ) -> Estimate:
        """As `Learner.tell`. A field is scored on `hidden`, true values kept from the learner."""
        learner, task = self.learner, self.settings.task
        estimate = learner.tell(readings, label, awaited=awaited)
        (read, values), known = learner.told, learner.told_label
        if task == "field":
            self._score_field(estimate, hidden)
        loss = _CLOSE_STEP.call(
            self._totals,
            self.sensors,
            self.served,
            estimate.step,
            read,
            values,
            learner.width,
            math.nan if estimate.prediction is None else estimate.prediction,
            math.nan if estimate.std is None or task == "classification" else estimate.std,
            math.nan if known is None else known,
        )
        if self.drift:
            self._watch(loss)
        if estimate.rejected:
            self.left_out.update(estimate.rejected.values())
        return estimate

    def label(self, step: int, label: Any) -> bool:
        known = checks.label(label, self.settings.task)
        if is_new := self.learner.label(step, known):
            self._watch(_LABEL_STEP.call(self._totals, self.served, step, known))
        return is_new

    def amend(self, step: int, readings: Mapping[str, Any]) -> dict[str, str]:
        rejected = self.learner.amend(step, readings)
        for name in readings.keys() - rejected.keys():
            sensor = self.learner.intake.index[name]
            scores.late_reading(self._totals, self.sensors, sensor, float(readings[name]))
        return rejected

    def tell_block(
        self, values: ArrayLike, labels: ArrayLike | None = None, *, delay: int = 0
    ) -> Estimates:
        estimates = self.learner.tell_block(values, labels, delay=delay)
        read, used = self.learner.told
        arrays, nan = (self._totals, self.sensors, self.served), math.nan
        if estimates.expected is not None:
            for which, truths, means, stds in zip(read, used, *estimates.expected, strict=True):
                self._watch(scores.score_field(*arrays[:2], which, truths, means, stds))
                scores.close_step(*arrays, 0, which, truths, len(which), nan, nan, nan)
        elif estimates.prediction is not None:
            stds = estimates.std
            if stds is None or self.settings.task == "classification":
                stds = np.full(len(read), nan)
            served, taught = (estimates.prediction, stds), self.learner.told_labels
            losses = scores.close_block(*arrays, estimates.step, read, used, *served, taught, delay)
            for loss in losses.tolist() if self.drift else ():
                self._watch(loss)
        if estimates.rejected:
            self.left_out["out of range"] += len(estimates.rejected)
        return estimates

    def configure(self, settings: StreamSettings) -> None:
        """Take new settings, and keep what was learned and scored."""
        before = self.learner.intake.index
        if settings.of_learner() != self.learner.settings:
            self.learner.configure(settings.of_learner())
        origin = np.array([before.get(name, -1) for name in settings.sensors])
        self.sensors = self.sensors[origin]
        self.sensors[origin < 0] = np.zeros(1, scores.SENSOR)
        self.settings = settings

    def save(self) -> bytes:
        arrays = self._totals.tobytes(), self.sensors.tobytes(), self.served.tobytes()
        left_out = dict(sorted(self.left_out.items()))
        return msgspec.msgpack.encode(
            _Saved(self.settings, memoryview(self.learner.save()), arrays, left_out)
        )

    @classmethod
    def load(cls, data: bytes | memoryview) -> Self:
        saved = msgspec.msgpack.decode(data, type=_Saved)
        self = cls(saved.settings, Learner.load(saved.learner))
        for array, raw in zip((self._totals, self.sensors, self.served), saved.arrays, strict=True):
            restore(array, raw)
        self.left_out.update(saved.left_out)
        return self

    def _score_field(self, estimate: Estimate, hidden: Mapping[str, float] | None) -> None:
        if hidden is None:
            which, truths = self.learner.told
            guesses = self.learner.expected.take(which, axis=1)
        else:
            which = np.array(self.learner.intake.indices(hidden), np.int32)
            truths = np.array(list(hidden.values()), float)
            guesses = np.array([estimate.field, estimate.field_std]).take(which, axis=1)
        means, stds = guesses[0], guesses[1]  # unpacking an array is several times slower
        self._watch(scores.score_field(self._totals, self.sensors, which, truths, means, stds))

    def _watch(self, loss: float) -> None:
        if self.drift and not math.isnan(loss):
            self.drifts += self.drift.update(loss)
