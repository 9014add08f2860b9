"""A sweep's findings in plain words, for the terminal and for the report."""

from kofd.recording.account import counted
from kofd.recording.names import listed
from kofd.sweep import fixed
from kofd.sweep.contenders import ALL, FIXED, LAST, MEAN
from kofd.sweep.results import KNEE, Point, Sweep

GAPPY = 0.05  # the share of gaps that is worth a remark
SPARSE = 0.5  # the share from which the remark comes before the answer is trusted
WORTH_SAYING = 0.98  # a baseline whose error is below this share of the answer's


def figure(value: float | None) -> str:
    """Three significant digits, with no exponent for the sizes that people write out.

    >>> [figure(value) for value in (2.0, 0.012345, 12345.6, None)]
    ['2.00', '0.0123', '12,346', '–']
    """
    if value is None:
        return "–"
    return f"{value:,.0f}" if 99.95 <= value < 1e9 else f"{value:#.3g}"


def headline(found: Sweep) -> str:
    point = found.featured
    if point is None:
        return "Nothing could be scored: every recorded value was read."
    reading = f"{point.budget} of {counted(len(found.trial.sensors), 'sensor')} at each step"
    if found.max_error is not None:
        limit = _in_units(found, f"{found.max_error:g}")
        if found.smallest:
            return f"Read {reading} to keep the error within {limit}."
        return f"No budget that was tried keeps the error within {limit}."
    if (point.error or 0) >= found.mean_error:
        return "No budget that was tried does better than guessing the mean."
    return f"Reading {reading} gives an error of {_error(found, point)}."


def explanation(found: Sweep) -> list[str]:
    point, best, trial = found.featured, found.best, found.trial
    if point is None or best is None:
        return []
    aim = "estimates the sensors that it does not read"
    if trial.target is not None:
        aim = f"predicts {'the chance of ' * (trial.task == 'classification')}{trial.target}"
    units = "" if trial.unit or trial.task == "classification" else ", in the recording's units"
    said = [
        f"With {counted(point.budget or 0, 'reading')} a step, the {point.method} method {aim} "
        f"with a typical (root mean square) error of {_error(found, point)}{units}.",
        f"Guessing the mean gives {_error(found, found.point(MEAN))}.",
    ]
    if (everything := found.point(ALL)) and everything.error is not None:
        said.append(f"Reading all the sensors gives {_error(found, everything)}.")
    if found.max_error is None and point is not best:
        said.append(
            f"This is the smallest budget that comes {KNEE:.0%} of the way from the mean to the "
            f"best result, {_error(found, best)} with {counted(best.budget or 0, 'reading')}."
        )
    if found.smallest and (less := (point.budget or 1) - 1) not in (0, *found.budgets):
        said.append(f"A budget of {less} was not tried, and may also do.")
    return said + _simpler(found, point)


def caveats(found: Sweep) -> list[str]:
    """What a reader must know before acting on the answer."""
    trial, said = found.trial, []
    if trial.gaps >= GAPPY:
        said.append(
            f"The recording lacks {trial.gaps:.0%} of its readings. A query for one of those goes "
            "unanswered, and only recorded values are scored."
        )
    if trial.gaps >= SPARSE:
        said.append(
            "So this does not show what a budget would do on sensors that answer. For that, sweep "
            "a recording of whole rows."
        )
    if trial.is_relative:
        said.append(
            "The sensors seem to differ in unit, so each one's error is divided by its own "
            "standard deviation. If they share a unit, name it with --unit."
        )
    if trial.target is None and not trial.weights.all():
        names = [name for name, w in zip(trial.sensors, trial.weights, strict=True) if not w]
        why = "no value in the warm-up, or none after it" + ", or no change" * trial.is_relative
        said.append(f"Not scored, having {why}: {listed(names)}.")
    if phrases := trial.conditions.phrases():
        said.append(f"Simulated: {'; '.join(phrases)}.")
    if not found.point(FIXED, found.budgets[0]):
        said.append(f"There is no fixed baseline above {fixed.MAX_SENSORS:,} sensors.")
    return said


def table(found: Sweep) -> list[list[str]]:
    """A heading, then a row for each method and baseline. ± is half the range over the seeds."""
    rows = [["Budget", *map(str, found.budgets)]]
    for name in found.curves():
        rows.append([name, *(_cell(found.point(name, budget)) for budget in found.budgets)])
    return rows


def _simpler(found: Sweep, point: Point) -> list[str]:
    """Own up to a baseline that would do the job."""
    if found.smallest and found.max_error:
        limit, verb = found.max_error, "also meets the limit"
    else:
        limit, verb = WORTH_SAYING * (point.error or 0), "does better"
    said = []
    for name in (MEAN, LAST, FIXED):
        rival = found.cheapest(limit, baseline=name)
        if rival is None or (rival.budget or 0) > (point.budget or 0):
            continue
        if name == FIXED:
            what = f"Always reading {listed(rival.sensors)}, after a survey of all sensors,"
        elif name == MEAN:
            what = "The mean alone"
        elif rival.budget:
            what = f"Reading {rival.budget} in turn and holding each last value"
        else:
            what = "Repeating the last label, with no sensor at all,"
        said.append(f"{what} {verb}: {_error(found, rival)}.")
    return said


def _cell(point: Point | None) -> str:
    if point is None or point.error is None or point.high is None or point.low is None:
        return figure(None)
    text = figure(point.error)
    if point.high == point.low or "e" in text:
        return text
    return f"{text} ±{(point.high - point.low) / 2:,.{len(text.partition('.')[2])}f}"


def _error(found: Sweep, point: Point | None) -> str:
    return _in_units(found, figure(point.error if point else None))


def _in_units(found: Sweep, number: str) -> str:
    return f"{number} {found.trial.unit}" if found.trial.unit else number
