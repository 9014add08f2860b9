"""Rows kept aside between one pass over a recording and the next."""

import weakref
from collections.abc import Iterator
from tempfile import TemporaryFile
from typing import IO

import numpy as np
from numpy.typing import DTypeLike

from kofd.arrays import Array, Floats, bytes_of
from kofd.errors import KofdError
from kofd.recording import limits
from kofd.recording.grid import Scanned, batch_rows

IN_MEMORY = 2**23  # bytes; more go to a temporary file, so that memory does not grow with length


class Spool:
    def __init__(self, width: int, dtype: DTypeLike) -> None:
        self.width, self.rows = width, 0
        self._dtype = np.dtype(dtype)
        self._held = bytearray()
        self._file: IO[bytes] | None = None

    def append(self, rows: Array) -> None:
        self.rows += len(rows)
        limits.check(self.rows * self.width, limits.MAX_CELLS, "cells")
        data = bytes_of(np.ascontiguousarray(rows, self._dtype))
        if self._file is None and len(self._held) + len(data) <= IN_MEMORY:
            self._held += data
            return
        try:
            if self._file is None:
                self._file = TemporaryFile()  # noqa: SIM115 - it lives as long as the spool
                weakref.finalize(self, self._file.close)
                self._file.write(self._held)
                self._held = bytearray()
            self._file.write(data)
            self._file.flush()
        except OSError as error:
            raise KofdError(
                f"a long recording needs a temporary file ({error}); set TMPDIR to a folder with "
                "room for 8 bytes a cell"
            ) from error

    def take(self, rows: slice | Array = slice(None)) -> Array:
        """A copy."""
        return self.view()[rows].copy() if isinstance(rows, slice) else self.view()[rows]

    def view(self) -> Array:
        """Read-only. The file is mapped afresh each time, so that its pages are let go."""
        shape = (self.rows, self.width)
        if self._file is None:
            return np.frombuffer(memoryview(self._held).toreadonly(), self._dtype).reshape(shape)
        return np.asarray(np.memmap(self._file, self._dtype, "r", shape=shape))

    def __iter__(self) -> Iterator[Array]:
        return map(self.take, spans(self.rows, self.width))


class Readings(Spool):
    """Rows x sensors, with each sensor's count and range."""

    def __init__(self, width: int) -> None:
        super().__init__(width, np.float64)
        self.counts = np.zeros(width, np.int64)
        self.low, self.high = np.full(width, np.inf), np.full(width, -np.inf)

    def append(self, rows: Floats) -> None:
        super().append(rows)
        self.tally(rows)

    def append_scanned(self, scanned: Scanned) -> None:
        super().append(scanned.values)
        self._add(scanned.counts, scanned.low, scanned.high)

    def tally(self, rows: Floats) -> None:
        rows = np.asfortranarray(rows)  # numpy reduces slowly across short rows
        self._add(
            len(rows) - np.isnan(rows).sum(axis=0),
            np.fmin.reduce(rows, axis=0, initial=np.inf),
            np.fmax.reduce(rows, axis=0, initial=-np.inf),
        )

    def _add(self, counts: Array, low: Floats, high: Floats) -> None:
        self.counts += counts
        self.low, self.high = np.fmin(self.low, low), np.fmax(self.high, high)

    def select(self, columns: list[int]) -> "Readings":
        if columns == list(range(self.width)):
            return self
        selected = Readings(len(columns))
        for rows in self:
            selected.append(rows[:, columns])
        return selected


def spans(rows: int, width: int) -> Iterator[slice]:
    size = batch_rows(width)
    return (slice(start, min(start + size, rows)) for start in range(0, rows, size))
