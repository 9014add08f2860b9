"""What parts the cells of a text file."""

import csv
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from kofd.errors import KofdError
from kofd.recording.limits import MAX_LINE

SPACE = " "  # any run of spaces and tabs
SEPARATORS = {"comma": ",", "semicolon": ";", "tab": "\t", "bar": "|", "space": SPACE}


class Row(NamedTuple):
    line: int
    cells: list[str]


def separator_of(lines: Sequence[str], given: str | None) -> str:
    """`lines` open the file. The last of them are used, since a title may have any commas."""
    if given is not None:
        separator = SEPARATORS.get(given.casefold(), given.replace("\\t", "\t"))
        if len(separator) != 1 or not separator.isascii() or separator in '"\r\n':
            raise KofdError(f"--separator must be one character, 'tab' or 'space', not {given!r}")
        return separator
    if declared := re.fullmatch(r'"?sep=([,;\t|])"?\s*', lines[0]):
        return declared[1]
    filled = [line[:2000] for line in lines if line.strip() and not line.startswith("#")]
    body = filled[len(filled) // 2 :][-30:]
    bare = [re.sub(r'"[^"]*"', "q", line).strip(" \n") for line in body]
    found = [mark for mark in ",;\t|" if 2 * sum(mark in line for line in bare) >= len(bare) > 0]
    if found == [","] and all(map(_spaced_decimal_commas, bare)):
        return SPACE
    if len(found) > 1:
        import clevercsv  # slow to import, and most files leave no choice

        dialect = clevercsv.Detector().detect("".join(body), delimiters=found)
        return str(dialect.delimiter) if dialect and dialect.delimiter else found[-1]
    if found:
        return found[0]
    return SPACE if 2 * sum(SPACE in line for line in bare) > len(bare) else ","


def _spaced_decimal_commas(line: str) -> bool:
    words = line.split()
    plain = sum(re.fullmatch(r"[-+]?\d+(,\d+)?", word) is not None for word in words)
    pieces = [word for word in words if "," in word]
    return plain > 1 and all(re.fullmatch(r"[-+]?\d+,\d+", piece) for piece in pieces)


def name_of(separator: str) -> str:
    return next((name for name, mark in SEPARATORS.items() if mark == separator), separator)


def split_rows(lines: Sequence[str], separator: str, first_line: int) -> Iterator[Row]:
    """The rows that are not empty, with their cells stripped."""
    csv.field_size_limit(max(csv.field_size_limit(), 4 * MAX_LINE))
    if separator == SPACE:
        lines = [line.replace("\t", SPACE).strip() + "\n" for line in lines]
    # A quote in a comment opens nothing.
    lines = [
        line.replace('"', "") if line[0] == "#" and line.count('"') % 2 else line for line in lines
    ]
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    done = 0
    for cells in reader:
        if reader.line_num > done + 1 and _swallows_rows(cells, lines[done], separator):
            raise KofdError(f"a quote on line {first_line + done} is not closed; remove it")
        stripped = [cell.strip() for cell in cells]
        if any(stripped):
            yield Row(first_line + done, stripped)
        done = reader.line_num


def _swallows_rows(cells: list[str], line: str, separator: str) -> bool:
    """Whether a cell that runs over several lines holds what looks like whole rows."""
    marks = max(line.count(separator), len(cells) - 1)
    inner = (part for cell in cells for part in cell.split("\n")[1:])
    return any(part.count(separator) >= marks and re.search(r"\d", part) for part in inner)


def split_lines(text: str) -> list[str]:
    """Unlike `str.splitlines`, this breaks at line feeds alone."""
    return [line + "\n" for line in text.removesuffix("\n").split("\n")]
