"""Finding the names, the units and the first row of data among a file's opening rows.

The rows of data show how wide the table is and which columns hold times and numbers. The data
starts at the first row that fits that shape. Of the rows as wide just above it, the one most like
names is the header. Whatever stands above that is a title.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from kofd.errors import KofdError
from kofd.recording.account import counted
from kofd.recording.cells import UNIT, Kind, kind_of, numbers_in
from kofd.recording.dialect import Row
from kofd.recording.limits import MAX_TITLE
from kofd.recording.vocabulary import TIME_WORD

JUDGED = 40  # columns that are enough to tell a row of data from a row of names
ANNOTATIONS = ("#group", "#datatype", "#default")  # InfluxDB's


@dataclass(frozen=True)
class Header:
    names: list[str]  # as written: "" where there is none
    data: list[Row]  # the opening rows of data
    line: int | None = None
    units: list[str] = field(default_factory=list)


class Shape:
    """What the rows of data look like."""

    def __init__(self, rows: Sequence[Row]) -> None:
        late = [row for row in rows[-60:] if not is_comment(row)] or rows
        kinds = [[kind_of(cell) for cell in row.cells[:JUDGED]] for row in late]
        values = [each.count(Kind.NUMBER) + each.count(Kind.TIME) for each in kinds]
        widths: Counter[int] = Counter()
        for row, count in zip(late, values, strict=True):
            widths[len(row.cells)] += 1 + 10 * count
        self.width = max(widths, key=lambda width: (widths[width], width))
        body = [
            each
            for row, each, count in zip(late, kinds, values, strict=True)
            if len(row.cells) == self.width and count
        ]
        usual = [_usual(column) for column in zip(*body, strict=True)]
        self.times = [index for index, kind in enumerate(usual) if kind is Kind.TIME]
        self.numbers = [index for index, kind in enumerate(usual) if kind is Kind.NUMBER]
        self.filled = sum(kind is not Kind.EMPTY for kind in usual) or min(self.width, JUDGED)

    def is_data(self, row: Row) -> bool:
        if is_comment(row) or 2 * len(row.cells) <= self.width:
            return False
        if Kind.TIME in self._kinds(row, self.times):
            return True
        kinds = self._kinds(row, self.numbers)
        if Kind.TEXT in self._kinds(row, self.times):
            return False
        if Kind.TEXT not in kinds:
            return Kind.NUMBER in kinds or Kind.MISSING in kinds
        full = 2 * sum(map(bool, row.cells[:JUDGED])) > self.filled
        return full and kinds.count(Kind.NUMBER) > kinds.count(Kind.TEXT)

    def has_reading(self, row: Row) -> bool:
        """A date that stands after the numbers, such as a site's, may well be a word instead."""
        if len(row.cells) != self.width or is_comment(row):
            return False
        is_timed = self.times and self.numbers and self.times[0] < self.numbers[-1]
        return not is_timed and Kind.NUMBER in self._kinds(row, self.numbers)

    def could_name(self, row: Row) -> bool:
        cells = _uncommented(row)
        filled = sum(map(bool, cells[:JUDGED]))
        return row.cells[0] not in ANNOTATIONS and 2 * filled > self.filled - (not cells[0])

    @staticmethod
    def _kinds(row: Row, columns: list[int]) -> list[Kind]:
        cells = [row.cells[index] for index in columns if index < len(row.cells)]
        # M and MM mark missing readings, but m and mm are units, and a dash is the lack of one.
        return [Kind.TEXT if cell in ("m", "mm", "-") else kind_of(cell) for cell in cells]


def _usual(kinds: Sequence[Kind]) -> Kind:
    counts = Counter(kinds)
    best = max((Kind.NUMBER, Kind.TIME, Kind.TEXT, Kind.MISSING), key=counts.__getitem__)
    return best if counts[best] else Kind.EMPTY


def is_comment(row: Row) -> bool:
    """Not #1 as a site's name, nor a spreadsheet's #N/A."""
    return re.match(r"#(?!\d+( |$)|N/A$|[A-Z/0]+[!?]$)", row.cells[0]) is not None


def has_number(row: Row) -> bool:
    return bool(numbers_in(row.cells[:JUDGED]))


def find_header(rows: Sequence[Row], line: int | None) -> Header:
    """`line` is where the user says that the names are, or 0 for nowhere."""
    if not rows:
        raise KofdError("it is empty")
    if line:
        return _given(rows, line)
    shape = Shape(rows)
    if rows[0].cells[0] == "TOA5" and len(rows) > 3 and line is None:
        return _fitted(rows[1], rows[2:3], rows[4:], shape)
    start = _start(rows, shape, headless=line == 0)
    above, data = rows[:start], rows[start:]
    candidates = [row for row in above[-8:] if shape.could_name(row)]
    after_data = [i + 1 for i, row in enumerate(candidates[:-1]) if shape.is_data(row)]
    candidates = candidates[max(after_data, default=0) :]
    fitting = [row for row in candidates if _fits(row, data, shape)]
    if line is None and fitting:
        return _best(fitting, above, data, shape)
    # Decimal commas can split each cell in two, so half as many names are still a header.
    misfits = [r for r in above[-2:] if 2 * len(r.cells) >= shape.width and not is_comment(r)]
    if line is None and misfits and (len(misfits[-1].cells) > 1 or " " not in misfits[-1].cells[0]):
        names = counted(sum(map(bool, misfits[-1].cells)), "name")
        raise KofdError(
            f"line {misfits[-1].line} has {names}, but the rows "
            f"below have {shape.width} cells; give --separator if that was misread, or "
            "--header with the line of the names, or 0 for none"
        )
    return Header([""] * shape.width, list(data))


def _given(rows: Sequence[Row], line: int) -> Header:
    below = [row for row in rows if row.line > line]
    names = next((row for row in rows if row.line == line), None)
    if names is None or not below:
        raise KofdError(f"--header is {line}, but that line has no names with rows below them")
    shape = Shape(below)
    start = next((index for index, row in enumerate(below[:4]) if shape.is_data(row)), 0)
    return _fitted(names, below[:start], below[start:], shape)


def _start(rows: Sequence[Row], shape: Shape, headless: bool) -> int:
    if not shape.times and not shape.numbers:
        return _start_of_text(rows, shape, headless)
    named = False
    for index, row in enumerate(rows[: MAX_TITLE + 1]):
        # Below the names, one number is enough: the other sensors may have failed.
        if shape.is_data(row) or (named and shape.has_reading(row)):
            if not (headless or named) and _numbers_as_names(row, rows[index + 1 :], shape):
                return index + 1
            if headless or not _names_follow(rows, index, shape, named):
                return index
        else:
            named = named or _is_names(row, shape)
    raise KofdError(f"no row of data was found in its first {MAX_TITLE:,} lines")


def _names_follow(rows: Sequence[Row], index: int, shape: Shape, named: bool) -> bool:
    """Whether a row like data belongs to a title, or to a small table about the station."""
    above = [row.cells for row in rows[:index]]
    for before, row in pairwise(rows[index : index + 4]):
        is_apart = row.line > before.line + 1 or len(row.cells) != len(before.cells)
        is_new = row.cells not in above and not (named and has_number(row))
        if is_new and _is_names(row, shape) and (is_apart or not named):
            return True
    return False


def _is_names(row: Row, shape: Shape) -> bool:
    filled = [cell for cell in row.cells[:JUDGED] if cell]
    distinct = len(set(filled)) == len(filled) >= shape.filled - 1
    wide = len(row.cells) >= shape.width - 1 and shape.could_name(row)
    return distinct and wide and not shape.is_data(row)


def _start_of_text(rows: Sequence[Row], shape: Shape, headless: bool) -> int:
    """In a table of text alone, such as a list of edges, names do not come again as cells."""
    first = next((index for index, row in enumerate(rows) if shape.could_name(row)), 0)
    below = {cell for row in rows[first + 1 :] for cell in row.cells if cell}
    return first if headless or not below.isdisjoint(rows[first].cells) else first + 1


def _numbers_as_names(row: Row, below: Sequence[Row], shape: Shape) -> bool:
    """Column numbers 0, 1, 2, or station numbers far from any reading, above decimals."""
    columns = [index for index in shape.numbers if index < len(row.cells) and row.cells[index]]
    names = [row.cells[index] for index in columns]
    if len(set(names)) < max(2, len(names)) or not all(map(str.isdecimal, names)):
        return False
    if Kind.TIME in map(kind_of, row.cells[:JUDGED]):
        return False
    body = [r.cells[i] for r in below[:50] if len(r.cells) == shape.width for i in columns]
    values = numbers_in(body)
    if len(values) < 3 * len(names) or 2 * sum(value % 1 > 0 for value in values) < len(values):
        return False
    ids = [int(name) for name in names]
    return ids == list(range(len(ids))) or min(ids) > 3 * max(map(abs, values))


def _uncommented(row: Row) -> list[str]:
    if not is_comment(row) or row.cells[0] in ANNOTATIONS:
        return row.cells
    return [row.cells[0].lstrip("# ") or "#", *row.cells[1:]]


def _cells(row: Row, data: Sequence[Row], shape: Shape) -> list[str]:
    """A row of names or units, lined up with the data."""
    cells = _uncommented(row)
    if cells[0] == "#" and len(cells) > shape.width:  # "# a b", parted by spaces
        return cells[1:]
    if len(cells) == shape.width - 1 and _has_row_names(data, shape):
        return ["", *cells]
    return cells


def _has_row_names(data: Sequence[Row], shape: Shape) -> bool:
    """R writes no name above its row names, and a space parts one time into two cells."""
    if not any(row.cells[-1] for row in data if len(row.cells) == shape.width):
        return False
    firsts = [int(row.cells[0]) for row in data[:5] if re.fullmatch(r"[0-9]{1,9}", row.cells[0])]
    counts = len(firsts) == len(data[:5]) > 1 and all(b == a + 1 for a, b in pairwise(firsts))
    return counts or shape.times[:2] == [0, 1]


def _fits(row: Row, data: Sequence[Row], shape: Shape) -> bool:
    cells = _cells(row, data, shape)
    if len(cells) >= shape.width:
        return not any(cells[max(shape.width, *(len(r.cells) for r in data), 0) :])
    return not any(any(r.cells[len(cells) :]) for r in data if len(r.cells) == shape.width)


def _best(fitting: list[Row], above: Sequence[Row], data: Sequence[Row], shape: Shape) -> Header:
    def merit(row: Row) -> tuple[int, ...]:
        cells = [cell for cell in _uncommented(row) if cell]
        names_time = any(TIME_WORD.search(cell) for cell in cells[:JUDGED])
        is_distinct = len(set(cells)) == len(cells)
        is_units = _is_units(cells) and not (names_time and is_distinct)
        return not is_units, len(cells), is_distinct, names_time, not has_number(row), row.line

    names = max(fitting, key=merit)
    header = _fitted(names, [row for row in above if row.line > names.line], data, shape)
    filled = [name for name in header.names if name]
    over = [row for row in above if row.line == names.line - 1 and sum(map(bool, row.cells)) > 1]
    if over and len(set(filled)) < len(filled):
        return Header(_grouped(over[0].cells, header.names), header.data, header.line, header.units)
    return header


def _is_units(cells: Sequence[str]) -> bool:
    filled = [cell for cell in cells[:JUDGED] if cell]
    return 2 * sum(UNIT.fullmatch(cell) is not None for cell in filled) >= len(filled) > 0


def _grouped(groups: list[str], names: list[str]) -> list[str]:
    """Names that repeat under merged cells: "North", "" over "t", "rh" is "North t", "North rh"."""
    joined, group = [], ""
    for index, name in enumerate(names):
        group = (groups[index] if index < len(groups) else "") or group
        joined.append(f"{group} {name}".strip())
    return joined


def _fitted(names: Row, below: Sequence[Row], data: Sequence[Row], shape: Shape) -> Header:
    cells = _cells(names, data, shape)
    width = max([shape.width, *(index + 1 for index, cell in enumerate(cells) if cell)])
    units = next((each for row in below if _is_units(each := _cells(row, data, shape))), [])
    units = [unit.strip("[]()").removeprefix("-") for unit in units]  # a dash is the lack of one
    return Header((cells + [""] * width)[:width], list(data), names.line, units[:width])
