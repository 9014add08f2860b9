"""A compiled shortcut through the commonest block of text: short decimals and an ISO time.

It writes rows and their tallies in one pass, where polars' columns would have to be parsed, turned
and tallied. It decides nothing: at the first byte that is not plainly such a cell it gives up, and
the block takes the general path. Both paths give the same bits.
"""

import numpy as np
import polars as pl

from kofd.arrays import Array, Floats
from kofd.compiled import kernel
from kofd.recording.grid import Grid, Scanned
from kofd.recording.time_columns import TimeColumns

SKIP, STAMP, COUNT = -1, -2, -3  # a column's role, unless that is its place among the readings
NEWLINE, SPACE, QUOTE, HASH, MINUS, POINT, ZERO, COLON, LETTER_T, LETTER_Z = b'\n "#-.0:TZ'
MOST_DIGITS = 15  # so many are exact as a float, and one division by an exact power rounds right
POWERS = np.array([float(10**power) for power in range(MOST_DIGITS + 1)])
DAYS_IN_MONTH = np.array([0, 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31])
FAILED = -1

inlined = kernel(forceinline=True, _nrt=False)  # no reference counts: nothing here allocates


class Scanner:
    def __init__(
        self, grid: Grid, values: list[str], decimal: str, time: TimeColumns | None
    ) -> None:
        roles = {name: place for place, name in enumerate(values)}
        if time:
            roles[time.names[0]] = STAMP if time.form == "text" else COUNT
        self._roles = np.array([roles.get(name, SKIP) for name in grid.names])
        self._marks = ord(grid.separator), ord(decimal)
        self._width, self._time = len(values), time.names[0] if time else None

    def __call__(self, block: str) -> Scanned | None:
        data = np.frombuffer(block.encode(), np.uint8)
        rows = _count_lines(data)
        if rows * len(self._roles) > len(data) or not block.endswith("\n"):
            return None
        values, times = np.empty((rows, self._width)), np.empty(rows)
        low, high = np.full(self._width, np.inf), np.full(self._width, -np.inf)
        counts = np.full(self._width, rows)
        if not _scan(data, self._roles, *self._marks, values, times, low, high, counts):
            return None
        stamps = None
        if self._time is not None:
            is_dated = STAMP in self._roles
            stamps = pl.Series(
                self._time, times.astype(np.int64).view("M8[us]") if is_dated else times
            ).to_frame()
        return Scanned(values, counts, low, high, stamps)


@kernel(nogil=True)
def _count_lines(data: Array) -> int:
    lines = 0
    for at in range(len(data)):
        lines += data[at] == NEWLINE
    return lines


@kernel(nogil=True, _nrt=False)
def _scan(
    data: Array,
    roles: Array,
    separator: int,
    decimal: int,
    values: Floats,
    times: Floats,
    low: Floats,
    high: Floats,
    counts: Array,
) -> bool:
    """Each cell must end in its own mark, so the scan cannot pass the last line end."""
    at = 0
    for row in range(len(times)):
        start = at
        for column in range(len(roles)):
            role = roles[column]
            end = separator if column < len(roles) - 1 else NEWLINE
            if role >= 0 and data[at] == end and separator != SPACE:
                values[row, role] = np.nan
                counts[role] -= 1
            elif role >= 0:
                at, value = _number(data, at, decimal)
                values[row, role] = value
                low[role], high[role] = min(low[role], value), max(high[role], value)
            elif role == STAMP:
                at, times[row] = _stamp(data, at)
            elif role == COUNT:
                at, times[row] = _number(data, at, decimal)
            else:
                at = _skip(data, at, separator)
            if at == FAILED or data[at] != end:
                return False
            at += 1
        if at - start == len(roles):  # an empty row
            return False
    return True


@inlined
def _digit(data: Array, at: int) -> int:
    """Above 9 if the byte is no digit. An unsigned index spares numba's test for a negative one."""
    return (np.int64(data[np.uint64(at)]) - ZERO) & 0xFF  # type: ignore[return-value]


@inlined
def _digits(data: Array, at: int, whole: int) -> tuple[int, int]:
    while _digit(data, at) <= 9:
        whole = 10 * whole + _digit(data, at)
        at += 1
    return at, whole


@inlined
def _number(data: Array, at: int, decimal: int) -> tuple[int, float]:
    is_negative = data[np.uint64(at)] == MINUS
    first = at + is_negative
    tens = _digit(data, first)
    if tens > 9:
        return FAILED, 0.0
    # Readings often straddle 10, where a branch on the second digit would be mispredicted.
    ones = _digit(data, first + 1)
    both = ones <= 9
    at, whole = _digits(data, first + 1 + both, tens + both * (9 * tens + ones))
    digits, places = at - first, 0
    if data[np.uint64(at)] == decimal:
        first = at + 1
        at, whole = _digits(data, first, whole)
        places = at - first
    if digits + places > MOST_DIGITS:
        return FAILED, 0.0
    value = whole / POWERS[np.uint64(places)]
    return at, -value if is_negative else value


@inlined
def _skip(data: Array, at: int, separator: int) -> int:
    start = at
    while data[at] != separator and data[at] != NEWLINE:
        if data[at] == QUOTE or data[at] == HASH:
            return FAILED
        at += 1
    return FAILED if at == start and separator == SPACE else at


@inlined
def _pair(data: Array, at: int) -> int:
    """Two digits, or a number too large for any part of a time."""
    tens, ones = _digit(data, at), _digit(data, at + 1)
    return 10 * tens + ones if max(tens, ones) <= 9 else 9999


@inlined
def _stamp(data: Array, at: int) -> tuple[int, float]:
    """2024-03-01 12:00:00, with T, a fraction or Z if need be, as microseconds since 1970."""
    if at + 19 >= len(data):
        return FAILED, 0.0
    year = 100 * _pair(data, at) + _pair(data, at + 2)
    month, day = _pair(data, at + 5), _pair(data, at + 8)
    hour, minute, second = _pair(data, at + 11), _pair(data, at + 14), _pair(data, at + 17)
    if not (
        data[at + 4] == data[at + 7] == MINUS
        and data[at + 13] == data[at + 16] == COLON
        and (data[at + 10] == SPACE or data[at + 10] == LETTER_T)
        and 1900 < year < 2100  # where every fourth year is a leap year
        and 1 <= month <= 12
        and 1 <= day <= DAYS_IN_MONTH[month] + (month == 2 and year % 4 == 0)
        and hour < 24
        and max(minute, second) < 60
    ):
        return FAILED, 0.0
    if month <= 2:  # years that start in March end with their leap day
        year, month = year - 1, month + 12
    days = 365 * year + year // 4 + (153 * (month - 3) + 2) // 5 + day - 719484
    micros = 1e6 * (((days * 24 + hour) * 60 + minute) * 60 + second)
    at += 19
    if data[at] == POINT:
        end, fraction = _digits(data, at + 1, 0)
        if not 1 <= end - at - 1 <= 6:
            return FAILED, 0.0
        at, micros = end, micros + fraction * POWERS[6 - (end - at - 1)]
    return at + (data[at] == LETTER_Z), micros
