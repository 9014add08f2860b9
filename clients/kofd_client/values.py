"""What the daemon hands out, under the names that `kofd.Learner` uses. Arrays are plain Python."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

_NOTHING: Mapping[str, Any] = {}


class Query(NamedTuple):
    step: int
    sensors: tuple[str, ...]


class Estimate(NamedTuple):
    step: int
    prediction: float | None = None
    std: float | None = None
    field: list[float] | None = None  # in the order of the stream's sensors
    field_std: list[float] | None = None
    rejected: Mapping[str, str] = _NOTHING


@dataclass(frozen=True)
class Estimates:
    """A block's estimates, a row for each step. `numpy.asarray` takes them without a copy."""

    step: int
    prediction: "memoryview[float] | None"
    std: "memoryview[float] | None"
    field: "memoryview[float] | None"
    field_std: "memoryview[float] | None"
    rejected: tuple[tuple[int, str], ...]


class Update(NamedTuple):
    """A closed step, as a subscriber gets it. A sensor is in `read` or `estimated`, never both."""

    stream: str
    step: int
    read: Mapping[str, float]
    time: float | None = None
    prediction: float | None = None
    std: float | None = None
    estimated: Mapping[str, float] = _NOTHING
    estimated_std: Mapping[str, float] = _NOTHING


Value = TypeVar("Value", Estimate, Update)


def known(kind: type[Value], message: Mapping[str, Any]) -> Value:
    """A value from a message, without the fields that a newer daemon has added."""
    return kind(**{name: message[name] for name in kind._fields if name in message})


class Schedule(Sequence[Query]):
    """The queries from `step` on. `indices` has a row for each, padded with -1."""

    def __init__(self, step: int, data: bytes, width: int, names: Sequence[str]) -> None:
        self.step, self._width, self._names = step, width, names
        self._flat = memoryview(data).cast("i")
        self.indices = memoryview(data).cast("i", (len(self), width)) if data else self._flat

    def __len__(self) -> int:
        return len(self._flat) // self._width

    def __getitem__(self, i: Any) -> Any:
        at = range(len(self))[i]
        if isinstance(at, range):
            return [self[j] for j in at]
        row = self._flat[at * self._width : (at + 1) * self._width]
        return Query(self.step + at, tuple(self._names[j] for j in row if j >= 0))
