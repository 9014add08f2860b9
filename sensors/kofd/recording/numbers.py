"""Turning columns into numbers, batch by batch, and keeping count of the cells that are not."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence

import numpy as np
import polars as pl

from kofd.arrays import Floats
from kofd.errors import KofdError
from kofd.recording import cells
from kofd.recording.account import Account
from kofd.recording.grid import Grid
from kofd.recording.options import Options
from kofd.recording.vocabulary import LATITUDE, LONGITUDE, words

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
        self.doubt: KofdError | None = None  # about a cell that reads two ways
        self.is_settled = False
        self._file_decimal = file_decimal
        self._missing = {word for word in options.missing if word.casefold() != "none"}
        self._has_markers = False

    def survey(self, opening: Iterable[str]) -> None:
        distinct = dict.fromkeys(filter(None, opening))
        filled = [cell for cell in distinct if not self.is_missing(cell)]
        self._has_markers = any(c.lower() != "nan" for c in distinct.keys() - filled)
        if filled and not self.is_settled:
            self.is_settled = True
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
        """Whether a parser of floats is likely to take the column, and to agree with `parse`."""
        return not (self.is_truth or self.unit or self._has_markers or self.mark == ",")

    def is_missing(self, cell: str) -> bool:
        return cell in self._missing or cell.casefold() in cells.MISSING_WORDS

    def parse(self, cell: str, count: int) -> float:
        """A cell that is not written as most are, and that comes `count` times."""
        figure, decimal = self._figure(cell), self.decimal or self._file_decimal
        if not decimal and cells.two_ways(figure):
            self.doubt = self.doubt or _two_ways(self.name, cell)
        value = cells.number(figure, decimal or ".")
        if value is None and self.is_truth:
            value = cells.TRUTH.get(cell.casefold())
        if value is None and cell:
            room = cell in self.words or len(self.words) < MOST_WORDS
            self.words[cell if room else OTHER_WORDS] += count
        return np.nan if value is None else value

    def _figure(self, cell: str) -> str:
        return cell.removesuffix(self.unit).removeprefix(self.unit).strip()

    @property
    def strange(self) -> dict[str, int]:
        """The words that are no marker for a missing reading, and how often each came."""
        return {word: count for word, count in self.words.items() if not self.is_missing(word)}

    def is_text(self, numbers: int) -> bool:
        """A few words, however often they come, are a sensor's ways of failing."""
        return sum(self.strange.values()) > numbers and (numbers == 0 or len(self.strange) > 3)


def number_columns(
    grid: Grid, names: Collection[str], options: Options, account: Account
) -> list[NumberColumn]:
    shown = {_decimal_of(grid.sample[name]) for name in names} - {None}
    if not shown:  # no latitude has thousands
        degrees = (cell for name in _latitudes(names) for cell in grid.sample[name])
        shown = set(map(cells.two_ways, degrees)) - {None}
    if not shown and not options.decimal and grid.separator == ";":
        _check_points(grid, names)
    decimal = shown.pop() if len(shown) == 1 else None
    if (options.decimal or decimal) == ",":
        account.understood["decimal mark"] = "comma"
    columns = [NumberColumn(name, options, decimal) for name in names]
    for column in columns:
        column.survey(grid.sample[column.name])
    return columns


def _latitudes(names: Collection[str]) -> list[str]:
    """With no longitude beside it, `lat` is more likely a latency."""
    said = {name: words(name).split() for name in names}
    if not any(LONGITUDE.fullmatch(w) or w == "länge" for each in said.values() for w in each):
        return []
    return [name for name in names if any(map(LATITUDE.fullmatch, said[name]))]


def read_numbers(batch: pl.DataFrame, columns: Sequence[NumberColumn]) -> Floats:
    """Columns of text are parsed end to end: a call to polars costs as much as 1,000 cells."""
    by_name, numbers = batch.to_dict(), np.empty((len(columns), batch.height))
    texts = {}
    for index, column in enumerate(columns):
        given = by_name[column.name]
        if given.dtype.is_numeric() or given.dtype in (pl.Boolean, pl.Null):
            column.is_settled = column.is_settled or given.null_count() < len(given)
            numbers[index] = given.cast(pl.Float64).to_numpy()
        else:
            # Unnamed, since polars takes a name such as ^a$ for a pattern.
            texts[index] = given.alias("").cast(pl.String)
    _survey({columns[index]: text for index, text in texts.items()})
    alike = defaultdict(list)
    for index in texts:
        alike[columns[index].unit, columns[index].mark].append(index)
    for places in alike.values():
        text = pl.concat([texts[index] for index in places], rechunk=True).str.strip_chars()
        numbers[places] = _parsed(text, [columns[i] for i in places]).reshape(len(places), -1)
    return numbers.T


def _survey(texts: dict[NumberColumn, pl.Series]) -> None:
    """Let each column see what its opening cells did not show: any cell, or a decimal mark."""
    for column, text in texts.items():
        if not column.is_settled and text.null_count() < len(text):
            column.survey(text.str.strip_chars().unique(maintain_order=True).head(SURVEYED))
    if unsure := [column for column in texts if not column.decimal]:
        marked = pl.concat([texts[column] for column in unsure]).str.contains("[.,]")
        by_column = marked.fill_null(False).to_numpy().reshape(len(unsure), -1)
        for column, rows in zip(unsure, by_column, strict=True):
            if rows.any():
                column.survey(map(str.strip, texts[column].filter(rows).head(SURVEYED)))


def _parsed(text: pl.Series, columns: list[NumberColumn]) -> Floats:
    """`text` has the cells of one column after another, all written in the same way."""
    style, usual = columns[0], text
    if style.unit:
        usual = usual.str.strip_suffix(style.unit).str.strip_chars()
    if style.mark == ",":
        # A point fails the cast, and so goes to `parse`, which knows about thousands.
        usual = usual.str.replace(".", "_", literal=True).str.replace(",", ".", literal=True)
    values = usual.cast(pl.Float64, strict=False)
    numbers = values.to_numpy(writable=True)
    unusual = (values.is_null() & text.is_not_null()).arg_true().to_numpy()
    if len(unusual):
        owners = unusual // (len(text) // len(columns))
        rest = pl.DataFrame({"owner": owners, "cell": text.gather(unusual)})
        counts = rest.group_by(rest.columns, maintain_order=True).len()
        parsed = [columns[owner].parse(cell, count) for owner, cell, count in counts.iter_rows()]
        known = counts.with_columns(value=pl.Series(parsed, dtype=pl.Float64))
        numbers[unusual] = rest.join(known, rest.columns, maintain_order="left")["value"]
    return numbers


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
        if strange := column.strange:
            where = f"of {column.name!r}, such as {next(iter(strange))[:40]!r}"
            account.leave_cells(sum(strange.values()), where, "not a number")
    for word, count in markers.most_common():
        account.leave_cells(count, f"of {word!r}", "a marker for a missing reading")
