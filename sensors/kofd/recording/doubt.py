"""Tables that pass for wide, but may be long ones whose key column has no telling name."""

import shlex
from collections.abc import Iterator

import numpy as np

from kofd.arrays import Array
from kofd.errors import KofdError
from kofd.recording import order
from kofd.recording.gathering import Gathered
from kofd.recording.grid import Grid

JUDGED = 2**21  # opening cells
FEWEST_ROUNDS = 3
MOST_COLUMNS = 30  # of numbers; a long table has few


def check_wide(gathered: Gathered, grid: Grid, columns: list[int]) -> None:
    """Refuse a table in which text, or one of these columns of numbers, behaves like a key."""
    times, rows = gathered.times, slice(JUDGED // gathered.readings.width)
    moments = None if times is None or order.is_increasing(times) else times.take(rows)[:, 0]
    # Under a header, a column that goes round is more likely an hour or a weekday.
    is_bare = bool(grid.separator) and not grid.has_header
    if moments is None and not is_bare:
        return
    for name, cells in _candidates(gathered, columns, rows):
        distinct, codes = np.unique(cells, return_inverse=True)
        if not 2 <= len(distinct) <= len(codes) // FEWEST_ROUNDS:
            continue
        if (is_bare and _goes_round(codes)) or (moments is not None and _parts(codes, moments)):
            raise KofdError(
                f"column {name!r} may say whose readings each row holds; give "
                f"--sensor-column {shlex.quote(name)} if so, or --sensor-column none if each row "
                "is a step"
            )


def _candidates(gathered: Gathered, columns: list[int], rows: slice) -> Iterator[tuple[str, Array]]:
    for tag in gathered.tags:
        if not tag.overflowed:
            yield tag.name, tag.codes.take(rows)[:, 0]
    if not 1 < len(columns) <= MOST_COLUMNS:
        return
    values = gathered.readings.take(rows)
    for index in columns:
        cells = values[:, index]
        if (cells == cells.round()).all() and cells.max() > 1:  # 0 and 1 alone are a switch
            yield gathered.columns[index].name, cells


def _goes_round(codes: Array) -> bool:
    """Whether each value is nearly always followed by the same other one."""
    count = codes.max() + 1
    moves = (codes[:-1] * count + codes[1:])[codes[:-1] != codes[1:]]
    usual = np.sort(np.unique(moves, return_counts=True)[1])[-count:]
    return bool(usual.sum() >= 0.9 * (len(codes) - 1))


def _parts(codes: Array, moments: Array) -> bool:
    """Whether most times have most of the values, and hardly ever one of them twice."""
    count, steps = codes.max() + 1, np.unique(moments, return_inverse=True)[1]
    pairs, times = len(np.unique(steps * count + codes)), steps.max() + 1
    return bool(pairs >= 0.95 * len(codes) and pairs > 0.6 * count * times)
