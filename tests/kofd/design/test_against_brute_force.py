"""Small seeded problems with every mix of options, beside the literal definition."""

from itertools import combinations
from typing import get_args

import numpy as np
import pytest
from scipy.spatial.distance import pdist

from kofd import KofdError, design


def problem(seed, constrained):
    rng = np.random.default_rng(seed)
    n, p = rng.integers(7, 12), rng.integers(1, 5)
    x = rng.standard_t(3, (n, p)) if seed % 3 else rng.integers(-1, 2, (n, p)).astype(float)
    groups = [
        {"prior_precision": 10 ** rng.uniform(-3, 1)},
        {"noise_std": 10 ** rng.uniform(-1, 0.5, n)},
        {"targets": rng.standard_normal((rng.integers(1, p + 1), p))},
        {"built": [0]},
        {"excluded": [1, 2]},
        {"costs": rng.uniform(0.3, 2, n)},
        {"positions": rng.random((n, 2)), "min_distance": rng.uniform(0.1, 0.45)},
    ]
    options = {}
    for group in groups[:constrained]:
        options |= group if rng.random() < 0.45 else {}
    return x, int(rng.integers(max(p - 1, 1), p + 3)), options


def objective(x, rows, options):
    p = x.shape[1]
    z = (x / np.reshape(options.get("noise_std", 1), (-1, 1)))[[*rows, *options.get("built", [])]]
    information = z.T @ z + options.get("prior_precision", 0) * np.eye(p)
    if np.linalg.matrix_rank(information) < p:
        return np.inf
    targets = options.get("targets", np.eye(p))
    return np.trace(targets @ np.linalg.inv(information) @ targets.T)


def allowed(rows, k, options):
    built = options.get("built", [])
    if set(rows) & {*built, *options.get("excluded", [])} or len(set(rows)) < len(rows):
        return False
    if options["costs"][list(rows)].sum() > k if "costs" in options else len(rows) != k:
        return False
    points = options.get("positions", np.arange(99.0)[:, None])[[*rows, *built]]
    return (pdist(points) >= options.get("min_distance", 0)).all()


def optimum(x, k, options):
    sizes = range(1, len(x) + 1) if "costs" in options else [k]
    designs = (rows for size in sizes for rows in combinations(range(len(x)), size))
    values = (objective(x, rows, options) for rows in designs if allowed(rows, k, options))
    return min(values, default=np.inf)


@pytest.mark.parametrize(("seeds", "constrained"), [(range(20), 0), (range(70), 7)])
def test_auto_finds_the_optimum_or_refuses_when_there_is_none(seeds, constrained, monkeypatch):
    monkeypatch.setattr("kofd.design.enumeration.MAX_DESIGNS", 0)  # the search must do it alone
    refused = 0
    for seed in seeds:
        x, k, options = problem(seed, constrained)
        if (best := optimum(x, k, options)) == np.inf:
            with pytest.raises(KofdError):
                design.select(x, k, **options)
            refused += 1
            continue
        chosen = design.select(x, k, **options)
        assert allowed(chosen.rows.tolist(), k, options), seed
        assert chosen.objective == pytest.approx(best, rel=1e-7), seed
        assert chosen.objective == pytest.approx(objective(x, chosen.rows, options), rel=1e-7)
        assert 0 < chosen.lower_bound <= best * (1 + 1e-9), seed
    assert 0 < refused < len(seeds) / 2


def test_with_a_prior_a_small_problem_is_proved_optimal():
    for seed in range(60):
        x, k, options = problem(seed, 7)
        options["prior_precision"] = 0.1
        if (best := optimum(x, k, options)) < np.inf:
            chosen = design.select(x, k, **options)
            assert allowed(chosen.rows.tolist(), k, options), seed
            assert chosen.lower_bound == chosen.objective == pytest.approx(best, rel=1e-9), seed


@pytest.mark.parametrize("method", get_args(design.Method)[1:])
def test_every_method_reports_its_true_objective_and_a_valid_bound(method):
    for seed in range(1, 40, 3):
        x, k, options = problem(seed, 5)
        if (best := optimum(x, k, options)) == np.inf:
            continue
        chosen = design.select(x, k, method, **options)
        assert len(chosen.rows) == k
        assert not set(chosen.rows) & {*options.get("built", []), *options.get("excluded", [])}
        assert chosen.objective == pytest.approx(objective(x, chosen.rows, options), rel=1e-7)
        assert chosen.lower_bound <= min(best, chosen.objective) * (1 + 1e-9)


def test_the_bound_holds_when_there_is_no_time_to_improve_it():
    for seed in range(40):
        x, k, options = problem(seed, 6)
        if (best := optimum(x, k, options)) < np.inf:
            assert design.select(x, k, time_limit=1e-9, **options).lower_bound <= best * (1 + 1e-9)


def test_a_larger_instance_of_735471_subsets():
    x = np.random.default_rng(0).standard_normal((24, 5)) / np.arange(1, 6)
    subsets = np.fromiter(combinations(range(24), 8), dtype=(np.int8, 8))
    best = min(
        np.linalg.inv(x[part].mT @ x[part]).trace(axis1=1, axis2=2).min()
        for part in np.array_split(subsets, 50)
    )
    assert design.select(x, 8).objective == pytest.approx(best, rel=1e-9)
