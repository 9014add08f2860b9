"""Plain tables that are not time series: site lists, graph edges, design matrices."""

from dataclasses import dataclass

import polars as pl

from kofd.arrays import Floats
from kofd.recording.account import Account
from kofd.recording.names import find
from kofd.recording.options import Options
from kofd.recording.sources import Source, frame_of


@dataclass(frozen=True)
class Table:
    names: tuple[str, ...]  # c1, c2, ... where there is no header
    numeric: tuple[str, ...]  # the columns that hold numbers
    has_header: bool
    rows: int
    account: Account
    _cells: pl.DataFrame

    def column(self, name: str) -> int:
        return find(name, self.names, self.account.source)

    def text(self, name: str) -> list[str]:
        """A column as it was written, with "" for an empty cell."""
        return self._cells.to_series(self.column(name)).cast(pl.String).fill_null("").to_list()

    def numbers(self, name: str) -> Floats:
        """A column with NaN for a missing value. Other text in it is an error."""
        return self._cells.to_series(self.column(name)).cast(pl.Float64).to_numpy(writable=True)


def read_table(source: Source, options: Options | None = None) -> Table:
    cells = frame_of(source)
    numeric = tuple(name for name, kind in cells.schema.items() if kind.is_numeric())
    account = Account(source if isinstance(source, str) else "the table")
    return Table(tuple(cells.columns), numeric, True, cells.height, account, cells)
