"""Which columns hold the time, and in what form."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

from kofd.errors import KofdError
from kofd.recording import vocabulary
from kofd.recording.cells import MISSING_WORDS, number, numbers_in
from kofd.recording.dates import COMPACT, ORDERS, STAMP, is_clock, is_date, readings_of
from kofd.recording.grid import Grid
from kofd.recording.names import listed, pick
from kofd.recording.options import Options, is_none
from kofd.recording.vocabulary import words

Form = Literal[
    "text",  # dates, with or without a time of day, in one column or two
    "parts",  # three columns for the date, then up to three for the time of day
    "day of year",  # two columns for the date, likewise
    "compact",  # 20140101000000
    "epoch",  # seconds, milliseconds, microseconds or nanoseconds since 1970
    "serial",  # a spreadsheet's count of days
    "clock",  # a time of day with no date
    "elapsed",  # a number that counts from no known date
]
UNDATED = ("clock", "elapsed")


@dataclass(frozen=True)
class TimeColumns:
    names: list[str]
    form: Form
    order: str | None = None  # of day, month and year, where the names show it

    @property
    def is_dated(self) -> bool:
        return self.form not in UNDATED


def find_time(grid: Grid, options: Options, source: str) -> TimeColumns | None:
    if is_none(options.time):
        return None
    if options.time:
        return _given(grid, pick(options.time, grid.names, source), options)
    taken = set(pick([*options.columns, *options.exclude], grid.names))
    names = [name for name in grid.names if name not in taken]
    named = [name for name in names if vocabulary.TIME.fullmatch(words(name))]
    if options.time_format and (named or names):
        # A date and a time of day may have a column each, which the pattern parts by a space.
        cells = [cell for name in named[:2] for cell in _filled(grid.sample[name])[:1]]
        is_parted = len(" ".join(cells).split()) == len(options.time_format.split())
        return TimeColumns(named[: 1 + is_parted] or names[:1], "text")
    forms = {name: form for name in names if (form := form_of(grid, name))}
    dated = [name for name, form in forms.items() if form not in UNDATED]
    if set(named).isdisjoint(dated) and (parts := _named_parts(grid, names, forms)):
        return parts
    if dated:
        first = max(dated, key=lambda name: (name in named, len(set(grid.sample[name])) > 1))
        return _with_clock(grid, first, forms, named)
    _refuse_unknown(grid, [name for name in named if name not in forms])
    if forms:
        first = max(forms, key=lambda name: name in named)
        return TimeColumns([first], forms[first])
    return None


def form_of(grid: Grid, name: str) -> Form | None:
    """The form of the times in a column, if it holds times."""
    cells = _filled(grid.sample[name])
    if not cells:
        return None
    numbers = numbers_in(cells)
    if 2 * len(numbers) <= len(cells):
        if _mostly([is_clock(cell) for cell in cells]) and not all(map(is_date, cells)):
            return "clock"
        if _mostly([is_date(cell) for cell in cells]):
            return "clock" if _is_dotted_clock(name, cells) else "text"
        return None
    spoken = words(name)
    if vocabulary.UPTIME.fullmatch(spoken):
        return "elapsed" if numbers[-1] > numbers[0] and _monotone(numbers) else None
    if vocabulary.TIME.fullmatch(spoken) and spoken != "ts":
        return _numeric_form(name, cells, numbers)
    # Under any other name a large number may be a reading.
    may_be = name in grid.unnamed or vocabulary.MAYBE_TIME.fullmatch(spoken)
    leads = may_be and name == next(iter(grid.sample))
    if vocabulary.TIME_WORD.search(spoken) or spoken == "ts" or (leads and _monotone(numbers)):
        form = _numeric_form(name, cells, numbers)
        even = len({round(b - a, 9) for a, b in pairwise(numbers)} - {0}) == 1 and len(numbers) > 3
        if form in ("compact", "epoch") or (leads and even and name not in grid.unnamed):
            return form
    return None


def _numeric_form(name: str, cells: list[str], numbers: list[float]) -> Form | None:
    middle = sorted(numbers)[len(numbers) // 2]
    if _mostly([_is_compact(cell) for cell in cells]):
        return "compact"
    if any(3e8 < middle / scale < 5e9 for scale in (1, 1e3, 1e6, 1e9)):
        return "epoch"
    if 15_000 < middle < 70_000 and re.fullmatch(r"(date|datum|time|stamp| )+", words(name)):
        return "serial"
    return "elapsed" if _monotone(numbers) or words(name) in ("time", "timestamp") else None


def _is_compact(cell: str) -> bool:
    match = re.match(COMPACT, cell.removesuffix(".0"))
    return match is not None and "ymd" in readings_of("-".join(match.group(1, 2, 3)))


def _is_dotted_clock(name: str, cells: list[str]) -> bool:
    """10.11.12 is a date or a time of day."""
    return all(map(is_clock, cells)) and words(name) in ("time", "zeit", "uhrzeit", "heure", "hora")


def _with_clock(grid: Grid, first: str, forms: dict[str, Form], named: list[str]) -> TimeColumns:
    """A column of dates alone is completed by a column of times of day, or by its parts."""
    form, cells = forms[first], _filled(grid.sample[first])
    stamps = [re.match(STAMP, cell) for cell in cells]
    clocks = {
        stamp["hour"] and float(stamp["hour"]) + float(stamp["minute"]) for stamp in stamps if stamp
    }
    if form == "epoch" or any(clocks) or (form == "compact" and len(cells[0]) > 8):
        return TimeColumns([first], form)
    index, parts = grid.names.index(first), _clock_parts(grid, first)
    for name in grid.names[index + 1 : index + 2] + grid.names[:index][-1:]:
        is_hour = _part_of(name, []) == "hour" and _whole(grid.sample[name], 0, 24)
        is_hhmm = words(name) in ("time", "hhmm") and _whole(grid.sample[name], 0, 235959)
        is_extreme = re.search(r"max|min|tmx|tmn|peak|sun|gust", words(name))
        if (forms.get(name) == "clock" and not is_extreme) or is_hhmm or (is_hour and not parts):
            return TimeColumns([first, name], form)
        if name in named and name not in forms and re.search(r"\d:\d", "".join(grid.sample[name])):
            raise _unknown_form(grid, name)  # or each time of day would pass for a sensor's name
    return TimeColumns([first, *parts], form)


def _clock_parts(grid: Grid, date: str) -> list[str]:
    """The hour, the minute and the second, while each puts rows in order that would else tie.

    So `Min` beside `Max` in an hourly table stays a reading.
    """
    found, parts = [date], {_part_of(name, ["month"]): name for name in reversed(grid.names)}
    for part, most in (("hour", 24), ("minute", 59), ("second", 60)):
        if part not in parts or not _whole(cells := grid.sample[parts[part]], 0, most):
            break
        rows = zip(*map(grid.sample.__getitem__, found), cells, strict=True)
        ties = (numbers_in([a[-1], b[-1]]) for a, b in pairwise(rows) if a[:-1] == b[:-1])
        steps = [pair[-1] - pair[0] for pair in ties if pair]
        if not steps or min(steps) < 0 < max(steps):
            break
        found.append(parts[part])
    return found[1:]


def _named_parts(grid: Grid, names: list[str], forms: dict[str, Form]) -> TimeColumns | None:
    parts: dict[str, str] = {}
    for name in names:
        part = _part_of(name, list(parts))
        if part and (
            part == "month" or forms.get(name) == "clock" or _whole(grid.sample[name], 0, 9999)
        ):
            parts[part] = name
    clock: list[str] = []
    for part in ("hour", "minute", "second"):
        if part not in parts:
            break
        clock.append(parts[part])
    clock = clock or [name for name, form in forms.items() if form == "clock"][:1]
    if {"year", "month", "day"} <= parts.keys():
        return TimeColumns([parts["year"], parts["month"], parts["day"], *clock], "parts", "ymd")
    if {"year", "day of year"} <= parts.keys():
        return TimeColumns([parts["year"], parts["day of year"], *clock], "day of year", "ymd")
    if {"year", "month"} <= parts.keys():
        return TimeColumns([parts["year"], parts["month"]], "parts", "ymd")
    return None


def _part_of(name: str, found: list[str]) -> str | None:
    """MM is the month until there is one, and then the minute."""
    patterns = vocabulary.TIME_PARTS.items()
    return next((p for p, rule in patterns if p not in found and rule.fullmatch(words(name))), None)


def _given(grid: Grid, names: list[str], options: Options) -> TimeColumns:
    if options.time_format:
        return TimeColumns(names, "text")
    if len(names) > 2 and form_of(grid, names[0]) != "text":
        return _named_parts(grid, names, {}) or TimeColumns(names, "parts")
    cells = _filled(grid.sample[names[0]])
    numbers = numbers_in(cells)
    form = form_of(grid, names[0])
    if form is None and numbers:
        form = _numeric_form(names[0], cells, numbers) or "elapsed"
    if form is None or (len(names) > 1 and form in UNDATED):
        raise KofdError(f"the times in {listed(names)} are not in a known form; give --time-format")
    return TimeColumns(names, form)


def _unknown_form(grid: Grid, name: str) -> KofdError:
    return KofdError(
        f"the time {_filled(grid.sample[name])[0]!r} in column {name!r} is not in a known form; "
        "give --time-format, or --time none to keep the rows in file order"
    )


def _refuse_unknown(grid: Grid, named: list[str]) -> None:
    for name in named:
        cells = _filled(grid.sample[name])
        if cells and 2 * len(numbers_in(cells)) <= len(cells):
            raise _unknown_form(grid, name)
    if len(grid.names) > 2 and _mostly([is_date(name) for name in grid.names[:30]]):
        raise KofdError(
            "its times run along the header; transpose it so that each row is a time, or give "
            "--time none if each column is a sensor"
        )
    if not grid.has_header and _opens_with_dates(grid):
        raise KofdError(
            "it has no header, and its first three columns may be a date or may be sensors; give "
            "--time 1,2,3 or --time none, and name the sensors with --names"
        )


def _opens_with_dates(grid: Grid) -> bool:
    rows = list(zip(*(grid.sample[name] for name in grid.names[:3]), strict=True))
    readings = [readings_of("/".join(cell.zfill(2) for cell in row)) for row in rows]
    for order in ORDERS:
        days = [each[order] for each in readings if order in each]
        if len(days) > max(1, 0.9 * len(rows)) and _monotone(days) and len(grid.names) > 3:
            return True
    return False


def _filled(cells: Sequence[str]) -> list[str]:
    return [cell for cell in cells[:60] if cell.casefold() not in MISSING_WORDS][:30]


def _mostly(facts: Sequence[bool]) -> bool:
    return 2 * sum(facts) > len(facts)


def _monotone(numbers: Sequence[float]) -> bool:
    steps = [b - a for a, b in pairwise(numbers)]
    return min(sum(step < 0 for step in steps), sum(step > 0 for step in steps)) <= len(steps) // 10


def _whole(cells: Sequence[str], low: int, high: int) -> bool:
    numbers = [number(cell, ".") for cell in _filled(cells)]
    return _mostly([n is not None and n % 1 == 0 and low <= n <= high for n in numbers])
