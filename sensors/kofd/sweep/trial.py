"""The test that every run of a sweep takes: the rows, and which of their cells are scored."""

from dataclasses import dataclass

import numpy as np

from kofd.arrays import Floats
from kofd.errors import KofdError, TooLarge
from kofd.replay.script import Rows, Script
from kofd.settings import Task
from kofd.sweep.conditions import Conditions

MAX_CELLS = 2**25  # each worker holds them all: 256 MB, and a few times that while it scores
FEWEST_ROWS = 20
WARM_UP = 0.2  # of the rows
UNLIKE = 20  # sensors whose sizes differ by this factor are taken to have different units


@dataclass(frozen=True)
class Trial:
    """It travels to workers whole, so they need no file."""

    rows: Rows
    sensors: tuple[str, ...]
    target: str | None
    task: Task
    conditions: Conditions
    start: int  # the first step that is scored
    weights: Floats  # by which each column of `truths` multiplies its errors; 0 if not scored
    unit: str | None
    is_relative: bool  # errors are in each sensor's standard deviations

    @property
    def truths(self) -> Floats:
        """What is estimated: every sensor of a field, or else the one column of labels."""
        return self.rows.values if self.target is None else self.rows.labels[:, None]

    @property
    def gaps(self) -> float:
        """The share of the sensors' cells that the recording lacks."""
        return float(np.isnan(self.rows.values).mean())


def set_trial(
    script: Script, conditions: Conditions, least_budget: int, steps: int | None, unit: str | None
) -> Trial:
    rows, is_field = _load(script, steps), script.target is None
    n, d = rows.values.shape
    if is_field and (conditions.label_delay or conditions.label_every > 1):
        raise KofdError("a field has no labels to delay or thin out; name a column with --target")
    if conditions.outages and conditions.outage_steps > conditions.outages * n:
        raise KofdError(
            f"one outage of {conditions.outage_steps:,} steps is more than "
            f"{conditions.outages:.1%} of the {n:,} rows; lower --outage-steps"
        )
    # Until a learner has met a sensor, or a label, its error only measures the data's offset.
    if is_field:
        informed = -(-2 * d // least_budget)
    else:
        labelled = np.flatnonzero(~np.isnan(rows.labels[:: conditions.label_every]))
        first = int(labelled[0]) * conditions.label_every if len(labelled) else n
        informed = first + conditions.label_delay + 1
    start = max(int(WARM_UP * n), informed)
    truths = rows.values if is_field else rows.labels[:, None]
    known = ~np.isnan(truths)
    weights = (known[:start].any(axis=0) & known[start:].any(axis=0)).astype(float)
    if n < FEWEST_ROWS or not weights.any():
        raise KofdError(
            f"{script.recording.account.source} has too little to sweep in its {n:,} rows: that "
            f"takes {FEWEST_ROWS} or more, with values both in a warm-up of {start:,} and after it"
        )
    scored = truths[:, weights > 0]
    is_relative = unit is None and (len(script.units - {""}) > 1 or _are_unlike(scored))
    if is_relative:
        varies = np.nanmax(scored, axis=0) > np.nanmin(scored, axis=0)
        weights[weights > 0] = varies / np.where(varies, np.nanstd(scored, axis=0), 1)
    unit = "standard deviations" if is_relative else unit or script.unit
    shape = script.sensors, script.target, script.task
    return Trial(rows, *shape, conditions, start, weights, unit, is_relative)


def _load(script: Script, steps: int | None) -> Rows:
    if steps is not None and steps < 1:
        raise KofdError(f"--steps is {steps}, but must be at least {FEWEST_ROWS}")
    wanted, d = min(steps or script.recording.rows, script.recording.rows), len(script.sensors)
    if wanted * d > MAX_CELLS:
        raise TooLarge(
            f"a sweep takes at most {MAX_CELLS:,} cells; use the first rows alone, with "
            f"--steps {MAX_CELLS // d} or fewer"
        )
    parts = []
    for rows in script:
        part = rows.part(slice(wanted))
        parts.append(part._replace(values=part.values.take(script.columns, axis=1)))
        if not (wanted := wanted - len(parts[-1].values)):
            break
    values, labels, times = zip(*parts, strict=True)
    joined_times = None if times[0] is None else np.concatenate(times)
    return Rows(np.concatenate(values), np.concatenate(labels), joined_times)


def _are_unlike(columns: Floats) -> bool:
    """Degrees and pascals cannot be averaged, whether or not the file gives their units."""
    sizes = np.sqrt(np.nanmean(np.square(columns), axis=0))
    return bool(sizes.any() and sizes.max() > UNLIKE * sizes[sizes > 0].min())
