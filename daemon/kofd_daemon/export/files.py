"""A table as CSV or Parquet. A file appears whole, or not at all."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

import polars as pl
from xopen import xopen

from kofd import spreadsheet
from kofd.errors import KofdError

ENDINGS = (".csv", ".csv.gz", ".parquet")


def check_name(path: Path) -> None:
    if not path.name.lower().endswith(ENDINGS):
        raise KofdError(f"the name {path} must end in {', '.join(ENDINGS)}")
    if not path.parent.is_dir():
        raise KofdError(f"there is no folder {path.parent}")


def write(table: pl.LazyFrame, target: str | Path | IO[bytes]) -> None:
    """The name's ending gives the format. An open file gets CSV."""
    if not isinstance(target, str | Path):
        _write_csv(table, target)
        return
    check_name(path := Path(target))
    with TemporaryDirectory(dir=path.parent, prefix=".kofd-") as folder:
        draft = Path(folder) / path.name.lower()
        if draft.suffix == ".parquet":
            with draft.open("wb") as file:
                table.sink_parquet(file)
        else:
            with xopen(draft, "wb") as file:
                _write_csv(table, file)
        draft.replace(path)


def _write_csv(table: pl.LazyFrame, file: IO[bytes]) -> None:
    names = [spreadsheet.escape(name) for name in table.collect_schema()]
    file.write(pl.DataFrame(schema=names).write_csv().encode())
    for frame in table.collect_batches():
        frame.write_csv(file, include_header=False, datetime_format="%Y-%m-%dT%H:%M:%S%.6fZ")
