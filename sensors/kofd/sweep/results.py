"""What a sweep found."""

from dataclasses import asdict, dataclass, field
from typing import Any

from kofd.sweep.contenders import BASELINES, MEAN
from kofd.sweep.trial import Trial

KNEE = 0.8  # of the way from the mean's error down to the lowest found


@dataclass(frozen=True, kw_only=True)
class Point:
    """A method or a baseline at one budget. Errors are root mean squares; None if unscored."""

    method: str
    budget: int | None  # None where it makes no difference
    error: float | None  # the mean over the seeds
    low: float | None
    high: float | None
    coverage: float | None  # the share of truths inside the 90% interval
    scored: int  # values, in the seed that scored fewest
    readings: float  # that arrived at a step, on average
    sensors: tuple[str, ...] = ()  # of a fixed network

    @property
    def is_baseline(self) -> bool:
        return self.method in BASELINES


@dataclass(frozen=True, kw_only=True)
class Sweep:
    source: str
    budgets: tuple[int, ...]
    seeds: int
    max_error: float | None
    points: tuple[Point, ...]
    trial: Trial = field(repr=False, compare=False)

    def curves(self) -> dict[str, list[Point]]:
        """By method or baseline, in the order of the budgets."""
        names = dict.fromkeys(point.method for point in self.points)
        return {name: [point for point in self.points if point.method == name] for name in names}

    def point(self, method: str, budget: int | None = None) -> Point | None:
        found = (p for p in self.points if p.method == method and p.budget in (budget, None))
        return next(found, None)

    def cheapest(self, limit: float, *, baseline: str | None = None) -> Point | None:
        """Of the methods, or else of that baseline, the least budget at which all seeds pass."""
        rivals = self.curves().get(baseline, []) if baseline else self._scored_methods
        passing = (point for point in rivals if point.high is not None and point.high <= limit)
        return min(passing, key=lambda point: (point.budget or 0, point.high), default=None)

    @property
    def mean_error(self) -> float:
        """That of guessing the mean."""
        return self.curves()[MEAN][0].error or 0.0

    @property
    def smallest(self) -> Point | None:
        """What meets `max_error` with the smallest budget."""
        return None if self.max_error is None else self.cheapest(self.max_error)

    @property
    def best(self) -> Point | None:
        return min(self._scored_methods, key=lambda point: point.high or 0.0, default=None)

    @property
    def featured(self) -> Point | None:
        """The answer. With no `max_error`, that is where the curve has made most of its descent."""
        best = self.best
        if self.max_error is not None or not best:
            return self.smallest or best
        lowest = best.high or 0.0
        return self.cheapest(lowest + (1 - KNEE) * (self.mean_error - lowest)) or best

    def to_dict(self) -> dict[str, Any]:
        trial, smallest = self.trial, self.smallest
        return {
            "task": trial.task,
            "target": trial.target,
            "unit": trial.unit,
            "sensors": len(trial.sensors),
            "steps": len(trial.truths),
            "warm_up": trial.start,
            "gaps": trial.gaps,
            "conditions": asdict(trial.conditions),
            "budgets": self.budgets,
            "seeds": self.seeds,
            "max_error": self.max_error,
            "smallest_budget": smallest and smallest.budget,
            "smallest_method": smallest and smallest.method,
            "results": [asdict(point) for point in self.points],
        }

    @property
    def _scored_methods(self) -> list[Point]:
        return [p for p in self.points if not p.is_baseline and p.error is not None]
