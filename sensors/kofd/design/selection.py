"""What `kofd.design` offers: a choice of rows by any method, or its relaxation."""

from dataclasses import dataclass
from numbers import Integral
from typing import Literal, Unpack, get_args

import numpy as np
from numpy.typing import ArrayLike

from kofd.arrays import Array, Floats
from kofd.design import checks, enumeration, relaxation, removal, sampling
from kofd.design.bounds import rank_bound
from kofd.design.effort import Effort
from kofd.design.problem import Problem
from kofd.design.search import search
from kofd.design.statement import Options, model_of, problem_of
from kofd.errors import KofdError

Method = Literal[
    "auto",
    "leverage",
    "sample-with-replacement",
    "sample-without-replacement",
    "greedy-removal",
    "relax-greedy",
]
WITH_REPLACEMENT = ("leverage", "sample-with-replacement")
RELAXATION_WORK = 2e11  # multiply-adds: half a minute, which only a huge problem needs


@dataclass(frozen=True)
class Design:
    rows: Array  # ascending, without the built ones; a method with replacement may repeat a row
    objective: float  # tr(G·M⁻¹) of these rows and the built ones
    lower_bound: float  # no allowed design has a lower objective

    @property
    def gap(self) -> float:
        """The most by which the objective can exceed the optimum, as a share of it."""
        return self.objective / self.lower_bound - 1


@dataclass(frozen=True)
class Relaxation:
    weights: Floats  # by row: the slides' π times k
    objective: float
    lower_bound: float  # on the relaxation's minimum, and so on every design

    @property
    def gap(self) -> float:
        return self.objective / self.lower_bound - 1


def select(
    X: ArrayLike,
    k: float,
    method: Method = "auto",
    seed: int = 0,
    time_limit: float | None = None,
    **options: Unpack[Options],
) -> Design:
    """Choose k rows S of X to minimise tr[(X_SᵀX_S)⁻¹], the summed variance of least squares.

    Without `time_limit` (seconds), a seed fixes the result. `Options` lists what else can be asked.

    >>> t = np.linspace(-1, 1, 21)
    >>> chosen = select(np.vander(t, 3), 3)
    >>> t[chosen.rows].tolist(), round(chosen.objective, 6)
    ([-1.0, 0.0, 1.0], 3.0)
    """
    if method not in get_args(Method):
        raise KofdError(f"method is {method!r}, but must be one of {', '.join(get_args(Method))}")
    if not isinstance(seed, Integral) or seed < 0:
        raise KofdError(f"seed is {seed!r}, but must be a whole number, zero or more")
    effort = _effort(time_limit)
    model = model_of(X, options)
    problem = problem_of(model, k, options, repeats=method in WITH_REPLACEMENT)
    rng = np.random.default_rng(seed)
    if method == "auto":
        rows, bound = _auto(problem, rng, effort)
    elif problem.count is None or problem.min_distance or effort.timed:
        raise KofdError(
            f"method {method} cannot honour costs, a least distance or a time limit: use auto"
        )
    else:
        rows, bound = _published(problem, method, rng, effort)
    rows = np.sort(problem.origin[rows])
    objective = model.objective(rows)
    # Where the design attains the bound, rounding can put either of them ahead.
    return Design(rows, objective, objective if -1e-11 < bound / objective - 1 < 1e-6 else bound)


def _effort(time_limit: float | None) -> Effort:
    seconds = None if time_limit is None else checks.positive("time_limit", time_limit, 1)[0]
    return Effort.of(seconds, RELAXATION_WORK)


def _auto(problem: Problem, rng: np.random.Generator, effort: Effort) -> tuple[Array, float]:
    if (rows := enumeration.best_design(problem, effort)) is not None:
        return rows, problem.objective(rows)
    relaxed = relaxation.solve(problem, effort.part(0.25, RELAXATION_WORK / 10), 1e-4)
    bound = max(relaxed.lower_bound, rank_bound(problem))
    return search(problem, relaxed, bound, rng, effort), bound


def _published(
    problem: Problem, method: Method, rng: np.random.Generator, effort: Effort
) -> tuple[Array, float]:
    repeats = method in WITH_REPLACEMENT
    relaxed = relaxation.solve(problem, effort, 1e-6, repeats=repeats)
    if method == "greedy-removal":
        rows = removal.greedy_removal(problem)
    elif method == "relax-greedy":
        size = max(int(np.count_nonzero(relaxed.weights)), problem.most_rows)
        support = relaxation.largest(relaxed.weights, size)
        rows = support[removal.greedy_removal(problem.among(support))]
    else:
        weights = sampling.leverage_scores(problem) if method == "leverage" else relaxed.weights
        rows = sampling.sample(problem, weights, rng, repeats=repeats)
    return rows, max(relaxed.lower_bound, rank_bound(problem))


def relax(
    X: ArrayLike,
    k: float,
    *,
    tolerance: float = 1e-6,
    replacement: bool = False,
    time_limit: float | None = None,
    **options: Unpack[Options],
) -> Relaxation:
    """Minimise tr[(Xᵀ·diag(w)·X)⁻¹] over 0 ≤ w ≤ 1 with Σw = k; with `replacement`, w has no cap.

    >>> relax(np.vander([-1, -0.5, 0, 0.5, 1], 3), 4, replacement=True).weights.round(2).tolist()
    [1.0, 0.0, 2.0, 0.0, 1.0]
    """
    effort, gap = _effort(time_limit), checks.positive("tolerance", tolerance, 1)[0]
    model = model_of(X, options)
    problem = problem_of(model, k, options, repeats=replacement)
    if problem.min_distance:
        raise KofdError("weights cannot keep a least distance: use select")
    relaxed = relaxation.solve(problem, effort, gap, repeats=replacement)
    weights = np.zeros(len(model.x))
    weights[problem.origin] = relaxed.weights
    return Relaxation(weights, relaxed.objective, min(relaxed.lower_bound, relaxed.objective))
