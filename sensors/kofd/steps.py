"""The values that a learner hands out at each step."""

from collections.abc import Mapping, Sequence
from typing import Self, overload

import msgspec
import numpy as np

from kofd.arrays import Floats, Indices

Z90 = 1.6449  # so many times its `std` to either side of an estimate hold nine values in ten


class Query(msgspec.Struct, frozen=True, gc=False):
    """The sensors to read at a step."""

    step: int
    sensors: tuple[str, ...]


class Estimate(msgspec.Struct, frozen=True, gc=False):
    """What a step's readings tell. What the method or the task lacks is None."""

    step: int
    prediction: float | None = None
    std: float | None = None
    field: Floats | None = None  # in the order of the learner's sensors
    field_std: Floats | None = None
    rejected: Mapping[str, str] = {}  # why each bad reading was left out, by sensor


class Estimates(msgspec.Struct, frozen=True):
    """The estimates of a block of steps from `step` on, a row for each."""

    step: int
    prediction: Floats | None = None
    std: Floats | None = None
    field: Floats | None = None
    field_std: Floats | None = None
    rejected: tuple[tuple[int, str], ...] = ()  # the step and sensor of each bad reading
    expected: Floats | None = None  # of a field: mean and std of each reading just before it came

    @classmethod
    def stack(cls, estimates: Sequence[Estimate], expected: Floats | None = None) -> Self:
        def column(name: str) -> Floats | None:
            parts = [getattr(estimate, name) for estimate in estimates]
            return None if parts[0] is None else np.array(parts)

        return cls(
            estimates[0].step,
            column("prediction"),
            column("std"),
            column("field"),
            column("field_std"),
            expected=expected,
        )


class LinearModel(msgspec.Struct, frozen=True):
    """`offset + weights · (row - centre)`, in the units of the data."""

    weights: Floats
    centre: Floats
    offset: float
    class_loss: int | None = None  # of a classifier: for `kofd.methods.losses.probability`

    def margins(self, rows: Floats) -> Floats:
        """What the sensors add to the offset for each whole row. A gap counts as the centre."""
        return np.where(np.isnan(rows), 0.0, rows - self.centre) @ self.weights


class Schedule(Sequence[Query]):
    """The queries from `step` on. `indices` has a row for each, padded with -1."""

    def __init__(self, step: int, indices: Indices, names: Sequence[str]) -> None:
        self.step, self.indices, self._names = step, indices, names

    def __len__(self) -> int:
        return len(self.indices)

    @overload
    def __getitem__(self, i: int) -> Query: ...
    @overload
    def __getitem__(self, i: slice) -> list[Query]: ...
    def __getitem__(self, i: int | slice) -> Query | list[Query]:
        at = range(len(self))[i]
        if isinstance(at, range):
            return [self[j] for j in at]
        row = self.indices[at].tolist()
        return Query(self.step + at, tuple([self._names[j] for j in row if j >= 0]))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and list(self) == list(other)

    def __repr__(self) -> str:
        return f"<Schedule of {len(self)} queries from step {self.step}>"
