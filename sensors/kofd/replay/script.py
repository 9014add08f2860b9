"""A recording as a stream meets it: the columns of its sensors, and the label's."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple, get_args

import numpy as np

from kofd import checks, recording
from kofd.arrays import Array, Floats
from kofd.errors import BadLabel, KofdError
from kofd.recording import Options
from kofd.settings import Task

if TYPE_CHECKING:  # the reader is slow to import, and a sweep's workers need none
    from kofd.recording import Recording, Source


class Rows(NamedTuple):
    """Consecutive steps. NaN is a gap: the sensor would not answer, or there is no label."""

    values: Floats
    labels: Floats
    times: Array | None = None

    def part(self, rows: slice) -> "Rows":
        times = None if self.times is None else self.times[rows]
        return Rows(self.values[rows], self.labels[rows], times)

    def parts(self, size: int) -> Iterator["Rows"]:
        return (self.part(slice(i, i + size)) for i in range(0, len(self.values), size))


def read(source: "Source | Recording", options: Options | None, target: str | None) -> "Recording":
    if isinstance(source, recording.Recording):
        return source
    return recording.read(source, options and options.including(target))


def task_of(target: str | None, task: Task | None) -> Task:
    if task not in (None, *get_args(Task)):
        raise KofdError(f"there is no task {task!r}; choose from {', '.join(get_args(Task))}")
    if target is None and task not in (None, "field"):
        raise KofdError(f"the task is {task}, so name the column to predict with --target")
    if target is not None and task == "field":
        raise KofdError("the task is a field, which estimates every sensor and takes no --target")
    return task or ("field" if target is None else "regression")


class Script:
    """The sensors are all columns but the target, or else those named, in that order."""

    def __init__(
        self, recording: "Recording", target: str | None, task: Task, sensors: Sequence[str] = ()
    ) -> None:
        self.recording, self.task = recording, task
        self._label = None if target is None else recording.column(target)
        self.target = None if self._label is None else recording.sensors[self._label]
        self.sensors = tuple(sensors or (s for s in recording.sensors if s != self.target))
        place = {name: j for j, name in enumerate(recording.sensors)}
        columns = [place[s] if s in place else recording.column(s) for s in self.sensors]
        self.columns = np.array(columns, np.intp)  # of the recording, for each sensor
        if self._label in columns:
            raise KofdError(f"the target {self.target!r} is also one of the stream's sensors")
        if not self.sensors:
            raise KofdError(f"{recording.account.source} has no column to predict {target!r} from")
        if task == "classification":
            self._check_classes()

    @property
    def units(self) -> set[str]:
        """Those of what is estimated, with "" where the recording states none."""
        names = self.sensors if self.target is None else [self.target]
        return {self.recording.units.get(name, "") for name in names}

    @property
    def unit(self) -> str | None:
        return (self.units.pop() or None) if len(self.units) == 1 else None

    def __iter__(self) -> Iterator[Rows]:
        """With all the recording's columns, since a step reads few of them."""
        for chunk in self.recording.chunks():
            labels = None if self._label is None else chunk.values[:, self._label]
            known = checks.labels(labels, len(chunk.values), self.task)
            yield Rows(chunk.values, known, chunk.times)

    def _check_classes(self) -> None:
        """Before the first step, which a daemon would not take back."""
        try:
            for _ in self:
                pass
        except BadLabel as error:
            raise BadLabel(f"in column {self.target!r}, {error}") from None
