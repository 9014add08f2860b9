"""Designs drawn at random: by leverage, or by the relaxation's weights."""

import numpy as np
from scipy.linalg import inv

from kofd.arrays import Array, Floats
from kofd.design.problem import Problem
from kofd.errors import KofdError

DRAWS = 200  # a singular draw is of no use to anyone, and near k = p many are


def leverage_scores(problem: Problem) -> Floats:
    """x_iᵀ(XᵀX)⁻¹x_i, with any fixed information added to XᵀX."""
    return problem.sensitivities(inv(problem.information(np.arange(problem.n))))[0]


def sample(problem: Problem, weights: Floats, rng: np.random.Generator, *, repeats: bool) -> Array:
    """The first nonsingular draw of k rows, each with a chance in proportion to its weight."""
    chances = weights + 1e-12 * weights.max() + 1e-300
    for _ in range(DRAWS):
        rows = rng.choice(problem.n, problem.most_rows, replace=repeats, p=chances / chances.sum())
        if problem.objective(rows) < np.inf:
            return rows
    raise KofdError(
        f"none of {DRAWS} random draws of {problem.most_rows} rows could identify all {problem.p} "
        "parameters: raise the budget, or use method auto"
    )
