"""Turning the time columns into microseconds since 1970, batch by batch.

Whether 03/04/2024 is in March or April may show only at the end of a file. So a date that is not
in ISO form is first written as a ticket, which holds its place among the file's distinct dates
and the time of day. `finish` exchanges the tickets for times.
"""

import re

import numpy as np
import polars as pl

from kofd.arrays import Array
from kofd.errors import KofdError
from kofd.recording import dates
from kofd.recording.account import Account
from kofd.recording.grid import Grid
from kofd.recording.names import listed
from kofd.recording.options import Options
from kofd.recording.spool import Spool
from kofd.recording.time_columns import TimeColumns
from kofd.recording.vocabulary import words

SECOND = 10**6
HOUR = 3600 * SECOND
DAY = 24 * HOUR
TICKET = 2**62  # above any time; then the date's place, and 40 bits of time of day
TICKET_DAY = 2**40
SERIAL_1970 = 25569  # a spreadsheet's number for 1 January 1970
ISO = re.compile(r"\d{4}-\d\d-\d\d(?:([T ])\d\d:\d\d(:\d\d)?(\.\d+)?(Z|[-+]\d\d:?\d\d)?)?")
SPANS = {  # in microseconds
    "ns": 1e-3,
    "us": 1,
    "ms|millis|milliseconds?": 1e3,
    "s|secs?|seconds?|": SECOND,
    "m|mins?|minutes?": 60 * SECOND,
    "h|hrs?|hours?": HOUR,
    "d|days?": DAY,
    "w|weeks?": 7 * DAY,
}


def microseconds(period: str) -> int:
    """
    >>> microseconds("1.5s"), microseconds("10 min")
    (1500000, 600000000)
    """
    match = re.fullmatch(r"(\d+\.?\d*|\.\d+) ?([a-z]*)", str(period).strip().lower())
    is_month = str(period).endswith("M")  # pandas' spelling
    if match and not is_month and 1 <= (span := float(match[1]) * _span_of(match[2])) < 1e16:
        return round(span)
    raise KofdError(
        f"--period {period} is not a length of time such as 500ms, 30s, 10min, 1h or 1d"
    )


def _span_of(unit: str) -> float:
    return next((span for units, span in SPANS.items() if re.fullmatch(units, unit)), 0)


class Clock:
    def __init__(self, columns: TimeColumns, grid: Grid, options: Options) -> None:
        self.columns = columns
        self.is_utc = columns.form == "epoch"
        self._order = options.date_order if columns.order is None else columns.order
        self._pattern = options.time_format
        self._sample = {name: grid.sample[name] for name in columns.names}
        self._places: dict[str, int | None] = {}  # None for text that is no date
        self._dates: list[str] = []
        self._within_days = False

    def read(self, batch: pl.DataFrame) -> pl.Series:
        """Times or tickets, with null for a time that cannot be read."""
        first, *others = columns = [batch[name] for name in self.columns.names]
        form = self.columns.form
        if form in ("epoch", "elapsed") or (form == "serial" and not others):
            return self._counted(first)
        if first.dtype in (pl.Datetime, pl.Date) and not others:
            self.is_utc = self.is_utc or getattr(first.dtype, "time_zone", None) is not None
            return first.dt.epoch("us")
        text = [column.cast(pl.String).str.strip_chars() for column in columns]
        if self._pattern:
            joined = pl.select(pl.concat_str(text, separator=" ")).to_series()
            return self._by_pattern(joined, self._pattern)
        if form == "clock":
            return _split(text[0])["clock"]
        return self._spelled(self._joined(text))

    def _counted(self, column: pl.Series) -> pl.Series:
        if column.dtype == pl.String:
            column = column.str.strip_chars().str.replace(",", ".", literal=True)
        count = column.cast(pl.Float64, strict=False).to_numpy()
        if self.columns.form == "serial":
            micros = np.round((count - SERIAL_1970) * (DAY // 1000)) * 1000
        elif self.columns.form == "epoch":
            micros = count * np.select(
                [count < 1e11, count < 1e14, count < 1e17], [1e6, 1e3, 1], 1e-3
            )
        else:
            unit = words(self.columns.names[0]).split()[-1:]
            micros = count * (_span_of("".join(unit)) or SECOND)
        micros = np.where(np.abs(micros) < TICKET / 4, np.round(micros), np.nan)
        return pl.Series(micros).cast(pl.Int64, strict=False)

    def _joined(self, text: list[pl.Series]) -> pl.Series:
        """All the time columns as one: the date, a space, and the time of day."""
        form = self.columns.form
        if form != "text":
            text = [column.str.strip_suffix(".0") for column in text]
        size = {"parts": 3, "day of year": 2}.get(form, 1)
        date, clock = text[0], text[size:]
        if form == "parts":
            day = text[2].str.zfill(2) if len(text) > 2 else "01"
            date = date.str.zfill(2) + "/" + text[1] + "/" + day
        elif form == "day of year":
            date = (date + " " + text[1]).str.to_date("%Y %j", strict=False).cast(pl.String)
        elif form == "serial":
            date = self._counted(date).cast(pl.Datetime("us")).dt.date().cast(pl.String)
        if not clock:
            return date
        date = date.str.replace(r"[T ]00:00(:00(\.0+)?)?$", "")
        if len(clock) > 1:
            return date + " " + pl.select(pl.concat_str(clock, separator=":")).to_series()
        return date + " " + self._as_clock(clock[0])

    def _as_clock(self, text: pl.Series) -> pl.Series:
        """A time of day that is a whole number is h, hmm or hmmss, by the longest in sight."""
        name = self.columns.names[-1]
        whole = [cell.removesuffix(".0") for cell in self._sample[name]]
        digits = max((len(cell) for cell in whole if cell.isdecimal()), default=0)
        if not digits:
            return text
        text = text.str.strip_suffix(".0").str.zfill(digits + digits % 2).str.pad_end(6, "0")
        return text.str.replace(r"^(\d\d)(\d\d)(\d\d)$", "${1}:${2}:${3}")

    def _spelled(self, text: pl.Series) -> pl.Series:
        iso = ISO.fullmatch(text.drop_nulls().head(1).to_list().pop() if text.count() else "")
        if not iso:
            return self._tickets(text)
        clock = f"{iso[1]}%H:%M{':%S' if iso[2] else ''}{'%.f' if iso[3] else ''}" if iso[1] else ""
        zone = "" if not iso[4] else "Z" if iso[4] == "Z" else "%#z"
        self.is_utc = self.is_utc or bool(zone)
        times = self._by_pattern(text, f"%Y-%m-%d{clock}{zone}")
        # polars would read 24-01-02 as the year 24.
        other = (times.is_null() | (times < -60 * 10**15)).arg_true()
        return times.scatter(other, self._tickets(text.gather(other))) if len(other) else times

    def _by_pattern(self, text: pl.Series, pattern: str) -> pl.Series:
        times = text.str.to_datetime(pattern, time_unit="us", strict=False, cache=False)
        self.is_utc = self.is_utc or getattr(times.dtype, "time_zone", None) is not None
        return times.dt.epoch("us")

    def _tickets(self, text: pl.Series) -> pl.Series:
        if text.str.contains(r"^\d{8}").any():
            text = _from_compact(text)
        parts = _split_usual(text)
        self.is_utc = self.is_utc or parts["zoned"].any()
        self._within_days = self._within_days or parts["clock"].n_unique() > 1
        distinct = parts["date"].drop_nulls().unique(maintain_order=True)
        places = pl.Series([self._place(date) for date in distinct], dtype=pl.Int64)
        place = parts["date"].replace_strict(distinct, places, default=None, return_dtype=pl.Int64)
        return place * TICKET_DAY + (TICKET + DAY) + parts["clock"]

    def _place(self, date: str) -> int | None:
        if date not in self._places:
            is_date = len(date) < 40 and bool(dates.readings_of(date))
            self._places[date] = len(self._dates) if is_date else None
            self._dates += [date] * is_date
        return self._places[date]

    def finish(self, times: Spool, account: Account) -> Spool:
        note = ", in UTC" if self.is_utc else "" if self.columns.is_dated else ", with no date"
        account.understood["time"] = listed(self.columns.names) + note
        if not self._dates:
            return times
        days, order = dates.resolve(self._dates, self._order, self._within_days)
        if None in days:
            raise KofdError(
                f"the date {self._dates[days.index(None)]!r} is not in the order {order}; "
                "mend it, or give another --date-order"
            )
        account.understood["date order"] = order
        midnights = np.array(days, np.int64) * DAY
        exchanged = Spool(1, np.int64)
        for rows in times:
            exchanged.append(_exchange(rows, midnights))
        return exchanged


def _exchange(times: Array, midnights: Array) -> Array:
    tickets = times >= TICKET
    place, clock = np.divmod(times[tickets] - TICKET, TICKET_DAY)
    times[tickets] = midnights[place] + clock - DAY
    return times


def _from_compact(text: pl.Series) -> pl.Series:
    text = text.str.replace(r"^(\d{8})[T_ ]?(\d\d)(\d\d)(\d\d)", "${1} ${2}:${3}:${4}")
    text = text.str.replace(r"^(\d{8})[T_ ]?(\d\d)(\d\d)", "${1} ${2}:${3}")
    text = text.str.replace(r"^(\d{8})[T_ ]?(\d\d)$", "${1} ${2}:00")
    return text.str.replace(r"^(\d{4})(\d\d)(\d\d)\b", "${1}-${2}-${3}")


def _split_usual(text: pl.Series) -> pl.DataFrame:
    """As `_split`, but several times faster where all end in hh:mm:ss, or all in hh:mm."""
    for pattern, size in (("%H:%M:%S", 9), ("%H:%M", 6)):
        ending = r"\d " + re.sub("%.", r"\\d\\d", pattern) + "$"
        if not text.str.contains(ending).all(ignore_nulls=False):
            continue
        clock = text.str.tail(size - 1).str.to_time(pattern, strict=False, cache=False)
        if not clock.has_nulls():
            micros = clock.cast(pl.Int64) // 1000
            return pl.select(date=text.str.head(-size), clock=micros, zoned=False)
    return _split(text)


def _split(text: pl.Series) -> pl.DataFrame:
    """The date as text, the time of day (in UTC if it has an offset), and whether it had one."""
    parts = text.str.extract_groups(dates.STAMP).struct.unnest()
    hour, minute = (pl.col(name).cast(pl.Int64).fill_null(0) for name in ("hour", "minute"))
    second = pl.col("second").str.replace(",", ".").cast(pl.Float64).fill_null(0)
    afternoon = pl.col("half").str.contains("[Pp]")
    hour = pl.when(afternoon.is_null()).then(hour).otherwise(hour % 12 + 12 * afternoon)
    digits = pl.col("offset").str.replace(":", "").str.pad_end(5, "0")
    minutes = digits.str.slice(1, 2).cast(pl.Int64) * 60 + digits.str.slice(3).cast(pl.Int64)
    offset = pl.when(digits.str.starts_with("-")).then(-minutes).otherwise(minutes).fill_null(0)
    clock = (hour * 60 + minute - offset) * 60 * SECOND + (second * SECOND).round().cast(pl.Int64)
    valid = (hour <= 24) & (minute < 60) & (second < 61) & (offset.abs() < 24 * 60)
    has_time = pl.col("hour").is_not_null() | pl.col("date").str.contains(r"\d")
    zoned = pl.col("offset").is_not_null() | pl.col("zone").is_in(["Z", "UTC", "GMT"])
    return parts.select("date", clock=pl.when(valid & has_time).then(clock), zoned=zoned)
