"""The spellings of dates, and which of their numbers is the day."""

import re
from collections.abc import Sequence
from datetime import date
from itertools import pairwise
from statistics import median_low

from kofd.errors import KofdError

# These patterns are also given to polars, so they keep to what both engines understand.
CLOCK = (
    r"(?P<hour>\d{1,2})[:.h](?P<minute>\d{1,2})(?:[:.](?P<second>\d{1,2}(?:[.,]\d+)?))?"
    r"\s*(?P<half>[AaPp]\.?\s?[Mm]\.?|[ap])?(?:Uhr)?"
    r"\s*(?P<zone>Z|[A-Z]{3,4})?\s*(?P<offset>[-+]\d\d(?::?\d\d)?)?"
)
STAMP = rf"^(?P<date>.*?)(?:(?:^|[T\s_,]+(?:at )?){CLOCK})?$"
COMPACT = r"^((?:18|19|20)\d\d)([01]\d)([0-3]\d)(?:[T_ ]?([0-2]\d)([0-5]\d)?([0-5]\d)?(Z)?)?$"

_MONTHS = (
    "jan ene gen|feb fév fev|mar mär mrz mrt|apr avr abr|may mai mag mei|jun juin giu|jul juil lug|"
    "aug aoû ago|sep set|oct okt ott out|nov|dec dez déc dic"
)
_MONTH_OF = {
    stem: number for number, stems in enumerate(_MONTHS.split("|"), 1) for stem in stems.split()
}
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\W+")
_PARTS = re.compile(r"(\w+?)(?:st|nd|rd|th)?[-/., 年]+(\w+?)(?:st|nd|rd|th)?[-/., 月]+(\d+)[.日]?")
_MONTH_ONLY = re.compile(r"(\d{4})-(\d\d)")
ORDERS = ("ymd", "dmy", "mdy")
EPOCH = date(1970, 1, 1).toordinal()


def is_clock(cell: str) -> bool:
    match = re.fullmatch(CLOCK, cell)
    if not match or int(match["hour"]) > 24 or int(match["minute"]) > 59:
        return False
    return ":" in cell or re.fullmatch(r"\d\d?\.\d\d\.\d\d", cell) is not None


def is_date(cell: str) -> bool:
    """With or without a time of day."""
    match = re.match(STAMP, cell) if len(cell) < 60 else None
    if match and readings_of(match["date"]):
        return True
    return not cell.isdigit() and re.match(COMPACT, cell) is not None


def readings_of(text: str) -> dict[str, int]:
    """The days since 1970 that a date can mean, by the order of its parts.

    >>> readings_of("02/01/1970"), readings_of("Feb 1st, 1970")
    ({'dmy': 1, 'mdy': 31}, {'mdy': 31})
    """
    text = _WEEKDAY.sub("", text.strip().casefold())
    match = _PARTS.fullmatch(text + "-01" if _MONTH_ONLY.fullmatch(text) else text)
    if not match:
        return {}
    days = {}
    for order in ORDERS:
        year, month, day = (match[order.index(letter) + 1] for letter in "ymd")
        if len(year) in (2, 4) and len(day) <= 2:
            try:
                days[order] = date(_year(year), _month(month), int(day)).toordinal() - EPOCH
            except (ValueError, OverflowError):
                continue
    if "dmy" in days and ("." in text or match[2].isalpha()):  # 1.2.24 and 01-Feb-24
        days.pop("mdy", None)
    return days


def _year(text: str) -> int:
    """A recording is of the past, so 61 is 1961."""
    if len(text) == 4:
        return int(text)
    latest = date.today().year + 1
    return latest - (latest - int(text)) % 100


def _month(text: str) -> int:
    return _MONTH_OF.get(text[:4]) or _MONTH_OF.get(text[:3]) or int(text)


def resolve(
    texts: Sequence[str], order: str | None, within_days: bool
) -> tuple[list[int | None], str]:
    """The day of each of a file's distinct dates, and their order, given or worked out."""
    readings = [readings_of(text) for text in texts]
    # A date that starts with its full year, or names its month, reads one way in any file.
    sure = {
        text: each
        for text, each in zip(texts, readings, strict=True)
        if len(each) == 1 and re.search(r"^\d{4}|[^\W\d]", text)
    }
    open_ = {text: each for text, each in zip(texts, readings, strict=True) if text not in sure}
    order = order or _order(open_ or sure, within_days)
    days = [min(sure[text].values()) if text in sure else open_[text].get(order) for text in texts]
    return days, order


def _order(readings: dict[str, dict[str, int]], within_days: bool) -> str:
    days = {order: [each[order] for each in readings.values() if order in each] for order in ORDERS}
    most = max(map(len, days.values()))
    fitting = [order for order in ORDERS if len(days[order]) == most]
    if all(days[order] == days[fitting[0]] for order in fitting):
        return fitting[0]
    # Twelve days running are also twelve months running, unless there are times of day.
    daily = [order for order in fitting if _daily(days[order]) and (within_days or most > 12)]
    ordered = [
        order for order in fitting if sorted(days[order]) in (days[order], days[order][::-1])
    ]
    for chosen in (daily, ordered):
        if len(chosen) == 1:
            return chosen[0]
    example = next((text for text, each in readings.items() if len({*each.values()}) > 1), None)
    if example is None:  # each date reads one way, and the caller names one that disagrees
        return fitting[0]
    flags = " or ".join(f"--date-order {order}" for order in fitting)
    raise KofdError(f"nothing shows which part of the date {example!r} is the day; give {flags}")


def _daily(days: list[int]) -> bool:
    return len(days) > 1 and median_low(b - a for a, b in pairwise(sorted(days))) <= 1
