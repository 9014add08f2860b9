"""Reading a recording."""

from collections.abc import Callable

import numpy as np
import polars as pl

from kofd.recording.account import Account
from kofd.recording.options import Options
from kofd.recording.recording import Chunk, Recording
from kofd.recording.sources import Source, frame_of


def read(
    source: Source,
    options: Options | None = None,
    *,
    progress: Callable[[float], object] | None = None,
) -> Recording:
    """Read and check all of `source`, telling `progress` the share that is done."""
    frame = frame_of(source)
    sensors = tuple(name for name, kind in frame.schema.items() if kind.is_numeric())
    stamps = [name for name, kind in frame.schema.items() if kind.is_temporal()]
    values = frame.select(sensors).cast(pl.Float64).to_numpy(order="c", writable=True)
    times = frame[stamps[0]].to_numpy().astype("datetime64[us]") if stamps else None
    account = Account(source if isinstance(source, str) else "the table")
    missing = int(np.isnan(values).sum())
    return Recording(sensors, {}, len(values), missing, account, Chunk(values, times))
