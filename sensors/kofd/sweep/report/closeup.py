"""One run, with what the report's charts need of it and no more."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from kofd.arrays import Array, Floats, Mask
from kofd.sweep.contenders import Run, Served, serve
from kofd.sweep.results import Point
from kofd.sweep.scoring import Score, scored
from kofd.sweep.trial import Trial

WINDOW, BINS = 120, 120


@dataclass(frozen=True)
class Closeup:
    score: Score
    shares: Floats  # how often each sensor was read, in each of some equal parts of the run
    # The last steps, up to the last at which there is a truth:
    steps: Array
    truths: Floats
    estimates: Floats
    stds: Floats | None
    read: Mask

    @property
    def most_read(self) -> list[int]:
        return list(np.argsort(-self.score.reads, kind="stable"))

    @property
    def errors(self) -> Floats:
        """For each column of the truths; NaN if it was never scored."""
        counts = self.score.counts
        return np.sqrt(self.score.squares / np.where(counts, counts, np.nan))


def close_up(trial: Trial, point: Point) -> Closeup:
    n, d = trial.rows.values.shape
    end = int(np.flatnonzero(~np.isnan(trial.truths).all(axis=1))[-1]) + 1
    start = max(end - WINDOW, trial.start)
    bin_of = np.arange(n) * min(BINS, n) // n
    reads, window = np.zeros((min(BINS, n), d)), []

    def watched() -> Iterator[Served]:
        step = 0
        for part in serve(trial, Run(point.method, point.budget, seed=0)):
            rows, sensors = np.nonzero(part.read)
            np.add.at(reads, (bin_of[step + rows], sensors), 1)
            if step < end and start < step + len(part.read):
                kept = slice(max(start - step, 0), end - step)
                window.append([None if array is None else array[kept] for array in part])
            step += len(part.read)
            yield part

    score = scored(trial, watched())
    read, estimates, stds = zip(*window, strict=True)
    return Closeup(
        score,
        reads / np.bincount(bin_of)[:, None],
        np.arange(start, end),
        trial.truths[start:end],
        np.concatenate(estimates),
        None if stds[0] is None else np.concatenate(stds),
        np.concatenate(read),
    )
