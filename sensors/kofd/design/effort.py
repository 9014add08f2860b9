"""How long to go on: by the clock if there is a time limit, else by a count of work."""

from dataclasses import dataclass
from time import perf_counter
from typing import Self


@dataclass
class Effort:
    """Work is counted in multiply-adds. Counting it, and not time, makes a run repeatable."""

    timed: bool
    end: float
    work: float = 0.0

    @classmethod
    def of(cls, seconds: float | None, work: float) -> Self:
        return cls(False, work) if seconds is None else cls(True, perf_counter() + seconds)

    @property
    def left(self) -> float:
        return self.end - (perf_counter() if self.timed else self.work)

    def spend(self, work: float) -> None:
        self.work += work

    def part(self, share: float, work: float) -> "Effort":
        """A share of the time that is left or, without a time limit, so much work."""
        return Effort.of(share * self.left if self.timed else None, work)
