"""Scoring a run. A cell counts only if the recording has it and the run did not get to read it."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from kofd.arrays import Array, Floats
from kofd.steps import Z90
from kofd.sweep.contenders import Run, Served, serve
from kofd.sweep.trial import Trial


class Score(NamedTuple):
    """Sums over the scored steps, for each column of `Trial.truths`."""

    counts: Array
    squares: Floats  # of the errors, in the data's units
    covered: int | None  # truths inside the 90% interval
    reads: Array  # for each sensor

    def error(self, weights: Floats) -> float | None:
        count = int(self.counts.sum())
        return math.sqrt(math.fsum(self.squares * weights**2) / count) if count else None


def score(trial: Trial, run: Run) -> Score:
    """The job of a worker."""
    return scored(trial, serve(trial, run))


def scored(trial: Trial, parts: Iterator[Served]) -> Score:
    counts, squares = np.zeros(len(trial.weights), int), np.zeros(len(trial.weights))
    reads, covered, step = np.zeros(len(trial.sensors), int), None, 0
    for read, estimates, stds in parts:
        late = slice(max(trial.start - step, 0), None)
        truths = trial.truths[step : step + len(read)][late]
        step += len(read)
        counted = ~np.isnan(truths) & (trial.weights > 0)
        if trial.target is None:
            counted &= ~read[late]
        misses = np.where(counted, estimates[late] - truths, 0.0)
        counts += counted.sum(axis=0)
        squares += np.square(misses).sum(axis=0)
        reads += read[late].sum(axis=0)
        if stds is not None:
            covered = (covered or 0) + int((counted & (np.abs(misses) <= Z90 * stds[late])).sum())
    return Score(counts, squares, covered, reads)
