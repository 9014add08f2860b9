"""A model from a design matrix: one row for each site, one column for each parameter."""

from collections.abc import Sequence

import numpy as np

from kofd import design
from kofd.arrays import Floats
from kofd.design import checks
from kofd.design.glm import Family
from kofd.errors import KofdError
from kofd.planning.headings import heading, key_column, names_of
from kofd.planning.model import Model, stated_noise
from kofd.planning.sites import Sites
from kofd.planning.tables import FACTS
from kofd.recording import Table
from kofd.recording.names import listed
from kofd.recording.vocabulary import words

# Whole numbers under these, in the first column, number the rows. pandas and R write no heading.
NUMBERING = ("", "unnamed 0", "index", "idx", "row", "run", "no", "nr", "obs", "candidate", "point")


def from_matrix(
    table: Table,
    sites: Sites | None = None,
    *,
    noise: float = 1.0,
    prior_std: float | None = None,
    predict_at: Table | None = None,
    family: Family | None = None,
    beta: Sequence[float] = (),
) -> Model:
    """Every column but the sites' names is a parameter. Costs and positions come from `sites`."""
    source = table.account.source
    label, columns = _columns(table)
    names = names_of(table, label)
    if sites and label is None:
        if len(sites.names) != table.rows:
            raise KofdError(
                f"{source} has {table.rows} rows and no names, but {len(sites.names)} sites"
            )
    else:
        sites = sites.called(names, source) if sites else Sites(names)
    rows = _numbers(table, columns)
    if family and len(beta) != len(columns):
        raise KofdError(
            f"a {family} model needs --beta with a guess for each of {listed(columns, 8)}"
        )
    if family:
        rows = design.glm_rows(rows, beta, family)
    elif len(beta):
        raise KofdError("a guess of beta matters only to a logistic or Poisson model: name which")
    options: design.ModelOptions = {"noise_std": stated_noise(sites, noise), "columns": columns}
    assumes = f"a {family or 'linear'} model in {listed(columns, 8)}"
    measure = "the summed variance of the parameters"
    if prior_std is not None:
        options["prior_precision"] = checks.positive("prior_std", prior_std, 1)[0] ** -2
        assumes += f", each with a prior of ±{prior_std:g}"
    if predict_at:
        options["targets"] = _points(predict_at, table, columns) / np.sqrt(predict_at.rows)
        measure = f"the mean variance of the predictions at {predict_at.account.source}"
    notes = [
        f"Column {column!r} of {source} is taken as a parameter. For {role}, use the sites file."
        for role in FACTS
        if (column := heading(table, role))
    ]
    if sites.names == names and label is None:
        notes.append(f"{source} names no sites, so its rows are numbered from 1.")
    return Model(sites, rows, options, assumes, measure, notes=notes)


def _columns(table: Table) -> tuple[str | None, list[str]]:
    """The column that names the rows, if one does, and those of the parameters."""
    source, first = table.account.source, table.names[0]
    spoken = "" if first in table.unnamed else words(first)
    numbering = key_column(table, [first]) if table.has_header and spoken in NUMBERING else None
    texts = [name for name in table.names if name not in table.numeric]
    label = heading(table, "name") or key_column(table, texts) or numbering
    columns = [name for name in table.names if name not in (label, numbering)]
    if not columns:
        raise KofdError(f"{source} has no columns of numbers")
    if not (table.has_header or label) and len(columns) > 1 and table.rows > 4:
        start = int(table.text(first)[0] == "1")
        if table.text(first) == [str(start + row) for row in range(table.rows)]:
            raise KofdError(
                f"{source} has no header, and its first column may number the rows or be a "
                "parameter; give --exclude 1, or name the columns with --names"
            )
    return label, columns


def _points(table: Table, matrix: Table, columns: list[str]) -> Floats:
    """Columns are matched by name or, where either table has no names, by their order."""
    if table.has_header and matrix.has_header:
        return _numbers(table, columns)
    own = _columns(table)[1]
    if len(own) != len(columns):
        raise KofdError(
            f"{table.account.source} has {len(own)} columns of numbers, but the model has "
            f"{len(columns)} parameters"
        )
    return _numbers(table, own)


def _numbers(table: Table, columns: Sequence[str]) -> Floats:
    if text := [c for c in columns if table.names[table.column(c)] not in table.numeric]:
        raise KofdError(
            f"{table.account.source}: column {text[0]!r} does not hold numbers. Leave it out with "
            "--exclude or, if it is a category, give each level a column of 0 and 1"
        )
    values = np.column_stack([table.numbers(column) for column in columns])
    for row, column in np.argwhere(~np.isfinite(values))[:1]:
        raise KofdError(
            f"{table.account.source}: row {row + 1} has no number for {columns[column]!r}, "
            "and a design matrix can have no gaps"
        )
    return values
