"""Which columns turn out to be sensors, once all their cells have been seen.

A sensor is never left out for being constant: a real one may stay so for thousands of steps.
"""

import re

from kofd.errors import KofdError
from kofd.recording import vocabulary
from kofd.recording.account import Account
from kofd.recording.cells import UNIT
from kofd.recording.gathering import Gathered
from kofd.recording.grid import Grid
from kofd.recording.names import folded, listed, pick
from kofd.recording.numbers import NumberColumn
from kofd.recording.options import Options
from kofd.recording.vocabulary import words

NO_READINGS = "it has no readings"


def value_columns(gathered: Gathered, grid: Grid, asked: set[str], account: Account) -> list[int]:
    kept, tally = [], gathered.readings
    for index, column in enumerate(gathered.columns):
        count, is_constant = int(tally.counts[index]), tally.low[index] == tally.high[index]
        if column.name in asked:
            kept.append(index)
        elif column.is_text(count):
            account.leave_column(column.name, "it holds text")
        elif not count and column.name in grid.unnamed and grid.has_header:
            continue  # what a separator at the end of each line leaves
        elif not count:
            account.leave_column(column.name, NO_READINGS)
        elif vocabulary.PLACE.fullmatch(words(column.name)) and is_constant:
            account.leave_column(column.name, "it gives the station's place")
        else:
            kept.append(index)
    if not kept:
        raise KofdError(
            f"none of its columns ({listed(grid.names, 6)}) holds readings; if it was misread, "
            "give --separator, --header or --columns"
        )
    return kept


def chosen(sensors: list[str], grid: Grid, options: Options, account: Account) -> list[int]:
    """Apply what --columns and --exclude say of a long table's sensors, and refuse other names."""

    def of_sensors(names: tuple[str, ...]) -> set[str]:
        columns = {folded(name) for name in grid.names}
        columns |= {str(number + 1) for number in range(len(grid.sample))}
        others = [name for name in names if folded(name) not in columns]
        return set(pick(others, list(dict.fromkeys(sensors + grid.names)), account.source))

    wanted, unwanted = of_sensors(options.columns) or set(sensors), of_sensors(options.exclude)
    return [index for index, name in enumerate(sensors) if name in wanted and name not in unwanted]


def unit_of(column: NumberColumn, grid: Grid) -> str:
    """From a row of units, from the cells, or from brackets after the name."""
    bracketed = re.search(r"[(\[]([^(\[]+)[)\]]$", column.name)
    named = bracketed[1] if bracketed and UNIT.fullmatch(bracketed[1]) else ""
    return grid.units.get(column.name) or column.unit or named
