"""Long tables, in which a column says whose readings each row holds."""

import shlex
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from kofd.arrays import Array
from kofd.errors import KofdError
from kofd.recording import limits, order, vocabulary
from kofd.recording.account import Account
from kofd.recording.gathering import Gathered, Tag
from kofd.recording.grid import Grid
from kofd.recording.names import folded, listed
from kofd.recording.options import Options, is_none
from kofd.recording.spool import Spool
from kofd.recording.vocabulary import words
from kofd.settings import MAX_SENSORS

# A table that passes for wide is searched for a key column with no telling name.
JUDGED = 2**21  # opening cells
FEWEST_ROUNDS = 3
MOST_COLUMNS = 30  # of numbers; a long table has few


@dataclass(frozen=True)
class Series:
    """The rows of a long table, told apart by its key columns."""

    keys: list[str]
    names: list[str]
    of_row: Array  # an index into `names`
    units: list[str]

    def sensors(self, values: list[str]) -> list[str]:
        if len(values) == 1:
            return self.names
        return [f"{name}.{value}" for name in self.names for value in values]


def find_series(
    tags: list[Tag], times: Spool | None, values: list[str], options: Options, account: Account
) -> Series | None:
    if is_none(options.sensor_column):
        return None
    if options.sensor_column:
        keys = [tag for tag in tags if tag.is_key]
        for key in keys:
            limits.check(len(key.texts), MAX_SENSORS, f"names in {key.name!r}")
    else:
        keys = _find_keys([tag for tag in tags if not tag.overflowed], times, values)
    if not keys:
        return None
    _, firsts, of_row = np.unique(_combined(keys), return_index=True, return_inverse=True)
    rank = np.argsort(np.argsort(firsts))
    firsts.sort()
    texts = zip(*(_texts(key, firsts) for key in keys), strict=True)
    names = [".".join(filter(None, parts)) for parts in texts]
    unit = next((t for t in tags if vocabulary.UNIT_COLUMN.fullmatch(words(t.name))), None)
    units = _texts(unit, firsts) if unit and not unit.overflowed and len(values) == 1 else []
    return _respelled(
        Series([key.name for key in keys], names, rank[of_row], units), times, account
    )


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
    count, steps = codes.max() + 1, _numbered(moments)
    pairs, times = len(np.unique(steps * count + codes)), steps.max() + 1
    return bool(pairs >= 0.95 * len(codes) and pairs > 0.6 * count * times)


def _respelled(series: Series, times: Spool | None, account: Account) -> Series:
    """North and NORTH are one sensor, unless they have readings at the same time."""
    if times is None:
        return series
    spellings: dict[str, list[int]] = {}
    for index, name in enumerate(series.names):
        spellings.setdefault(folded(name).removesuffix("."), []).append(index)
    into = np.arange(len(series.names))
    for same in (indices for indices in spellings.values() if len(indices) > 1):
        rows = np.flatnonzero(np.isin(series.of_row, same))
        moments = times.take(rows)[:, 0]
        if len(np.unique(moments)) == len(moments):
            into[same] = usual = np.bincount(series.of_row[rows]).argmax()
            others = [series.names[index] for index in same if index != usual]
            account.understood[f"{series.names[usual]!r} is also"] = listed(others)
    firsts = list(dict.fromkeys(into.tolist()))
    place = np.zeros_like(into)
    place[firsts] = np.arange(len(firsts))
    return Series(
        series.keys,
        [series.names[index] for index in firsts],
        place[into][series.of_row],
        [series.units[index] for index in firsts if series.units],
    )


def _find_keys(tags: list[Tag], times: Spool | None, values: list[str]) -> list[Tag]:
    """The columns that tell apart rows of the same time, or else whose names say that they do."""
    varied = [tag for tag in tags if 1 < len(tag.texts) < tag.codes.rows]
    varied = [tag for tag in varied if not vocabulary.UNIT_COLUMN.fullmatch(words(tag.name))]
    varied.sort(key=lambda tag: (not _is_named(tag), -len(tag.texts)))
    one_value = len(values) == 1
    if not varied:
        single = [tag for tag in tags if _is_named(tag) and len(tag.texts) == 1]
        return single[-1:] if one_value and vocabulary.VALUE.fullmatch(words(values[0])) else []
    rows = varied[0].codes.rows
    limits.check(rows, limits.MAX_REARRANGED, "rows to reshape")
    if times is not None:
        moments = _numbered(times.take()[:, 0])
        if moments.max() < 0.8 * rows:
            keys, distinct = _separating(varied, moments, 0.1 * rows)
            if keys and (distinct >= 0.9 * rows or any(map(_is_named, keys))):
                return [tag for tag in tags if tag in keys]
    # Sensors that report at moments of their own take turns, or follow one another in the file.
    named = [tag for tag in varied if _is_named(tag) and 2 * len(tag.texts) <= rows]
    likely = named or (varied[:1] if one_value and 2 * len(varied[0].texts) <= rows else [])
    keys, _ = _separating(likely, np.zeros(rows, np.int64), 0)
    if not keys:
        return []
    takes_turns = np.count_nonzero(np.diff(_combined(keys))) > rows / 4
    restarts = times is not None and bool(
        (np.diff(moments) < 0).any() and (np.diff(moments) > 0).any()
    )
    is_long = takes_turns or (named and (restarts or one_value))
    return [tag for tag in tags if tag in keys] if is_long else []


def _separating(tags: list[Tag], known: Array, gain: float) -> tuple[list[Tag], int]:
    """Those of `tags` that each tell apart more than `gain` further rows, and how many differ."""
    keys = []
    for tag in tags:
        finer = _refined(known, tag)
        if finer.max() > known.max() + (0 if _is_named(tag) else gain):
            known = finer
            keys.append(tag)
    return keys, int(known.max()) + 1


def _is_named(tag: Tag) -> bool:
    spoken = words(tag.name)
    return bool(vocabulary.IDENTIFIER.fullmatch(spoken) or vocabulary.SENSOR_NAME.fullmatch(spoken))


def _refined(groups: Array, tag: Tag) -> Array:
    return _numbered(groups * len(tag.texts) + tag.codes.take()[:, 0])


def _numbered(values: Array) -> Array:
    """Each value's place among the distinct ones."""
    return np.unique(values, return_inverse=True)[1]


def _combined(keys: list[Tag]) -> Array:
    groups: Array = keys[0].codes.take()[:, 0].astype(np.int64)
    for key in keys[1:]:
        groups = _refined(groups, key)
    return groups


def _texts(tag: Tag, rows: Array) -> list[str]:
    texts = list(tag.texts)
    return [texts[code] for code in tag.codes.take(rows)[:, 0]]
