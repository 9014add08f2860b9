"""Late readings for any method: go back to a checkpoint, and play the steps since then again.

The model ends up as if the readings had come on time; the queries stay as they were. There is a
checkpoint only while some step still awaits a reading, and it is at most two windows old.
"""

import math
from collections.abc import Mapping
from typing import Self

import msgspec
import numpy as np

from kofd.arrays import Floats, Indices, Mask
from kofd.methods.base import Method, Plan
from kofd.steps import Estimate, LinearModel


class _Closed(msgspec.Struct, tag=0, array_like=True, gc=False):
    step: int
    read: list[int]  # the query, then what came unasked
    values: list[float]
    notes: list[float]
    awaited: list[int]


class _Labelled(msgspec.Struct, tag=1, array_like=True, gc=False):
    step: int
    label: float


class _Past(msgspec.Struct):
    checkpoint: dict[str, bytes] = {}
    log: list[_Closed | _Labelled] = []  # since the checkpoint, so it starts with a closed step


class Rewind(Method):
    """Stands in for a method, and remembers the calls that changed it."""

    KEY = "rewind"  # of the past, among the method's own saved arrays

    def __init__(self, inner: Method) -> None:
        self.inner, self.settings, self.width = inner, inner.settings, inner.width
        self.state, self.expected, self.notes = inner.state, inner.expected, inner.notes
        self.oblivious = inner.oblivious
        self.awaited: list[int] = []  # set before `observe`: who may still answer that step
        self._past = _Past()
        self._closed: dict[int, _Closed] = {}
        self._stale = False

    def amend(self, step: int, sensor: int, value: float) -> bool:
        """Take an awaited reading; NaN says that none will come. The replay waits until needed."""
        entry = self._closed.get(step)
        if entry is None or sensor not in entry.awaited:
            return False
        entry.awaited.remove(sensor)
        if sensor in entry.read:
            entry.values[entry.read.index(sensor)] = value
        elif not math.isnan(value):
            extras = zip(entry.read[self.width :], entry.values[self.width :], strict=True)
            place = self.width + sum(j < sensor for j, _ in extras)
            entry.read.insert(place, sensor)
            entry.values.insert(place, value)
        self._stale |= not math.isnan(value)
        return True

    def observe(self, step: int, plan: Plan, read: Indices, values: Floats) -> Estimate:
        self._catch_up(trim=len(self._closed) > 2 * self.settings.reading_window)
        if self.awaited or self._closed:
            notes = plan.notes[0].tolist()
            self._record(_Closed(step, read.tolist(), values.tolist(), notes, self.awaited))
            self.awaited = []
        return self.inner.observe(step, plan, read, values)

    def learn(self, step: int, label: float) -> None:
        if self._closed:
            self._record(_Labelled(step, label))
        self.inner.learn(step, label)

    def choose(self, step: int, plan: Plan, fixed: int, available: Mask) -> None:
        self._catch_up()
        self.inner.choose(step, plan, fixed, available)

    def peek(self, step: int, read: Indices, values: Floats) -> Estimate:
        self._catch_up()
        return self.inner.peek(step, read, values)

    def study(self, rows: Floats, labels: Floats) -> None:
        self._catch_up()
        self.inner.study(rows, labels)
        self._past, self._closed = _Past(), {}  # a replay would undo the study

    def model(self) -> LinearModel | None:
        self._catch_up()
        return self.inner.model()

    def inherit(self, old: Self, origin: Indices) -> None:
        """Carry the checkpoint over and rename the log, so that awaited readings stay welcome."""
        if not old._closed:
            self.inner.inherit(old.inner, origin)
            return
        old.inner.load(old._past.checkpoint)
        old._stale = True
        self.inner.inherit(old.inner, origin)
        now_at = {int(j): i for i, j in enumerate(origin) if j >= 0}
        for entry in old._past.log:
            self._record(self._renamed(entry, now_at, old.width))
        self._stale = True

    def save(self) -> dict[str, bytes]:
        first = next(iter(self._closed.values()), None)  # trimmed, equal pasts give equal bytes
        self._catch_up(trim=first is not None and not self._amendable(first, max(self._closed)))
        return {**self.inner.save(), self.KEY: msgspec.msgpack.encode(self._past)}

    def load(self, saved: Mapping[str, bytes]) -> None:
        self.inner.load(saved)
        self._past = msgspec.msgpack.decode(saved[self.KEY], type=_Past)
        self._closed = {entry.step: entry for entry in self._past.log if isinstance(entry, _Closed)}

    def _record(self, entry: _Closed | _Labelled) -> None:
        if not self._past.log:
            self._past.checkpoint = self.inner.save()
        self._past.log.append(entry)
        if isinstance(entry, _Closed):
            self._closed[entry.step] = entry

    def _amendable(self, entry: _Closed, newest: int) -> bool:
        return bool(entry.awaited) and newest - entry.step < self.settings.reading_window

    def _catch_up(self, *, trim: bool = False) -> None:
        """Replay, and move the checkpoint up to the first step that can still be amended."""
        if not (self._stale or trim):
            return
        log, newest = self._past.log, max(self._closed)
        self.inner.load(self._past.checkpoint)
        self._past, self._closed, self._stale = _Past(), {}, False
        for entry in log:
            if isinstance(entry, _Labelled):
                self.learn(entry.step, entry.label)
                continue
            if self._closed or self._amendable(entry, newest):
                self._record(entry)
            read = np.array(entry.read, np.int32)
            plan = Plan(read[None, : self.width], np.array([entry.notes]))
            self.inner.observe(entry.step, plan, read, np.array(entry.values))

    def _renamed(
        self, entry: _Closed | _Labelled, now_at: Mapping[int, int], old_width: int
    ) -> _Closed | _Labelled:
        if isinstance(entry, _Labelled):
            return entry
        asked = [j for j in entry.read[:old_width] if j >= 0]
        query = [now_at[j] for j in asked if j in now_at][: self.width]
        values = {
            now_at[j]: x for j, x in zip(entry.read, entry.values, strict=True) if j in now_at
        }
        read = query + [-1] * (self.width - len(query)) + sorted(values.keys() - query)
        return _Closed(
            entry.step,
            read,
            [values.get(j, math.nan) for j in read],
            entry.notes if len(query) == len(asked) else [math.nan] * len(entry.notes),
            [now_at[j] for j in entry.awaited if j in now_at],
        )
