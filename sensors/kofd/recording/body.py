"""The rows below the header of a text file, read in blocks.

polars parses a block if each of its lines is a whole row. A block with anything else in it, such
as a comment, a second header or a cut line, is gone through row by row and written out tidily
first. That step is needed because polars pads short rows without a word.
"""

import csv
import io
import re
from collections import defaultdict, deque
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, pairwise
from typing import NamedTuple, TypeVar

import polars as pl

from kofd.errors import KofdError
from kofd.recording.account import CUT, MISFIT, Account, Lines, too_many
from kofd.recording.cells import Kind, kind_of
from kofd.recording.dialect import SPACE, Row, split_lines, split_rows
from kofd.recording.grid import LINE, Scanned, Shortcuts, sample_rows
from kofd.recording.header import is_comment

TOTAL = re.compile(r"(?i)((grand )?totals?|sum|summe|average|avg|mean|mittelwert|moyenne)[.:]?")
# One of these with no other summary next to it is as likely a site's name.
STATISTIC = re.compile(r"(?i)(median|count|min|minimum|max|maximum|std?\.? ?(dev)?)[.:]?")
FOOT = 2**16  # characters at the end of a file in which to look for totals
THREADS = 2  # more would wait for the one thread that reads and spools

Result = TypeVar("Result")


class Block(NamedTuple):
    text: str
    is_first: bool
    is_last: bool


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
        self._first_line = opening[0].line
        rows = [row for row in opening if not self._is_heading(row)]
        self._least = self._fewest_cells(rows, unnamed)
        self.sample = self._sampled(rows, self._least)

    def _sampled(self, rows: list[Row], least: int) -> dict[str, list[str]]:
        width = len(self._names)
        whole = [row.cells for row in rows if len(row.cells) >= least] or [r.cells for r in rows]
        whole = [cells + [""] * width for cells in whole[: sample_rows(width)]]
        return {name: [cells[index] for cells in whole] for index, name in enumerate(self._names)}

    def _fewest_cells(self, rows: list[Row], unnamed: Collection[str]) -> int:
        """A row may stop before columns of remarks, or anywhere if that is the writer's habit."""
        least = len(self._names)
        sample = self._sampled(rows, least)
        for name in reversed(self._names[1:]):
            kinds = set(map(kind_of, sample[name]))
            if Kind.NUMBER in kinds or not (name in unnamed or Kind.TEXT in kinds):
                break
            least -= 1
        short = sum(1 < len(row.cells) < least for row in rows)
        if self._separator != SPACE and too_many(short, len(rows)) and short > 3:
            self._account.understood["short rows"] = "their last cells are missing"
            return 2
        return least

    def batches(
        self, blocks: Iterator[str], line: int, shortcuts: Shortcuts
    ) -> Iterator[pl.DataFrame | Scanned]:
        as_text = pl.Schema(dict.fromkeys(self._names, pl.String))
        numeric = shortcuts.numeric
        typed = pl.Schema({n: pl.Float64 if n in numeric else pl.String for n in self._names})
        schemas = (typed, as_text) if numeric else (as_text,)

        def parse(block: Block) -> pl.DataFrame | Scanned | None:
            if block.is_last and _summaries(split_lines(block.text[-FOOT:]), self._separator):
                return None
            # The first block shows the general path how the columns are written.
            scanned = shortcuts.scan(block.text) if shortcuts.scan and not block.is_first else None
            return scanned or self._parse_whole_rows(block.text, *schemas)

        for block, batch in _ahead(parse, blocks):
            if batch is None:
                lines = split_lines(block.text)
                batch = self._parse_row_by_row(lines, line, block.is_last, *schemas)
                line += len(lines)
            elif isinstance(batch, Scanned):
                line += len(batch.values)
            else:
                line, batch = line + batch.height, batch.with_row_index(LINE, line)
                batch = _without_empty_rows(batch)
            self._check_misfits(line)
            yield batch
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

    def _parse_row_by_row(
        self, lines: list[str], line: int, is_last: bool, *schemas: pl.Schema
    ) -> pl.DataFrame:
        width, tidy, kept = len(self._names), io.StringIO(), []
        writer = csv.writer(tidy, lineterminator="\n")
        summaries = {line + index for index in _summaries(lines, self._separator) if is_last}
        for row in split_rows(lines, self._separator, line):
            if self._is_heading(row):
                self._faults["a comment or a repeated header"].add(row.line)
            elif row.line in summaries:
                self._faults["a summary of the rows above"].add(row.line)
            elif len(row.cells) < self._least or any(row.cells[width:]):
                is_cut = is_last and row.line == line + len(lines) - 1 and len(row.cells) < width
                self._faults[CUT if is_cut else MISFIT].add(row.line)
            else:
                writer.writerow(row.cells[:width] + [""] * (width - len(row.cells)))
                kept.append(row.line)
        frame = _parse(tidy.getvalue(), ",", *schemas) if kept else schemas[0].to_frame()
        assert frame is not None, "what the csv module wrote can be read as text"
        return frame.with_columns(pl.Series(LINE, kept, pl.UInt32))

    def _is_heading(self, row: Row) -> bool:
        return is_comment(row) or tuple(row.cells) in self._above

    def _check_misfits(self, line: int) -> None:
        misfits = self._faults[MISFIT]
        if too_many(misfits.count, line - self._first_line):
            raise KofdError(
                f"the table has {len(self._names)} columns, but {misfits} have another number of "
                "cells; mend them, or give --separator or --header if those were misread"
            )


def _parse(text: str, separator: str, *schemas: pl.Schema) -> pl.DataFrame | None:
    """By the first schema that fits."""
    # polars would try to unpack what starts as zlib's streams do, such as x^2. It skips a BOM.
    data = text.encode("utf-8-sig" if text.startswith("x") else "utf-8")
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


def _summaries(lines: list[str], separator: str) -> list[int]:
    """Which of a file's last lines are a spreadsheet's totals, and not a series named "mean"."""
    labels = [line.split(separator, 1)[0].strip('" ') for line in lines]
    found = {
        len(lines) - back: label
        for back, label in enumerate(reversed(labels[-8:]), 1)
        if (TOTAL.fullmatch(label) or STATISTIC.fullmatch(label)) and labels.count(label) == 1
    }
    return [i for i in found if TOTAL.fullmatch(found[i]) or i - 1 in found or i + 1 in found]


def _ahead(work: Callable[[Block], Result], texts: Iterator[str]) -> Iterator[tuple[Block, Result]]:
    """Work on the next few blocks in threads while the caller deals with this one."""
    waiting: deque[tuple[Block, Future[Result]]] = deque()
    with ThreadPoolExecutor(THREADS) as pool:
        for index, (text, following) in enumerate(pairwise(chain(texts, [None]))):
            block = Block(text or "", is_first=index == 0, is_last=following is None)
            waiting.append((block, pool.submit(work, block)))
            while len(waiting) > (0 if block.is_last else THREADS):
                block_done, result = waiting.popleft()
                yield block_done, result.result()
