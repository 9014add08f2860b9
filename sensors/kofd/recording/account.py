"""How a file was understood, and what was left out of it and why."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Literal

from kofd.errors import KofdError
from kofd.recording.names import some_of

MOST_LINES = 5  # named in one remark
MOST_NAMED = 8  # columns in one remark; `kofd inspect` lists them all
# Why a row with readings is left out.
CUT, STRAY, MISFIT = "cut short", "not like the rows below", "not as many cells as the other rows"
# What is understood of any plain file. All else earns a remark.
PLAIN = re.compile(r"(format|separator|time): .*|header: line \d+|layout: wide|encoding: utf-8.*")


@dataclass(frozen=True)
class LeftOut:
    kind: Literal["column", "rows", "cells"]
    what: str  # a column's name, or a phrase such as "line 301" or "145 cells of -200"
    why: str
    count: int = 1


@dataclass
class Account:
    source: str  # the file's name, for messages
    understood: dict[str, str] = field(default_factory=dict)  # "separator": "semicolon", ...
    left_out: list[LeftOut] = field(default_factory=list)

    def leave_column(self, name: str, why: str) -> None:
        self.left_out.append(LeftOut("column", name, why))

    def leave_rows(self, count: int, why: str) -> None:
        if count:
            self.left_out.append(LeftOut("rows", counted(count, "row"), why, count))

    def leave_lines(self, lines: "Lines", why: str) -> None:
        if lines.count:
            self.left_out.append(LeftOut("rows", str(lines), why, lines.count))

    def leave_cells(self, count: int, which: str, why: str) -> None:
        if count:
            self.left_out.append(LeftOut("cells", f"{counted(count, 'cell')} {which}", why, count))

    def remarks(self) -> list[str]:
        """All that was assumed or left out, in a line for each reason. A plain file has none."""
        facts = (f"{key}: {value}" for key, value in self.understood.items())
        lines = [fact for fact in facts if not PLAIN.fullmatch(fact)]
        by_reason: dict[str, list[str]] = {}
        for item in self.left_out:
            what = repr(item.what) if item.kind == "column" else item.what
            by_reason.setdefault(item.why, []).append(what)
        for why, things in by_reason.items():
            lines.append(f"left out {some_of(things[:MOST_NAMED], len(things))}: {why}")
        return [f"{self.source}: {line}" for line in lines]

    @contextmanager
    def naming_source(self) -> Iterator[None]:
        """Put the file's name before the message of any error."""
        try:
            yield
        except KofdError as error:
            if not str(error).startswith(self.source):
                error.args = (f"{self.source}: {error}",)
            raise


class Lines:
    """How many lines share a fault, and the first few of them."""

    def __init__(self, *numbers: int) -> None:
        self.count = 0
        self.first: list[int] = []
        self.add(*numbers)

    def add(self, *numbers: int) -> None:
        self.count += len(numbers)
        self.first += numbers[: MOST_LINES - len(self.first)]

    def __str__(self) -> str:
        return f"line{'s' * (self.count > 1)} {some_of(self.first, self.count)}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def too_many(faulty: int, rows: int) -> bool:
    """A few bad rows are accidents. More mean that the file has been misunderstood."""
    return faulty > 3 + rows // 20 or 2 * faulty > rows
