"""Turning columns into numbers, batch by batch, and keeping count of the cells that are not."""

from collections import Counter
from collections.abc import Collection, Iterable

import numpy as np
import polars as pl

from kofd.arrays import Floats
from kofd.errors import KofdError
from kofd.recording import cells
from kofd.recording.account import Account
from kofd.recording.grid import Grid
from kofd.recording.options import Options

MOST_WORDS = 100  # distinct words counted one by one in a column
OTHER_WORDS = "\0"
SURVEYED = 500  # cells of a batch that settle how a column is written


class NumberColumn:
    """How a column is written is settled by its first cells that are not missing."""

    def __init__(self, name: str, options: Options, file_decimal: str | None) -> None:
        self.name = name
        self.decimal = options.decimal
        self.unit = ""
        self.is_truth = False
        self.words: Counter[str] = Counter()  # the text that stood in place of numbers
        self._file_decimal = file_decimal
        self._missing = {word for word in options.missing if word.casefold() != "none"}
        self._settled = self._has_markers = False

    def survey(self, opening: Iterable[str]) -> None:
        distinct = dict.fromkeys(filter(None, opening))
        filled = [cell for cell in distinct if not self.is_missing(cell)]
        self._has_markers = any(c.lower() != "nan" for c in distinct.keys() - filled)
        if filled and not self._settled:
            self._settled = True
            self.is_truth = all(cell.casefold() in cells.TRUTH for cell in filled)
            units = Counter(cells.split_unit(cell)[1] for cell in filled[:50])
            self.unit = units.most_common(1)[0][0]
        self.decimal = self.decimal or _decimal_of(map(self._figure, filled))

    @property
    def mark(self) -> str:
        """The decimal mark, as far as is known."""
        return self.decimal or self._file_decimal or "."

    @property
    def is_plain(self) -> bool:
        """Whether a parser of floats is likely to take the column, and to agree with `read`."""
        return not (self.is_truth or self.unit or self._has_markers or self.mark == ",")

    def is_missing(self, cell: str) -> bool:
        return cell in self._missing or cell.casefold() in cells.MISSING_WORDS

    def read(self, column: pl.Series) -> Floats:
        if column.dtype.is_numeric() or column.dtype in (pl.Boolean, pl.Null):
            self._settled = self._settled or column.null_count() < len(column)
            return column.cast(pl.Float64).to_numpy()
        # Unnamed, since polars takes a name such as ^a$ for a pattern.
        text = column.alias("").cast(pl.String).str.strip_chars()
        if not self._settled:
            self.survey(text.unique(maintain_order=True).head(SURVEYED))
        if not self.decimal:
            self.survey(text.filter(text.str.contains("[.,]")).head(SURVEYED))
        values = self._parse_usual(text)
        if values.null_count() == text.null_count():
            return values.to_numpy()
        unusual = values.is_null() & text.is_not_null()
        rest = text.filter(unusual).rename("cell")
        counts = rest.to_frame().group_by("cell", maintain_order=True).len()
        parsed = [self._parse(cell, count) for cell, count in counts.iter_rows()]
        numbers = values.to_numpy(writable=True)
        numbers[unusual.to_numpy()] = rest.replace_strict(counts["cell"], parsed).to_numpy()
        return numbers

    def _parse_usual(self, text: pl.Series) -> pl.Series:
        if self.is_truth:
            return pl.Series([None], dtype=pl.Float64).new_from_index(0, len(text))
        if self.unit:
            text = text.str.strip_suffix(self.unit).str.strip_chars()
        if self.mark == ",":
            # A point fails the cast, and so goes to `_parse`, which knows about thousands.
            text = text.str.replace(".", "_", literal=True).str.replace(",", ".", literal=True)
        return text.cast(pl.Float64, strict=False)

    def _parse(self, cell: str, count: int) -> float:
        figure, decimal = self._figure(cell), self.decimal or self._file_decimal
        if not decimal and cells.two_ways(figure):
            raise _two_ways(self.name, cell)
        value = cells.number(figure, decimal or ".")
        if value is None and self.is_truth:
            value = cells.TRUTH.get(cell.casefold())
        if value is None and cell:
            room = cell in self.words or len(self.words) < MOST_WORDS
            self.words[cell if room else OTHER_WORDS] += count
        return np.nan if value is None else value

    def _figure(self, cell: str) -> str:
        return cell.removesuffix(self.unit).strip()

    def is_text(self, numbers: int) -> bool:
        """A few words, however often they come, are a sensor's ways of failing."""
        strange = [count for word, count in self.words.items() if not self.is_missing(word)]
        return sum(strange) > numbers and (numbers == 0 or len(strange) > 3)


def number_columns(
    grid: Grid, names: Collection[str], options: Options, account: Account
) -> dict[str, NumberColumn]:
    shown = {_decimal_of(grid.sample[name]) for name in names} - {None}
    if not shown and not options.decimal and account.understood.get("separator") == "semicolon":
        _check_points(grid, names)
    decimal = shown.pop() if len(shown) == 1 else None
    if (options.decimal or decimal) == ",":
        account.understood["decimal mark"] = "comma"
    columns = {name: NumberColumn(name, options, decimal) for name in names}
    for name, column in columns.items():
        column.survey(grid.sample[name])
    return columns


def _decimal_of(written: Iterable[str]) -> str | None:
    shown: Counter[str] = Counter()
    for mark in filter(None, map(cells.decimal_shown, written)):
        shown[mark] += 1
        if shown[mark] == 5:  # enough to outvote a slip of the hand
            break
    return max(shown, key=shown.__getitem__, default=None)


def _check_points(grid: Grid, names: Collection[str]) -> None:
    """987 beside 1.034, in a file with semicolons and no other decimals, may be thousands."""
    for name in names:
        pointed = [cell for cell in grid.sample[name] if cells.two_ways(cell) == "."]
        if pointed and any(cell.isdigit() and len(cell) == 3 for cell in grid.sample[name]):
            raise _two_ways(name, pointed[0])


def _two_ways(name: str, cell: str) -> KofdError:
    return KofdError(
        f"{cell!r} in column {name!r} may have decimals or thousands; "
        "give the decimal mark with --decimal , or --decimal ."
    )


def report_words(columns: Iterable[NumberColumn], account: Account) -> None:
    markers: Counter[str] = Counter()
    for column in columns:
        markers.update({word: n for word, n in column.words.items() if column.is_missing(word)})
        strange = {word: n for word, n in column.words.items() if not column.is_missing(word)}
        if strange:
            where = f"of {column.name!r}, such as {next(iter(strange))[:40]!r}"
            account.leave_cells(sum(strange.values()), where, "not a number")
    for word, count in markers.most_common():
        account.leave_cells(count, f"of {word!r}", "a marker for a missing reading")
