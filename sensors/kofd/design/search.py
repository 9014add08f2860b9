"""`method="auto"`: from the relaxation to a design.

1. The relaxation names a pool of promising rows, and its weights are rounded to a first design.
2. Annealing explores the pool, starting afresh as often as the effort allows.
3. The rows outside the pool get their turn, a block at a time, until no swap helps.
"""

import numpy as np

from kofd.arrays import Array, Floats
from kofd.design import starts
from kofd.design.effort import Effort
from kofd.design.exchange import Exchange
from kofd.design.problem import Problem, blocks
from kofd.design.relaxation import Relaxed, largest

POOL, POOL_PER_ROW = 500, 6  # rows; a wider pool is slower than it is better
MAX_TIES = 2_000_000  # numbers in the rows that are kept because they tie
WORK = 1e10  # multiply-adds of annealing when there is no time limit: about a second
SWEEPS = 0.15  # in one run, for each swap that there is; past that, a fresh start does better
RUNS, TIMED_RUNS = 20, 100  # the most, which only a small problem reaches


def search(
    problem: Problem, relaxed: Relaxed, bound: float, rng: np.random.Generator, effort: Effort
) -> Array:
    value = relaxed.worth / problem.costs
    pool = _pool(problem, value, relaxed.weights, rng)
    rows = starts.fill(problem.among(pool), relaxed.weights[pool], pivot=True)
    rows = starts.any_design(problem, value, rng) if rows is None else pool[rows]
    pool = np.union1d(pool, rows)
    exchange = Exchange(problem.among(pool), bound, rng)
    exchange.descend(np.searchsorted(pool, rows), effort)

    annealing = effort.part(1 if len(pool) == problem.n else 0.9, WORK)
    sweeps = 100 + SWEEPS * len(rows) * len(pool)
    for run in range(TIMED_RUNS if effort.timed else RUNS):
        if exchange.solved or annealing.left <= 0:
            break
        fresh = starts.random_design(exchange.problem, rng) if run else None
        start = exchange.best if fresh is None else fresh
        exchange.anneal(start, sweeps, relaxed.price * (problem.count is None), annealing)
    exchange.descend(exchange.best, effort)
    if exchange.solved or len(pool) == problem.n:
        return pool[exchange.best]
    return _polish(problem, pool[exchange.best], np.argsort(-value), rng, effort.part(1, 2 * WORK))


def _pool(problem: Problem, value: Floats, weights: Floats, rng: np.random.Generator) -> Array:
    """The rows of most value. Where many are nearly as good, a sample of those too."""
    k = int(np.ceil(weights.sum()))
    size = min(max(POOL, POOL_PER_ROW * k), k + 4 * POOL)
    top = largest(value, size)
    cut = value[top].min()
    tied = np.flatnonzero(np.abs(value - cut) <= 1e-9 * cut)
    # A least distance can push the best design far from where the relaxation would have it.
    close = np.flatnonzero((value < cut) & (value >= (0 if problem.min_distance else 0.98 * cut)))
    weighty = largest(weights, min(size, int(np.count_nonzero(weights))))
    sampled = [rng.permutation(tied)[: MAX_TIES // problem.p], rng.permutation(close)[:size]]
    return np.unique(np.concatenate([top, weighty, *sampled]))


def _polish(
    problem: Problem, rows: Array, order: Array, rng: np.random.Generator, effort: Effort
) -> Array:
    parts, unchanged, turn = list(blocks(problem.n)), 0, 0
    while unchanged < len(parts) and effort.left > 0:
        pool = np.union1d(order[parts[turn % len(parts)]], rows)
        exchange = Exchange(problem.among(pool), 0.0, rng)
        exchange.descend(np.searchsorted(pool, rows), effort)
        before, rows = rows, pool[exchange.best]
        unchanged = unchanged + 1 if np.array_equal(before, rows) else 1
        turn += 1
    return rows
