"""The baseline of a fixed network: survey every sensor for a while, then keep the best k."""

from dataclasses import dataclass

import numpy as np

from kofd.arrays import Floats
from kofd.covariance import RIDGE, moments, reconstruct
from kofd.sweep.conditions import Conditions
from kofd.sweep.trial import Trial

MAX_SENSORS = 2000  # their covariance is a dense matrix, and each exchange passes over it
ROUNDS = 5  # of exchanges


@dataclass(frozen=True)
class Survey:
    """What the warm-up's whole rows show. A label is one more column, which is never read."""

    mean: Floats
    spread: Floats
    covariance: Floats  # of the standardised columns
    worth: Floats  # of a unit of variance in each standardised column
    candidates: int

    @classmethod
    def of(cls, trial: Trial) -> "Survey":
        faultless, d = Conditions(label_every=trial.conditions.label_every), len(trial.sensors)
        rows = faultless.applied(trial.rows.part(slice(trial.start)), seed=0)
        table = rows.values if trial.target is None else np.column_stack(rows[:2])
        known = np.ma.masked_invalid(table)
        mean = known.mean(axis=0).filled(0)
        spread = np.where(known.ptp(axis=0).filled(0) > 0, known.std(axis=0).filled(1), 1)
        shift, covariance = moments((table - mean) / spread)
        worth = (trial.weights * spread) ** 2 if trial.target is None else np.arange(d + 1) == d
        return cls(mean + shift * spread, spread, covariance, worth.astype(float), d)

    def best(self, k: int) -> tuple[int, ...]:
        """Chosen greedily for the variance that they explain, then improved by exchanges."""
        noisy = self.covariance + RIDGE * np.eye(len(self.mean))
        left, chosen = noisy.copy(), list[int]()
        for _ in range(k):
            self._add(left, chosen)
        for _ in range(ROUNDS):
            before = set(chosen)
            for _ in range(k):
                dual = np.linalg.solve(noisy[np.ix_(chosen, chosen)], np.eye(k)[0])
                freed = noisy[:, chosen] @ dual  # what the oldest choice alone explains
                left += np.outer(freed, freed / dual[0])
                del chosen[0]
                self._add(left, chosen)
            if set(chosen) == before:
                break
        return tuple(sorted(chosen))

    def estimate(self, values: Floats, chosen: tuple[int, ...]) -> Floats:
        """The best linear estimate of a field, from those of the chosen that have a value."""
        scaled, noise = (values - self.mean) / self.spread, np.full(len(self.mean), RIDGE)
        field = reconstruct(scaled, np.array(chosen), self.covariance, noise)
        return self.mean + self.spread * field

    def _add(self, left: Floats, chosen: list[int]) -> None:
        """Choose one more, and take what it explains out of the covariance that is `left`."""
        gains = self.worth @ np.square(left) / np.maximum(left.diagonal(), RIDGE)
        gains[chosen] = -np.inf
        chosen.append(j := int(gains[: self.candidates].argmax()))
        left -= np.outer(left[j], left[j] / left[j, j])
