"""What a sweep compares: the daemon's own learners, and the baselines that they have to beat."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from kofd.arrays import Floats, Indices, Mask
from kofd.learner import Learner
from kofd.replay.player import STEPS, Player
from kofd.replay.script import Rows
from kofd.replay.venues import new_stream
from kofd.steps import Query, Schedule
from kofd.sweep.fixed import Survey
from kofd.sweep.trial import Trial

ALL, FIXED, ROUND_ROBIN = "all sensors", "best fixed", "round-robin"
LAST, MEAN = "last value", "mean"
BASELINES = (ALL, FIXED, ROUND_ROBIN, LAST, MEAN)


class Run(NamedTuple):
    name: str  # of a method or a baseline
    budget: int | None  # None where it makes no difference
    seed: int
    chosen: tuple[int, ...] = ()  # the sensors of a fixed network
    survey: Survey | None = None


class Served(NamedTuple):
    """Consecutive steps of a run. `estimates` and `stds` have the columns of `Trial.truths`."""

    read: Mask  # a column for each sensor
    estimates: Floats
    stds: Floats | None = None


class Rotation:
    """Asks for the sensors in turn, whatever the learner would like."""

    def __init__(self, learner: Learner) -> None:
        self._learner = learner
        self._ahead = self.schedule(STEPS)

    def ask(self) -> Query:
        if self._learner.step >= self._ahead.step + STEPS:
            self._ahead = self.schedule(STEPS)
        return self._ahead[self._learner.step - self._ahead.step]

    def schedule(self, n: int) -> Schedule:
        step, sensors = self._learner.step, self._learner.sensors
        return Schedule(step, _turns(step, n, self._learner.width, len(sensors)), sensors)


def serve(trial: Trial, run: Run) -> Iterator[Served]:
    shown = trial.conditions.applied(trial.rows, run.seed)
    if run.name == LAST:
        return _from_the_past(trial, run, shown, _last_known)
    if run.name == MEAN:
        return _from_the_past(trial, run, shown, _mean_so_far)
    if run.survey:
        return _reconstructed(run.survey, run.chosen, shown)
    return _learned(trial, run, shown)


def _learned(trial: Trial, run: Run, shown: Rows) -> Iterator[Served]:
    """A baseline that learns is the adaptive method, with its choice of sensors taken away."""
    columns, delay = list(run.chosen or range(len(trial.sensors))), trial.conditions.label_delay
    stream = new_stream(
        delay,
        sensors=[trial.sensors[j] for j in columns],
        budget=run.budget or len(columns),
        task=trial.task,
        method="adaptive" if run.name in BASELINES else run.name,
        seed=run.seed,
    )
    learner, player = stream.learner, Player.of(stream, delay)
    if run.name == ROUND_ROBIN:
        asker = Rotation(learner)
        player = Player(asker, stream, learner.sensors, learner.width, label_delay=delay)
    for rows in shown.parts(player.stride):
        played = player.play(rows.values, rows.labels, np.array(columns))
        read, told = np.zeros(rows.values.shape, bool), played.estimates
        read[:, columns] = ~np.isnan(played.readings(len(columns)))
        if told.prediction is None:
            yield Served(read, np.asarray(told.field), told.field_std)
        else:
            has_interval = told.std is not None and trial.task == "regression"
            stds = np.asarray(told.std)[:, None] if has_interval else None
            yield Served(read, told.prediction[:, None], stds)


def _reconstructed(survey: Survey, chosen: tuple[int, ...], shown: Rows) -> Iterator[Served]:
    is_chosen = np.isin(np.arange(shown.values.shape[1]), chosen)
    for rows in shown.parts(16 * STEPS):
        yield Served(is_chosen & ~np.isnan(rows.values), survey.estimate(rows.values, chosen))


def _from_the_past(
    trial: Trial, run: Run, shown: Rows, rule: Callable[[Floats], Floats]
) -> Iterator[Served]:
    """Apply a rule to each column's earlier values: all, or those that a round-robin reads."""
    n, d = shown.values.shape
    read = np.zeros((n, d), bool)
    if trial.target is not None:
        past, lag = shown.labels[:, None], trial.conditions.label_delay + 1
    elif run.budget is None:
        past, lag = shown.values, 1
    else:
        np.put_along_axis(read, _turns(0, n, run.budget, d), True, axis=1)
        read &= ~np.isnan(shown.values)
        past, lag = np.where(read, shown.values, np.nan), 1
    estimates = np.zeros(past.shape)  # as a learner's, before it knows anything
    for j, column in enumerate(past[:-lag].T):
        estimates[lag:, j] = rule(column)
    yield Served(read, estimates)


def _last_known(column: Floats) -> Floats:
    known = ~np.isnan(column)
    held: Floats = np.append(0.0, column[known])[known.cumsum()]
    return held


def _mean_so_far(column: Floats) -> Floats:
    means: Floats = np.nancumsum(column) / np.maximum((~np.isnan(column)).cumsum(), 1)
    return means


def _turns(step: int, n: int, k: int, d: int) -> Indices:
    """The turns slip by one whenever they would repeat, or some sensors would never meet."""
    turns = np.arange(step * k, (step + n) * k)
    return ((turns + turns // math.lcm(k, d)) % d).astype(np.int32).reshape(n, k)
