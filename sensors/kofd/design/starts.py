"""Designs that meet every constraint, for the search to start from."""

from collections.abc import Iterator

import numpy as np

from kofd.arrays import Array, Floats
from kofd.design.problem import Problem
from kofd.errors import KofdError

INDEPENDENT = 1e-10  # of a row's squared length, the share that must lie in a new direction
MAX_PACKING = 5000  # close pairs; beyond this, integer programming takes too long to try


def fill(problem: Problem, priority: Floats, *, pivot: bool = False) -> Array | None:
    """Take rows by priority while they fit: first to identify the model, then to use the budget.

    With `pivot`, the first stage favours rows that add most, as a pivoted QR does. Returns None
    if the rows that it took leave no way to a full, nonsingular design.
    """
    free = np.ones(problem.n, dtype=bool)
    chosen: list[int] = []

    def take(row: int) -> None:
        chosen.append(row)
        free[row] = False
        free[problem.costs > problem.spendable - problem.costs[chosen].sum()] = False
        if problem.min_distance:
            free[problem.conflicts(row)] = False

    unknowns = problem.unknowns
    if unknowns.size:
        least = INDEPENDENT * np.vecdot(problem.z, problem.z)
        novelty = np.square(problem.z @ unknowns).sum(axis=1)
    while unknowns.size:
        usable = free & (novelty > least)
        if not usable.any():
            return None
        take(int(np.where(usable, priority * novelty if pivot else priority, -np.inf).argmax()))
        unknowns, learned = _split(unknowns, problem.z[chosen[-1]])
        novelty -= np.square(problem.z @ learned)
    while free.any():
        take(int(np.where(free, priority, -np.inf).argmax()))
    rows = np.sort(chosen)
    return rows if len(rows) >= (problem.count or 1) and problem.objective(rows) < np.inf else None


def _split(basis: Floats, row: Floats) -> tuple[Floats, Floats]:
    """An orthonormal basis as the part orthogonal to a row, and the direction that the row adds."""
    mirror = row @ basis
    mirror[0] += np.copysign(np.linalg.norm(mirror), mirror[0])
    reflected = basis - np.outer(basis @ mirror, mirror * (2 / (mirror @ mirror)))
    return reflected[:, 1:], reflected[:, 0]


def random_design(problem: Problem, rng: np.random.Generator) -> Array | None:
    """Pivoting gives better starts, but may never reach a design that tight constraints isolate."""
    for _ in range(1 + min(20, 1000 // problem.n)):
        if (rows := fill(problem, rng.random(problem.n), pivot=rng.random() < 0.5)) is not None:
            return rows
    return None


def any_design(problem: Problem, value: Floats, rng: np.random.Generator) -> Array:
    """For constraints so tight that the most informative rows cannot be completed to a design."""
    if (rows := fill(problem, value, pivot=True)) is not None:
        return rows
    for priority in _priorities(problem, rng):
        if (rows := fill(problem, priority)) is not None:
            return rows
    if not problem.min_distance:  # rows of least cost are then the cheapest basis of a matroid
        raise KofdError(
            f"no sites within the budget of {problem.budget:g} can identify all {problem.p} "
            "parameters: raise the budget, or give a prior"
        )
    raise KofdError(
        f"found no {problem.count or 'affordable'} sites that far apart"
        f"{' that identify the model' * bool(problem.unknowns.size)}: lower the least distance"
        + " or the budget"
        * bool(problem.count)
    )


def _priorities(problem: Problem, rng: np.random.Generator) -> Iterator[Floats]:
    yield -problem.costs
    if not problem.min_distance:
        return
    for axis in problem.positions.T:  # a sweep from one side packs sites tightly
        yield axis
        yield -axis
    for _ in range(min(100, 200_000 // problem.n)):
        yield rng.random(problem.n)
    if (packing := _packing(problem)) is not None:
        yield packing


def _packing(problem: Problem) -> Floats | None:
    """1 for each of as many sites as can keep their distance, and 0 for the others."""
    from scipy import optimize, sparse, spatial

    tree, reach = spatial.KDTree(problem.positions), problem.too_close**0.5
    if problem.n > MAX_PACKING or tree.count_neighbors(tree, reach) > 2 * MAX_PACKING + problem.n:
        return None
    pairs = tree.query_pairs(reach, output_type="ndarray")
    at_most_one = sparse.coo_array(
        (np.ones(pairs.size), (np.arange(len(pairs)).repeat(2), pairs.ravel())),
        shape=(len(pairs), problem.n),
    )
    packing: Floats | None = optimize.milp(
        -np.ones(problem.n),
        integrality=1,
        bounds=(0, 1),
        constraints=optimize.LinearConstraint(at_most_one, ub=1),
        options={"node_limit": 50},
    ).x
    return packing
