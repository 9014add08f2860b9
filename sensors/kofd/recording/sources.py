"""Opening a source, and telling its format by its content."""

import io
import os
import re
import sys
import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from itertools import chain
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any, TypeAlias, cast

import chardet
import polars as pl
from xopen import xopen

from kofd.errors import KofdError
from kofd.recording import frames, limits
from kofd.recording.account import Account
from kofd.recording.delimited import delimited_grid
from kofd.recording.grid import Grid
from kofd.recording.options import Options

Source: TypeAlias = str | os.PathLike[str] | Any  # or a pandas or polars frame, or a numpy array
Progress: TypeAlias = Callable[[float], object]

BLOCK = 2**22  # characters
# Left to choose among all encodings, detectors take one ° in a file of digits for Thai.
ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")


@contextmanager
def opened(
    source: Source, options: Options, progress: Progress | None = None
) -> Iterator[tuple[Grid, Account]]:
    is_file = isinstance(source, str | os.PathLike)
    name = os.fspath(source) if is_file else f"the {type(source).__name__}"
    account = Account("standard input" if name == "-" else name)
    with account.naming_source(), ExitStack() as stack:
        try:
            if is_file:
                file, report = _seekable(name, stack), progress or (lambda _: None)
                yield _file_grid(file, options, account, report, stack), account
            else:
                yield frames.memory_grid(source, account), account
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
            raise KofdError(f"it cannot be read: {str(error).splitlines()[0]}") from error


def _seekable(name: str, stack: ExitStack) -> IO[bytes]:
    file: IO[bytes] = sys.stdin.buffer if name == "-" else stack.enter_context(_nameless(name))
    if name != "-" and Path(name).is_file():
        return file
    copy = stack.enter_context(TemporaryFile())  # noqa: SIM115
    while data := file.read(BLOCK):
        copy.write(data)
        limits.check(copy.tell(), limits.MAX_BYTES, "bytes")
    return copy


def _nameless(path: str) -> IO[bytes]:
    """xopen would go by the name, and browsers unpack a .gz without renaming it."""
    try:
        file = io.FileIO(path)
    except OSError as error:
        raise KofdError(error.strerror) from None
    file.name = ""
    return io.BufferedReader(file)


def _file_grid(
    file: IO[bytes], options: Options, account: Account, progress: Progress, stack: ExitStack
) -> Grid:
    size = file.seek(0, os.SEEK_END)
    limits.check(size, limits.MAX_BYTES, "bytes")
    file.seek(0)
    magic = file.read(4)
    file.seek(0)
    if magic == b"PAR1":
        account.understood["format"] = "Parquet"
        return frames.parquet_grid(file, account, progress)
    member = _only_member(file) if magic == b"PK\3\4" else None
    if magic in (b"PK\3\4", b"\xd0\xcf\x11\xe0") and member is None:
        from kofd.recording.workbook import sheet_blocks

        account.understood["format"] = "workbook"
        file.seek(0)
        blocks = sheet_blocks(file, options.sheet, account)
        grid = delimited_grid(blocks, replace(options, separator=","), account)
        del account.understood["separator"]
        return grid

    account.understood["format"] = "text"
    text = stack.enter_context(_decoded(member or file, options.encoding, account))
    blocks = _blocks(text, lambda: progress(file.tell() / max(size, 1)))
    first = next(blocks, "")
    if re.match(r'(\s*(#|//|```).*\n){0,20}\s*((\[\s*)?\{\s*"|\[[\s\[]*-?[\d.]+,)', first):
        account.understood["format"] = "JSON"
        return frames.json_grid(chain([first], blocks), account)
    if len(re.findall(r"[\x01-\x08\x0e-\x19]", first[:4096])) > 10:
        raise KofdError("it is not text, Parquet or a workbook; if it is text, give --encoding")
    return replace(delimited_grid(chain([first], blocks), options, account), size=size)


def _only_member(file: IO[bytes]) -> IO[bytes] | None:
    """The one file in a zip archive, or None if the archive is a workbook."""
    with _unpacking():
        archive = zipfile.ZipFile(file)
    members = [m for m in archive.infolist() if not m.is_dir() and "__MACOSX" not in m.filename]
    if {"[Content_Types].xml", "content.xml"} & set(archive.namelist()):
        limits.check(sum(m.file_size for m in members), limits.MAX_HELD, "bytes once unzipped")
        return None
    if len(members) != 1 or members[0].flag_bits & 1:
        raise KofdError("a zip archive must hold one file, with no password; unpack it first")
    limits.check(members[0].file_size, limits.MAX_BYTES, "bytes")
    with _unpacking():
        return archive.open(members[0])


def _decoded(file: IO[bytes], encoding: str | None, account: Account) -> IO[str]:
    """A byte that does not decode is spelled out, so that names which differ there stay apart."""
    with _unpacking():
        stream = io.BufferedReader(cast(io.RawIOBase, xopen(file, "rb", threads=0)), 2**16)
        found = chardet.detect(stream.peek(), include_encodings=ENCODINGS)["encoding"]
    encoding = encoding or (found if found and found != "ascii" else "utf-8")
    account.understood["encoding"] = encoding.lower()
    try:
        return io.TextIOWrapper(stream, encoding, errors="backslashreplace")
    except LookupError:
        raise KofdError(f"--encoding {encoding} is not a known encoding") from None


def _blocks(text: IO[str], report: Callable[[], object]) -> Iterator[str]:
    """Whole lines, less the NULs of a power cut and the marks that joined files leave."""
    size = 0
    while True:
        with _unpacking():
            lines = [text.read(BLOCK), text.readline(limits.MAX_LINE + 1)]
            quotes = sum(line.count('"') for line in lines if '"' in line)
            while quotes % 2 and lines[-1] and len(lines) < 50:  # a cell may span lines
                lines.append(text.readline(limits.MAX_LINE + 1))
                quotes += lines[-1].count('"')
        begun = len(lines[0]) - lines[0].rfind("\n") - 1
        longest = max(begun + len(lines[1]), *map(len, lines[1:]))
        limits.check(longest, limits.MAX_LINE, "characters in one line")
        block = "".join(lines)
        if not block:
            return
        size += len(block)
        limits.check(size, limits.MAX_BYTES, "bytes")
        report()
        for stray in "\0\ufeff\x1a":
            block = block.replace(stray, "") if stray in block else block  # `in` is far faster
        yield block


@contextmanager
def _unpacking() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # each decompressor has error types of its own
        raise KofdError(f"it is damaged or cut short: {error}") from error
