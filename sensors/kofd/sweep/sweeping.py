"""A sweep from start to end."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import product
from pathlib import PurePath
from statistics import fmean
from typing import TYPE_CHECKING, get_args

from kofd.errors import KofdError, TooLarge
from kofd.recording import Options
from kofd.replay.script import Script, read, task_of
from kofd.settings import MethodName, Task
from kofd.sweep import fixed
from kofd.sweep.conditions import Conditions
from kofd.sweep.contenders import ALL, FIXED, LAST, MEAN, ROUND_ROBIN, Run
from kofd.sweep.pool import score_all
from kofd.sweep.results import Point, Sweep
from kofd.sweep.scoring import Score, score
from kofd.sweep.trial import Trial, set_trial

if TYPE_CHECKING:
    from kofd.recording import Recording, Source

MAX_BUDGETS = MAX_SEEDS = 100
USUAL_BUDGETS = 6
NEED_TWO = ("aerr", "aelr")  # one reading goes to the residual


def sweep(
    source: "Source | Recording",
    budgets: Iterable[int] | None = None,
    *,
    target: str | None = None,
    task: Task | None = None,
    methods: Sequence[str] | None = None,
    seeds: int = 3,
    max_error: float | None = None,
    conditions: Conditions | None = None,
    steps: int | None = None,
    unit: str | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    options: Options | None = None,
    progress: Callable[[float], object] | None = None,
) -> Sweep:
    """Replay a file, a frame or an array at each budget, with each method and baseline.

    With `max_error` and no `budgets`, it adds budgets until it has the smallest that passes.
    `steps` keeps only the first rows, and `unit` says that all that is estimated has this unit.
    The runs go to `jobs` processes, one for each core by default, or to a Dask `scheduler`.
    """
    _check(seeds, max_error, jobs, scheduler)
    script = Script(read(source, options, target), target, task_of(target, task))
    levels = _budgets(budgets, len(script.sensors), target is None)
    trial = set_trial(script, conditions or Conditions(), levels[0], steps, unit)
    survey = fixed.Survey.of(trial) if len(trial.sensors) <= fixed.MAX_SENSORS else None

    def runs_at(ks: tuple[int, ...]) -> list[Run]:
        return _method_runs(trial, methods, ks, seeds) + _baseline_runs(trial, survey, ks, seeds)

    runs = runs_at(levels)
    _rehearse(trial, runs)

    name = PurePath(script.recording.account.source).name  # a report gets passed around
    found = Sweep(source=name, budgets=(), seeds=seeds, max_error=max_error, points=(), trial=trial)
    while True:
        found = _extended(found, levels, runs, score_all(trial, runs, jobs, scheduler, progress))
        if budgets is not None or max_error is None or not (levels := _untried(found)):
            return found
        runs = [run for run in runs_at(levels) if not found.point(run.name, run.budget)]


def _extended(
    found: Sweep, budgets: tuple[int, ...], runs: Sequence[Run], scores: Sequence[Score]
) -> Sweep:
    groups: dict[tuple[str, int | None], list[tuple[Run, Score]]] = {}
    for run, result in zip(runs, scores, strict=True):
        groups.setdefault((run.name, run.budget), []).append((run, result))
    points = [*found.points, *(_point(found.trial, group) for group in groups.values())]
    order = list(dict.fromkeys(point.method for point in points))
    points.sort(key=lambda point: (order.index(point.method), point.budget or 0))
    return replace(found, budgets=tuple(sorted(found.budgets + budgets)), points=tuple(points))


def _untried(found: Sweep) -> tuple[int, ...]:
    """Some budgets between the smallest that meets the limit and the one tried below it."""
    most = len(found.trial.sensors) - (found.trial.target is None)  # a field needs one unread
    if not (smallest := found.smallest):
        return () if found.budgets[-1] >= most else (most,)
    below = max((k for k in found.budgets if k < (smallest.budget or 0)), default=0)
    between = range(below + 1, smallest.budget or 0)
    stride = len(between) // USUAL_BUDGETS + 1
    return tuple(between[stride - 1 :: stride])


def _check(seeds: int, max_error: float | None, jobs: int | None, scheduler: str | None) -> None:
    if not 1 <= seeds <= MAX_SEEDS:
        raise KofdError(f"--seeds is {seeds}, but must be from 1 to {MAX_SEEDS}")
    if max_error is not None and not 0 < max_error < math.inf:
        raise KofdError(f"--max-error is {max_error:g}, but must be above 0")
    if jobs is not None and (jobs < 1 or scheduler):
        raise KofdError("--jobs counts local processes, so it is at least 1 and has no --scheduler")


def _budgets(given: Iterable[int] | None, sensors: int, is_field: bool) -> tuple[int, ...]:
    if is_field and sensors < 2:
        raise KofdError("a field of one sensor leaves nothing to estimate")
    if given is None:
        most = max(2 * sensors // 3, 1)
        given = (round(most ** (i / (USUAL_BUDGETS - 1))) for i in range(USUAL_BUDGETS))
    budgets = set()
    for budget in given:
        if not 1 <= budget <= sensors or budget % 1:
            raise KofdError(
                f"a budget is {budget}, but must be a whole number from 1 to {sensors}, the "
                "number of sensors"
            )
        budgets.add(int(budget))
    if not 1 <= len(budgets) <= MAX_BUDGETS:
        raise TooLarge(f"a sweep takes from 1 to {MAX_BUDGETS} budgets, not {len(budgets):,}")
    return tuple(sorted(budgets))


def _method_runs(
    trial: Trial, methods: Sequence[str] | None, budgets: tuple[int, ...], seeds: int
) -> list[Run]:
    every = get_args(MethodName)
    methods = [methods] if isinstance(methods, str) else methods
    names = dict.fromkeys(methods or (["adaptive"] if trial.target is None else every))
    if unknown := [name for name in names if name not in every]:
        raise KofdError(f"there is no method {unknown[0]!r}; choose from {', '.join(every)}")
    runs = [Run(*run) for run in product(names, budgets, range(seeds))]
    return [run for run in runs if run.budget != 1 or run.name not in NEED_TWO] or runs


def _baseline_runs(
    trial: Trial, survey: fixed.Survey | None, budgets: tuple[int, ...], seeds: int
) -> list[Run]:
    """A baseline draws no queries, so it needs several seeds only where there are faults."""
    is_field, runs = trial.target is None, [Run(ALL, None, 0)]
    if is_field and not trial.conditions.are_random:
        runs = []  # it would read every value that could be scored
    if survey is not None:
        runs += [Run(FIXED, k, 0, survey.best(k), survey if is_field else None) for k in budgets]
    runs += [Run(ROUND_ROBIN, k, 0) for k in budgets]
    runs += [Run(LAST, k, 0) for k in (budgets if is_field else [None])]
    runs.append(Run(MEAN, None, 0))
    seeds = seeds if trial.conditions.are_random else 1
    return [run._replace(seed=seed) for run in runs for seed in range(seeds)]


def _rehearse(trial: Trial, runs: Sequence[Run]) -> None:
    """Let each method refuse the task at once, and compile here and not in every worker."""
    opening = replace(trial, rows=trial.rows.part(slice(2)), conditions=Conditions())
    for run in {run.name: run for run in runs}.values():
        score(opening, run)


def _point(trial: Trial, group: list[tuple[Run, Score]]) -> Point:
    run, scores = group[0][0], [result for _, result in group]
    errors = [error for each in scores if (error := each.error(trial.weights)) is not None]
    counts = [int(each.counts.sum()) for each in scores]
    covered = [each.covered for each in scores if each.covered is not None]
    return Point(
        method=run.name,
        budget=run.budget,
        error=fmean(errors) if errors else None,
        low=min(errors, default=None),
        high=max(errors, default=None),
        coverage=sum(covered) / sum(counts) if covered and errors else None,
        scored=min(counts),
        readings=fmean(each.reads.sum() for each in scores) / (len(trial.truths) - trial.start),
        sensors=tuple(trial.sensors[j] for j in run.chosen),
    )
