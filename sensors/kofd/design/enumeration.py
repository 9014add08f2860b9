"""Every allowed design of a small problem with a prior, which proves the best one optimal.

A few precise sensors among a few dozen sites is a common plan, and there the other bounds are at
their weakest. The walk is depth first. Adding row j gains a_jj/(1 + d_jj), and updates d and a only
for the rows after j, so a design costs O(1) on average.
"""

from itertools import accumulate
from math import comb

import numpy as np
from scipy.linalg import inv

from kofd.arrays import Array, Floats
from kofd.compiled import kernel
from kofd.design.effort import Effort
from kofd.design.problem import Problem

MAX_DESIGNS = 50_000_000  # about a second
MAX_ROWS = 600  # each level of the walk holds two n × n matrices
FAINTEST = 1e-6  # with a fainter prior, subtracting gains from its error would lose too many digits


def best_design(problem: Problem, effort: Effort) -> Array | None:
    """The optimum, or None if the problem is not of this kind or nothing is allowed."""
    limit = MAX_DESIGNS * (min(1, effort.left / 2) if effort.timed else 1)
    counts = accumulate(comb(problem.n, size) for size in range(1, problem.most_rows + 1))
    if problem.n > MAX_ROWS or any(count > limit for count in counts):
        return None
    if np.linalg.eigvalsh(problem.fixed)[0] < FAINTEST:
        return None
    solved = problem.z @ inv(problem.fixed)
    d, a = np.empty((2, problem.most_rows, problem.n, problem.n))
    d[0], a[0] = solved @ problem.z.T, (solved * problem.importance) @ solved.T
    conflicts = np.array([problem.conflicts(row) for row in range(problem.n)])
    best = np.full(problem.most_rows, -1)
    _walk(d, a, problem.costs, problem.spendable, conflicts, problem.count or 1, best)
    return best[best >= 0] if best[0] >= 0 else None


@kernel()
def _walk(
    d: Floats, a: Floats, costs: Floats, budget: float, conflicts: Array, fewest: int, best: Array
) -> None:
    """Level l holds d and a given the rows chosen above it, in the upper triangle."""
    levels, n = len(best), len(costs)
    rows, gained, spent = np.full(levels, -1), np.zeros(levels), np.zeros(levels)
    level, most = 0, -np.inf
    while level >= 0:
        j = rows[level] = rows[level] + 1
        if j == n:
            level -= 1
            continue
        allowed = spent[level] + costs[j] <= budget
        for above in range(level):
            allowed &= not conflicts[rows[above], j]
        if not allowed:
            continue
        scale = 1 / (1 + d[level, j, j])
        gain = gained[level] + scale * a[level, j, j]
        if gain > most and level + 1 >= fewest:
            most = gain
            for place in range(levels):
                best[place] = rows[place] if place <= level else -1
        if level + 1 == levels:
            continue
        for r in range(j + 1, n):
            shared = scale * d[level, j, r]
            mixed = scale * (a[level, j, r] - shared * a[level, j, j])
            for c in range(r, r + 1 if level + 2 == levels else n):  # the last needs the diagonal
                d[level + 1, r, c] = d[level, r, c] - shared * d[level, j, c]
                a[level + 1, r, c] = (
                    a[level, r, c] - shared * a[level, j, c] - mixed * d[level, j, c]
                )
        level += 1
        rows[level], gained[level], spent[level] = j, gain, spent[level - 1] + costs[j]
