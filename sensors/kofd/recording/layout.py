"""What each column is for, as far as its name and its opening cells show."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from kofd.recording import vocabulary
from kofd.recording.account import Account
from kofd.recording.cells import TRUTH, Kind, kind_of, number, numbers_in
from kofd.recording.grid import Grid
from kofd.recording.names import pick
from kofd.recording.options import Options
from kofd.recording.time_columns import TimeColumns, find_time, form_of
from kofd.recording.vocabulary import words

INFLUX_OWN = ("result", "table", "_start", "_stop")
COUNTS_ROWS = "it counts the rows"


@dataclass
class Layout:
    time: TimeColumns | None
    values: list[str] = field(default_factory=list)  # may hold readings
    tags: list[str] = field(default_factory=list)  # may name a row's sensor; text is both
    asked: set[str] = field(default_factory=set)  # sensors by the user's word
    keys: list[str] = field(default_factory=list)  # likewise, the tags that name sensors


def lay_out(grid: Grid, options: Options, account: Account) -> Layout:
    """--columns and --exclude may also name a long table's sensors, which are not known yet."""
    layout = Layout(find_time(grid, options, account.source))
    layout.asked = set(pick(options.columns, grid.names))
    excluded = set(pick(options.exclude, grid.names))
    layout.keys = pick(options.key_columns, grid.names, account.source)
    timed = set(layout.time.names if layout.time else ())
    for name in grid.names:
        if name in timed or name in excluded:
            continue
        if name in layout.keys:
            layout.tags.append(name)
        elif name in layout.asked:
            layout.values.append(name)
        elif why := _not_readings(grid, name, layout.time):
            _set_aside(grid, name, why, layout, options, account)
        elif _is_identifier(grid, name, layout.time):
            layout.tags.append(name)
        else:
            layout.tags += [name] * _is_text(grid.sample[name])
            layout.values += [name] * (not layout.asked)
    return layout


def _set_aside(
    grid: Grid, name: str, why: str, layout: Layout, options: Options, account: Account
) -> None:
    """Where there is no time, a count of steps still shows which rows of a long table belong."""
    if why == COUNTS_ROWS and not layout.time and not options.time and _repeats(grid.sample[name]):
        layout.time = TimeColumns([name], "elapsed")
    else:
        account.leave_column(name, why)


def _not_readings(grid: Grid, name: str, time: TimeColumns | None) -> str | None:
    if name in INFLUX_OWN and "_value" in grid.sample:
        return "InfluxDB's own bookkeeping"
    if form_of(grid, name):
        return "it holds times"
    if not grid.has_header:
        return None
    spoken = "" if name in grid.unnamed else words(name)
    if vocabulary.COUNTER.fullmatch(spoken) and _whole_numbers(grid.sample[name]):
        return COUNTS_ROWS
    if time and time.is_dated and _is_part_of(time, grid, name):
        return "it holds times"
    # Some loggers put their own name above the count, and the time after it.
    is_first = name == next(iter(grid.sample))
    if is_first and (vocabulary.MAYBE_COUNTER.fullmatch(spoken) or _precedes(grid, time)):
        counts = _whole_numbers(grid.sample[name])
        ones = sum(abs(b - a) == 1 for a, b in pairwise(counts))
        if ones > 0.9 * (len(counts) - 1) > 0 and len(set(counts)) == len(counts):
            return COUNTS_ROWS
    return None


def _is_part_of(time: TimeColumns, grid: Grid, name: str) -> bool:
    spoken, cells = words(name), grid.sample[name]
    if not vocabulary.MAYBE_CALENDAR.fullmatch(spoken):
        return bool(vocabulary.CALENDAR.fullmatch(spoken) and _whole_numbers(cells))
    stamps = map(" ".join, zip(*(grid.sample[part] for part in time.names), strict=True))
    shown = (numbers_in(re.findall(r"\d+", stamp)) for stamp in stamps)
    agrees = [number(cell, ".") in parts for cell, parts in zip(cells, shown, strict=True)]
    return any(_whole_numbers(cells)) and sum(agrees) > 0.9 * len(agrees)  # most times show a 0


def _precedes(grid: Grid, time: TimeColumns | None) -> bool:
    """Whether the first column stands just before the time, and readings after that."""
    return time is not None and grid.names[1:2] == time.names[:1] and len(grid.sample) > 3


def _is_identifier(grid: Grid, name: str, time: TimeColumns | None) -> bool:
    spoken = words(name)
    if not vocabulary.IDENTIFIER.fullmatch(spoken):
        return False
    counts = _whole_numbers(grid.sample[name])
    # "Sensor" or "Meter" may just as well stand above readings.
    in_doubt = spoken in ("sensor", "meter", "probe", "detector", "channel")
    if counts and in_doubt and len(set(counts)) > 1:
        has_value = any(vocabulary.VALUE.fullmatch(words(other)) for other in grid.names)
        moments = (
            list(zip(*(grid.sample[part] for part in time.names), strict=True)) if time else []
        )
        return has_value or _repeats(moments)
    return bool(counts) or _is_text(grid.sample[name])


def _is_text(cells: list[str]) -> bool:
    kinds = [kind_of(cell) for cell in cells[:30]]
    is_truth = all(cell.casefold() in TRUTH for cell in cells if cell)
    return kinds.count(Kind.TEXT) > kinds.count(Kind.NUMBER) and not is_truth


def _whole_numbers(cells: list[str]) -> list[float]:
    numbers = numbers_in(cells)
    return numbers if all(value % 1 == 0 for value in numbers) else []


def _repeats(cells: Sequence[object]) -> bool:
    return len(set(cells)) < 0.75 * len(cells)
