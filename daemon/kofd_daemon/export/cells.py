"""A sparse table on disk. Cells come in any order, and leave a span of steps at a time."""

from collections.abc import Iterator
from threading import Lock
from typing import IO, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from kofd.arrays import Array, Floats

BATCH = 2**18  # cells in memory


class _Batch(NamedTuple):
    offset: int
    low: int
    high: int


class Cells:
    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._count = file, 0
        self._lock = Lock()  # polars reads the two sides of a join at once
        self._held: list[list[Array]] = []
        self._batches: list[_Batch] = []

    def add(self, steps: ArrayLike, columns: ArrayLike, values: Floats) -> None:
        """The three are broadcast together. NaN is no cell."""
        known = ~np.isnan(values)
        places = np.asarray(steps, np.int64), np.asarray(columns, np.int32)
        self._held.append([np.broadcast_to(x, values.shape)[known] for x in (*places, values)])
        self._count += values.size + 32  # for the arrays' own size
        if self._count >= BATCH:
            self._flush()

    def fill(self, table: Floats, first: int) -> None:
        """Put the cells into a table that has a row for each column, and steps from `first`."""
        end = first + table.shape[1]
        with self._lock:
            for steps, columns, values in self._overlapping(first, end):
                inside = (steps >= first) & (steps < end)
                table[columns[inside], steps[inside] - first] = values[inside]

    def _overlapping(self, first: int, end: int) -> Iterator[list[Array]]:
        self._flush()
        for batch in self._batches:
            if batch.low < end and batch.high >= first:
                self._file.seek(batch.offset)
                yield [np.load(self._file) for _ in range(3)]

    def _flush(self) -> None:
        arrays = [np.concatenate(parts) for parts in zip(*self._held, strict=True)]
        self._held, self._count = [], 0
        if arrays and len(steps := arrays[0]):
            self._batches.append(_Batch(self._file.seek(0, 2), steps.min(), steps.max()))
            for array in arrays:
                np.save(self._file, array)
