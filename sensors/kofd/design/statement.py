"""From what a caller states (X, k and the options) to a `Problem`, or to why there is none."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TypedDict

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import qr

from kofd.arrays import Array, Floats
from kofd.design import checks
from kofd.design.problem import Problem, blocks
from kofd.errors import KofdError, TooLarge

MAX_PARAMETERS = 5000  # every step factors a p × p matrix
DEPENDENT = 1e-11  # columns of unit length are dependent if a singular value is below this


class ModelOptions(TypedDict, total=False):
    """What decides a design's objective."""

    prior_precision: ArrayLike | None  # the inverse of β's prior covariance: c·I, diagonal or whole
    noise_std: ArrayLike | None  # of a reading, for all rows or for each; 1 if not given
    targets: ArrayLike | None  # minimise the summed variance of targets·β, and not of β
    G: ArrayLike | None  # the same, given as G = targetsᵀ·targets
    built: ArrayLike | None  # rows that are measured anyway, outside the budget
    columns: Sequence[str] | None  # names for messages


class Options(ModelOptions, total=False):
    """And what decides which designs are allowed."""

    costs: ArrayLike | None  # by row; k is then the most that may be spent
    excluded: ArrayLike | None  # rows never to choose
    positions: ArrayLike | None  # a point for each row
    min_distance: float | None  # from a chosen row to any other that is chosen or built


@dataclass(frozen=True)
class Model:
    x: Floats
    noise_std: Floats
    built: Array
    known: Floats  # RᵀR is the information of the prior and the built rows
    targets: Floats
    columns: Sequence[str]

    def among(self, rows: Array) -> "Model":
        """Only these rows, and what is known already."""
        return replace(self, x=self.x[rows], noise_std=self.noise_std[rows], built=self.built[:0])

    def root(self, rows: Array, weight: float = 1.0) -> Floats:
        """R with RᵀR = knownᵀ·known + weight·Σ x_i x_iᵀ/σ_i². Forming RᵀR would lose digits."""
        p = self.x.shape[1]
        root = np.vstack([self.known, np.zeros((p, p))])
        for block in blocks(max(len(rows), 1)):
            scale = weight**0.5 / self.noise_std[rows[block], None]
            stacked = np.vstack([root, self.x[rows[block]] * scale])
            root = qr(stacked, mode="raw", overwrite_a=True, check_finite=False)[1]
        return root

    def whitening(self, root: Floats) -> Floats | None:
        """T with (RT)ᵀ(RT) = I, or None if R is singular."""
        lengths, spectrum, directions = _scaled_svd(root)
        if spectrum[-1] < DEPENDENT:
            return None
        return directions.T / spectrum / lengths[:, None]

    def objective(self, rows: Array) -> float:
        whitening = self.whitening(self.root(rows))
        return np.inf if whitening is None else float(np.square(self.targets @ whitening).sum())


def _scaled_svd(root: Floats) -> tuple[Floats, Floats, Floats]:
    lengths = np.linalg.norm(root, axis=0)
    lengths[lengths == 0] = 1
    _, spectrum, directions = np.linalg.svd(root / lengths)
    return lengths, spectrum, directions


def model_of(X: ArrayLike, options: ModelOptions) -> Model:
    x = checks.matrix("X", X)
    n, p = x.shape
    if p > MAX_PARAMETERS:
        raise TooLarge(f"X has {p:,} columns, and the limit is {MAX_PARAMETERS:,}")
    noise_std = checks.positive("noise_std", _given(options.get("noise_std"), 1), n)
    built = np.unique(checks.row_numbers("built", _given(options.get("built"), []), n))
    prior = checks.square_root("prior_precision", _given(options.get("prior_precision"), 0), p)
    if (targets := options.get("targets")) is None:
        targets = checks.square_root("G", _given(options.get("G"), 1), p)
    elif options.get("G") is not None:
        raise KofdError("give targets or G, not both: G is targetsᵀ·targets")
    else:
        targets = checks.matrix("targets", np.atleast_2d(checks.numbers("targets", targets)), p)
    if not targets.any():
        raise KofdError("targets or G is all zeros, so every design is as good as any other")
    columns = options.get("columns")
    names = [
        str(name) for name in (getattr(X, "columns", range(p)) if columns is None else columns)
    ]
    if len(names) != p:
        raise KofdError(f"columns has {len(names)} names, but X has {p} columns")
    known = np.vstack([prior, x[built] / noise_std[built, None]])
    return Model(x, noise_std, built, known, targets, names)


def _given(value: ArrayLike | None, default: ArrayLike) -> ArrayLike:
    return default if value is None else value


def refuse_unknown(options: ModelOptions, known: frozenset[str]) -> None:
    if unknown := sorted(options.keys() - known):
        raise KofdError(f"{unknown[0]} is not an option here; they are {', '.join(sorted(known))}")


def problem_of(model: Model, k: float, options: Options, *, repeats: bool = False) -> Problem:
    refuse_unknown(options, Options.__optional_keys__)
    allowed = _allowed(model, k, options)
    if not allowed.n or (not repeats and allowed.n < (allowed.count or 0)):
        raise KofdError(
            f"the budget is {k:g}, but only {allowed.n} of the {len(model.x)} sites can be chosen"
            + " (the rest are built, excluded, too costly or too close to a built site)"
            * (allowed.n < len(model.x))
        )
    root = model.root(allowed.origin, min(1, allowed.budget / allowed.costs.sum()))
    whitening = model.whitening(root)
    if whitening is None:
        raise KofdError(_dependence(model, root, allowed.n))
    targets = model.targets @ whitening
    importance, rotation = np.linalg.eigh(targets.T @ targets)
    whitening = whitening @ rotation
    z = np.empty((allowed.n, len(whitening)))
    for block in blocks(allowed.n):
        rows = allowed.origin[block]
        np.matmul(model.x[rows] / model.noise_std[rows, None], whitening, out=z[block])
    known = model.known @ whitening
    fixed = known.T @ known
    spectrum, directions = np.linalg.eigh(fixed)
    unknowns = directions[:, spectrum < 1e-13]
    problem = replace(
        allowed, z=z, fixed=fixed, unknowns=unknowns, importance=np.maximum(importance, 0)
    )
    if problem.most_rows < unknowns.shape[1]:
        raise KofdError(
            f"a budget of {k:g} buys at most {problem.most_rows} sites, but {unknowns.shape[1]} "
            "parameters need a site each: raise the budget, drop columns, or give a "
            f"{'stronger ' * bool(known.size)}prior"
        )
    return problem


def _allowed(model: Model, k: float, options: Options) -> Problem:
    """The problem's constraints, on the rows that they leave. Its model is still empty."""
    n = len(model.x)
    budget = float(checks.positive("k", k, 1)[0])
    priced = options.get("costs") is not None
    if not priced and budget % 1:
        raise KofdError(f"the budget is {k:g}, but without costs it must be a whole number")
    positions, min_distance = _spacing(options, n)
    nothing = np.empty((0, 0))
    everything = Problem(
        z=np.empty((n, 0)),
        origin=np.arange(n),
        costs=checks.positive("costs", _given(options.get("costs"), 1), n),
        positions=positions,
        fixed=nothing,
        unknowns=nothing,
        importance=nothing,
        budget=budget,
        count=None if priced else int(budget),
        min_distance=min_distance,
    )
    excluded = checks.row_numbers("excluded", _given(options.get("excluded"), []), n)
    free = everything.costs <= everything.spendable
    free[excluded] = free[model.built] = False
    for row in model.built if min_distance else ():
        free &= ~everything.conflicts(row)
    return everything.among(np.flatnonzero(free))


def _spacing(options: Options, n: int) -> tuple[Floats, float]:
    distance = checks.numbers("min_distance", _given(options.get("min_distance"), 0))
    if distance.ndim or distance < 0:
        raise KofdError(f"min_distance is {distance}, but must be one number, zero or more")
    if not distance:
        return np.empty((n, 0)), 0.0
    if (given := options.get("positions")) is None:
        raise KofdError("min_distance needs positions: a point for each row of X")
    positions = checks.numbers("positions", given)
    if positions.ndim not in (1, 2) or len(positions) != n or not positions.size:
        raise KofdError(f"positions has shape {positions.shape}, but X has {n} rows")
    return np.ascontiguousarray(positions.reshape(n, -1)), float(distance)


def _dependence(model: Model, root: Floats, eligible: int) -> str:
    """Why no choice of rows can tell the parameters apart."""
    n, p = model.x.shape
    _, spectrum, directions = _scaled_svd(root)
    involved = np.flatnonzero(np.abs(directions[-1]) > 1e-4)
    names = ", ".join(model.columns[column] for column in involved[:8])
    if eligible + len(model.known) < p:
        cause = f"there are only {eligible + len(model.built)} usable rows"
    elif len(involved) == 1:
        cause = f"column {names} is all zeros"
    else:
        cause = f"columns {names}{', …' * (len(involved) > 8)} are linearly dependent"
    where = " in the rows that can be used" if eligible + len(model.built) < n else ""
    return (
        f"the matrix has {p} columns but rank {(spectrum >= DEPENDENT).sum()}{where}: {cause}. "
        "Drop a column, add rows that tell them apart, or give a prior"
    )
