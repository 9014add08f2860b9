"""A model from a design matrix: one row for each site, one column for each parameter."""

from collections.abc import Sequence

import numpy as np

from kofd import design
from kofd.arrays import Floats
from kofd.design import checks
from kofd.design.glm import Family
from kofd.errors import KofdError
from kofd.planning.model import Model, stated_noise
from kofd.planning.sites import Sites, heading, names_of
from kofd.recording import Table
from kofd.recording.names import listed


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
    first = table.names[0]
    # pandas and R write the rows' numbers first, in a column with no heading.
    index = table.has_header and first in ("c1", "Unnamed: 0") and "c2" not in table.names
    label = heading(table, "name") or (first if index or first not in table.numeric else None)
    columns = [column for column in table.names[index:] if column != label]
    if not columns:
        raise KofdError(f"{source} has no columns of numbers")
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
        options["targets"] = _numbers(predict_at, columns) / np.sqrt(predict_at.rows)
        measure = f"the mean variance of the predictions at {predict_at.account.source}"
    notes = [
        f"Column {column!r} of {source} is taken as a parameter. For {role}, use the sites file."
        for role in ("cost", "noise", "built", "ruled_out")
        if (column := heading(table, role))
    ]
    if sites.names == names and label is None:
        notes.append(f"{source} names no sites, so its rows are numbered from 1.")
    return Model(sites, rows, options, assumes, measure, notes=notes)


def _numbers(table: Table, columns: Sequence[str]) -> Floats:
    if words := [c for c in columns if table.names[table.column(c)] not in table.numeric]:
        raise KofdError(
            f"{table.account.source}: column {words[0]!r} does not hold numbers. Leave it out with "
            "--exclude or, if it is a category, give each level a column of 0 and 1"
        )
    values = np.column_stack([table.numbers(column) for column in columns])
    for row, column in np.argwhere(~np.isfinite(values))[:1]:
        raise KofdError(
            f"{table.account.source}: row {row + 1} has no number for {columns[column]!r}, "
            "and a design matrix can have no gaps"
        )
    return values
