"""From a source to its cells."""

import io
import sys
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import polars as pl

Source: TypeAlias = str | PathLike[str] | Any  # or a pandas or polars frame, or a numpy array


def frame_of(source: Source) -> pl.DataFrame:
    if isinstance(source, str | PathLike):
        data = sys.stdin.buffer.read() if source == "-" else Path(source).read_bytes()
        return pl.read_csv(io.BytesIO(data), try_parse_dates=True, infer_schema_length=None)
    if isinstance(source, np.ndarray):
        return pl.DataFrame(source, [f"c{i + 1}" for i in range(source.shape[1])], orient="row")
    return pl.DataFrame({str(name): source[name].to_numpy() for name in source.columns})
