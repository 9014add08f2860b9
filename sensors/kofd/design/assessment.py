"""How good a given design is: as a whole, at each point, and while it is being built."""

from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike

from kofd.arrays import Array, Floats
from kofd.design import checks
from kofd.design.problem import blocks
from kofd.design.removal import removals
from kofd.design.statement import Model, ModelOptions, model_of, problem_of, refuse_unknown


def _given(X: ArrayLike, rows: ArrayLike, options: ModelOptions) -> tuple[Model, Array]:
    refuse_unknown(options, ModelOptions.__optional_keys__)
    model = model_of(X, options)
    chosen = checks.row_numbers("rows", rows, len(model.x))
    return model, chosen[~np.isin(chosen, model.built)]


def score(X: ArrayLike, rows: ArrayLike, **options: Unpack[ModelOptions]) -> float:
    """The objective of a given design; infinite if it cannot identify every parameter.

    >>> round(score(np.vander([-1, -0.5, 0, 0.5, 1], 3), [1, 2, 3]), 6)
    27.0
    """
    model, chosen = _given(X, rows, options)
    return model.objective(chosen)


def variances(X: ArrayLike, rows: ArrayLike, **options: Unpack[ModelOptions]) -> Floats:
    """The variance of the estimate of x_iᵀβ that a design leaves at every row of X.

    >>> variances(np.vander([-1, 0, 1, 2], 2), [0, 2]).round(6).tolist()
    [1.0, 0.5, 1.0, 2.5]
    """
    model, chosen = _given(X, rows, options)
    whitening = model.whitening(model.root(chosen))
    if whitening is None:
        return np.full(len(model.x), np.inf)
    parts = (model.x[block] @ whitening for block in blocks(len(model.x)))
    return np.concatenate([np.vecdot(part, part) for part in parts])


def build_order(
    X: ArrayLike, rows: ArrayLike, **options: Unpack[ModelOptions]
) -> tuple[Array, Floats]:
    """A design's rows, most needed first, and the objective with the first 0, 1, 2, … of them.

    The order is that of greedy removal, reversed.

    >>> order, objectives = build_order(np.vander([-1, 0, 2], 2), [0, 1, 2])
    >>> order.tolist(), objectives.round(3).tolist()
    ([0, 2, 1], [inf, inf, 0.778, 0.571])
    """
    model, chosen = _given(X, rows, options)
    objectives = np.full(len(chosen) + 1, np.inf)
    objectives[-1] = model.objective(chosen)
    if not len(chosen) or objectives[-1] == np.inf:
        return chosen, objectives
    gone: list[int] = []
    for row, objective in removals(problem_of(model.among(chosen), len(chosen), {})):
        gone.append(row)
        objectives[-1 - len(gone)] = objective
    return np.concatenate([np.delete(chosen, gone), chosen[gone[::-1]]]), objectives
