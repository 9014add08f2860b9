"""Text with a separator, read in blocks.

polars parses a block if each of its lines is a whole row. A block with anything else in it, such
as a comment, a second header or a cut line, is gone through row by row and written out tidily
first. That step is needed because polars pads short rows without a word.
"""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from itertools import chain

import polars as pl

from kofd.errors import KofdError
from kofd.recording import dialect, limits
from kofd.recording.account import Account, LeftOut, Lines, too_many
from kofd.recording.cells import Kind, kind_of
from kofd.recording.dialect import SPACE, Row, split_lines, split_rows
from kofd.recording.grid import LINE, Grid, sample_rows, unique_names
from kofd.recording.header import find_header, is_comment
from kofd.recording.options import Options
from kofd.spreadsheet import unescape

OPENING = 2**20  # characters in which to look for the header, unless the lines are very long
SUMMARY = re.compile(r"(grand )?(totals?|sum|summe|average|mean):?", re.IGNORECASE)
CUT = "cut short"
MISFIT = "not as many cells as the other rows"


def delimited_grid(blocks: Iterator[str], options: Options, account: Account) -> Grid:
    """`blocks` end at line ends, except perhaps the last."""
    blocks = _whole_rows(blocks, account)
    first = next(blocks, "")
    end = first.find("\n", max(OPENING, 30 * first.find("\n"))) + 1
    lines = split_lines(first[: end or None])[: limits.MAX_TITLE + 100]
    separator = dialect.separator_of(lines, options.separator)
    limits.check(len(lines[-1].split(separator.strip() or None)), limits.MAX_COLUMNS, "columns")
    rows = [row for row in split_rows(lines, separator, 1) if not row.cells[0].startswith("sep=")]
    header = find_header(rows, options.header)
    if not header.data:
        raise KofdError("it has no rows of data below its names")
    limits.check(len(header.names), limits.MAX_COLUMNS, "columns")

    account.understood["separator"] = dialect.name_of(separator)
    account.understood["header"] = f"line {header.line}" if header.line else "none"
    start = header.data[0].line
    titles = [row.line for row in rows if row.line < (header.line or start)]
    if titles:
        account.understood["title"] = str(Lines(*titles))

    names, unnamed = unique_names([unescape(name) for name in header.names])
    above = [row.cells for row in rows if row.line < start]
    body = Body(names, unnamed, separator, above, header.data, account)
    rest = chain(first.split("\n", start - 1)[-1:], blocks)
    units = {name: unit for name, unit in zip(names, header.units, strict=False) if unit}
    return Grid(body.sample, lambda numeric: body.batches(rest, start, numeric), unnamed, units)


def _whole_rows(blocks: Iterator[str], account: Account) -> Iterator[str]:
    """Hold each block back until it is known whether it is the last."""
    block = next(blocks, "")
    for following in blocks:
        yield block
        block = following
    whole, _, last = block.rpartition("\n")
    if last.strip() and _is_cut(last, whole[-20_000:].split("\n")[1:][-20:]):
        account.left_out.append(LeftOut("rows", "the last line", CUT))
        block = whole + "\n"
    yield block if block.endswith("\n") else block + "\n"


def _is_cut(last: str, before: list[str]) -> bool:
    """Whether a last line with no line end stops inside its last cell.

    Many programs write no final line end, so this needs proof: the cell is the start of a
    pattern that all the lines before it complete.
    """
    if last.count('"') % 2 and not any(line.count('"') % 2 for line in before):
        return True
    endings = [re.search(r"\d\.(\d+)$|;-?\d+,(\d+)$|\d$|$", line) for line in before]
    if not before or not all(ending and ending[0] for ending in endings):
        return False
    decimals = {len(ending[1] or ending[2] or "") for ending in endings if ending}
    if re.search(r"([-.]|\d[eE]\+?)$", last) or (len(before) > 1 and last[-1] in ",;"):
        return True
    written = re.search(r"(?:[.,](\d+)|\d)$", last)
    if not written or len(before) < 3 or len(decimals) > 1:
        return False
    mark = "." if endings[0] and endings[0][1] else ","
    return len(written[1] if written[0][0] == mark else "") < decimals.pop()


class Body:
    """The rows below the header."""

    def __init__(
        self,
        names: list[str],
        unnamed: Collection[str],
        separator: str,
        above: list[list[str]],
        opening: list[Row],
        account: Account,
    ) -> None:
        self._names, self._separator, self._account = names, separator, account
        self._above = {tuple(cells) for cells in above}
        self._faults: defaultdict[str, Lines] = defaultdict(Lines)
        self._rows = 0
        width = len(names)
        rows = [row for row in opening if not self._is_heading(row)]
        whole = [row.cells for row in rows if len(row.cells) >= width] or [r.cells for r in rows]
        whole = [cells + [""] * width for cells in whole[: sample_rows(width)]]
        self.sample = {name: [cells[index] for cells in whole] for index, name in enumerate(names)}
        self._least = self._fewest_cells(rows, unnamed)

    def _fewest_cells(self, rows: list[Row], unnamed: Collection[str]) -> int:
        """A row may stop before columns of remarks, or anywhere if that is the writer's habit."""
        least = len(self._names)
        for name in reversed(self._names[2:]):
            kinds = set(map(kind_of, self.sample[name]))
            if Kind.NUMBER in kinds or not (name in unnamed or Kind.TEXT in kinds):
                break
            least -= 1
        short = sum(1 < len(row.cells) < least for row in rows)
        if self._separator != SPACE and too_many(short, len(rows)) and short > 3:
            self._account.understood["short rows"] = "their last cells are missing"
            return 2
        return least

    def batches(
        self, blocks: Iterator[str], line: int, numeric: Collection[str]
    ) -> Iterator[pl.DataFrame]:
        as_text = pl.Schema(dict.fromkeys(self._names, pl.String))
        typed = pl.Schema({n: pl.Float64 if n in numeric else pl.String for n in self._names})
        ends = chain(blocks, [""])
        block = next(ends)
        for following in ends:
            if not following:
                block = self._without_summary(block, line)
            frame = self._parse_whole_rows(block, typed, as_text)
            if frame is None:
                lines = split_lines(block)
                frame, count = self._parse_row_by_row(lines, line, typed, as_text), len(lines)
            else:
                count = frame.height
                frame = _without_empty_rows(frame.with_row_index(LINE, line))
            self._rows += frame.height
            self._check_misfits()
            yield frame
            line, block = line + count, following
        for why, faulty in self._faults.items():
            self._account.leave_lines(faulty, why)

    def _parse_whole_rows(self, block: str, *schemas: pl.Schema) -> pl.DataFrame | None:
        separator = self._separator
        if "#" in block and re.search(r"^\s*#", block, re.MULTILINE):
            return None
        if separator == SPACE:
            if '"' in block:
                return None
            lines = pl.Series([block.removesuffix("\n")]).str.split("\n").explode()
            single = lines.str.strip_chars().str.replace_all(r"[ \t]{2,}|\t", SPACE)
            block = single.str.join("\n").item() + "\n"
        elif '"' in block and separator + ' "' in block:
            return None
        frame = _parse(block, separator, *schemas)
        if frame is None or ('"' in block and frame.height != block.count("\n")):
            return None
        if frame[:, -1].has_nulls():
            quoted = frame.select(
                pl.col(pl.String).str.count_matches(separator, literal=True).sum()
            )
            marks = block.count(separator) - (sum(quoted.row(0)) if quoted.width else 0)
            if marks != frame.height * (frame.width - 1):
                return None
        headings = {cells[0] for cells in self._above}
        first = frame[:, 0]
        if first.dtype == pl.String and first.is_in(list(headings)).any():
            return None
        return frame

    def _parse_row_by_row(self, lines: list[str], line: int, *schemas: pl.Schema) -> pl.DataFrame:
        width, tidy, kept = len(self._names), io.StringIO(), []
        writer = csv.writer(tidy, lineterminator="\n")
        for row in split_rows(lines, self._separator, line):
            if self._is_heading(row):
                self._faults["a comment or a repeated header"].add(row.line)
            elif len(row.cells) < self._least or any(row.cells[width:]):
                is_last = row.line == line + len(lines) - 1 and len(row.cells) < width
                self._faults[CUT if is_last else MISFIT].add(row.line)
            else:
                writer.writerow(row.cells[:width] + [""] * (width - len(row.cells)))
                kept.append(row.line)
        frame = _parse(tidy.getvalue(), ",", *schemas) if kept else schemas[0].to_frame()
        assert frame is not None, "what the csv module wrote can be read as text"
        return frame.with_columns(pl.Series(LINE, kept, pl.UInt32))

    def _is_heading(self, row: Row) -> bool:
        return is_comment(row) or tuple(row.cells) in self._above

    def _without_summary(self, block: str, line: int) -> str:
        """Blank a spreadsheet's totals at the foot of the table."""
        lines = block.rstrip("\n").rsplit("\n", 3)
        for index in range(len(lines) > 3, len(lines)):
            label = lines[index].split(self._separator, 1)[0].strip('" ')
            if SUMMARY.fullmatch(label) and block.count(f"\n{label}{self._separator}") <= 1:
                number = line + sum(text.count("\n") + 1 for text in lines[:index])
                self._faults["a summary of the rows above"].add(number)
                lines[index] = self._separator * (len(self._names) - 1)
        return "\n".join(lines) + "\n"

    def _check_misfits(self) -> None:
        misfits = self._faults[MISFIT]
        if too_many(misfits.count, self._rows + misfits.count):
            raise KofdError(
                f"the table has {len(self._names)} columns, but {misfits} have another number of "
                "cells; mend them, or give --separator or --header if those were misread"
            )


def _parse(text: str, separator: str, *schemas: pl.Schema) -> pl.DataFrame | None:
    """By the first schema that fits."""
    data = text.encode()
    for schema in schemas:
        try:
            return pl.read_csv(data, has_header=False, separator=separator, schema=schema)
        except pl.exceptions.PolarsError:
            continue
    return None


def _without_empty_rows(frame: pl.DataFrame) -> pl.DataFrame:
    if not all(frame.null_count().drop(LINE).row(0)):
        return frame
    return frame.filter(pl.any_horizontal(pl.exclude(LINE).is_not_null()))
