from itertools import combinations_with_replacement, product

import numpy as np
import pytest
from scipy.optimize import brentq, minimize

from kofd import design
from kofd.design.relaxation import project


def gaussian(n, p, seed=0):
    return np.random.default_rng(seed).standard_normal((n, p)) / np.arange(1, p + 1)


def trace(x):
    return np.trace(np.linalg.inv(x.T @ x)) if np.linalg.matrix_rank(x) == x.shape[1] else np.inf


@pytest.mark.parametrize("seed", range(20))
def test_the_projection_is_exact(seed):
    rng = np.random.default_rng(seed)
    point, costs = rng.normal(0, 2, 30).round(seed % 3), rng.uniform(0.5, 2, 30)
    budget = rng.uniform(0.5, 14)
    shift = brentq(lambda t: costs @ np.clip(point - t * costs, 0, 1) - budget, -99, 99, xtol=1e-14)
    expected = np.clip(point - shift * costs, 0, 1)
    assert project(point, costs, costs, budget, 1) == pytest.approx(expected, abs=1e-10)


def test_the_relaxation_agrees_with_a_general_solver():
    x = gaussian(20, 3)
    reference = minimize(
        lambda w: trace(x * np.sqrt(w)[:, None]),
        np.full(20, 0.25),
        bounds=[(0, 1)] * 20,
        constraints={"type": "eq", "fun": lambda w: w.sum() - 5},
        tol=1e-12,
    )
    relaxed = design.relax(x, 5)
    assert relaxed.objective == pytest.approx(reference.fun, rel=1e-6)
    assert relaxed.lower_bound <= reference.fun * (1 + 1e-9)


def test_the_relaxation_closes_its_gap_from_a_working_set():
    x = gaussian(5000, 8)
    relaxed = design.relax(x, 20, excluded=range(100))
    assert relaxed.gap <= 1e-6
    assert relaxed.objective == pytest.approx(trace(x * np.sqrt(relaxed.weights)[:, None]))
    assert relaxed.weights.sum() == pytest.approx(20)
    assert relaxed.weights.max() <= 1 + 1e-12
    assert not relaxed.weights[:100].any()
    assert np.count_nonzero(relaxed.weights) <= 20 + 8 * 9 / 2


@pytest.mark.parametrize("seed", range(10))
def test_greedy_removal_keeps_the_avron_boutsidis_inequality(seed):
    x = np.random.default_rng(seed).standard_t(2, (60, 6))
    for k in (6, 7, 12, 30, 59):
        chosen = design.select(x, k, "greedy-removal")
        assert chosen.objective <= (60 - 6 + 1) / (k - 6 + 1) * trace(x)


def test_greedy_removal_is_the_literal_algorithm_and_keeps_a_row_of_leverage_one():
    x = np.column_stack([gaussian(70, 3), 100 * (np.arange(70) == 17)])
    rows = list(range(70))
    while len(rows) > 5:
        rows.remove(min(rows, key=lambda gone: trace(x[[r for r in rows if r != gone]])))
    assert 17 in rows
    assert design.select(x, 5, "greedy-removal").rows.tolist() == rows


def test_relaxation_with_removal_keeps_its_guarantee():
    x = gaussian(400, 6)
    support = np.flatnonzero(design.relax(x, 12).weights)
    chosen = design.select(x, 12, "relax-greedy")
    assert set(chosen.rows) <= set(support)
    assert chosen.objective <= (len(support) - 5) / (12 - 5) * chosen.lower_bound


def test_leverage_sampling_draws_rows_by_their_leverage():
    x = gaussian(8, 2)
    leverage = np.diag(x @ np.linalg.pinv(x))
    rows = design.select(x, 20_000, "leverage").rows
    assert np.bincount(rows) / 20_000 == pytest.approx(leverage / 2, abs=0.01)


def test_sampling_with_replacement_has_the_uncapped_bound():
    x = np.vstack([gaussian(5, 2), [[9, 0], [0, 9]]])
    best = min(trace(x[list(rows)]) for rows in combinations_with_replacement(range(7), 4))
    assert best < design.select(x, 4).lower_bound
    chosen = design.select(x, 4, "sample-with-replacement")
    assert set(chosen.rows) == {5, 6}
    assert chosen.lower_bound == pytest.approx(best, rel=1e-5)


def test_sampling_without_replacement_draws_distinct_rows_of_the_support():
    x = gaussian(300, 4)
    support = set(np.flatnonzero(design.relax(x, 10).weights))
    draws = {tuple(design.select(x, 10, "sample-without-replacement", s).rows) for s in range(5)}
    assert len(draws) > 1
    assert all(len(set(rows)) == 10 and set(rows) <= support for rows in draws)


def test_a_seed_fixes_the_result_whatever_the_clock_says(monkeypatch):
    x = gaussian(60, 12)
    first = design.select(x, 12, seed=5)
    monkeypatch.setattr("kofd.design.effort.perf_counter", None)
    again = design.select(x, 12, seed=5)
    assert (again.rows.tolist(), again.objective) == (first.rows.tolist(), first.objective)


def test_auto_finds_a_hadamard_matrix_and_proves_it_optimal():
    x = np.random.default_rng(0).permutation([[1, *r] for r in product((-1, 1), repeat=11)])
    chosen = design.select(x, 12)
    assert (x[chosen.rows].T @ x[chosen.rows] == 12 * np.eye(12)).all()
    assert chosen.gap < 1e-9


def test_no_swap_with_any_row_improves_the_result_even_outside_the_pool(monkeypatch):
    monkeypatch.setattr("kofd.design.search.POOL", 2)
    x = gaussian(300, 5, seed=3)
    chosen = design.select(x, 5)
    for slot, row in product(range(5), np.setdiff1d(range(300), chosen.rows)):
        assert trace(x[[*np.delete(chosen.rows, slot), row]]) >= chosen.objective * (1 - 1e-9)


@pytest.mark.parametrize(
    ("family", "variance"),
    [("logistic", lambda eta: np.exp(eta) / (1 + np.exp(eta)) ** 2), ("poisson", np.exp)],
)
def test_glm_rows_carry_the_fisher_information(family, variance):
    x, beta = gaussian(30, 3), np.array([1.0, -2.0, 0.5])
    rows = design.glm_rows(x, beta, family)
    assert rows.T @ rows == pytest.approx(x.T @ (x * variance(x @ beta)[:, None]))


def test_the_logistic_design_is_the_known_one():
    """For intercept 0 and slope 1, the A-optimal doses are ±1.30."""
    doses = np.linspace(-2000, 2000, 40_001)
    rows = design.glm_rows(np.vander(doses, 2), [1, 0], "logistic")
    assert doses[design.select(rows, 2).rows] == pytest.approx([-1.3, 1.3])


def test_an_invertible_g_is_a_change_of_rows():
    x, root = gaussian(14, 3), gaussian(3, 3, seed=1)
    weighted = design.select(x, 5, G=root @ root.T)
    changed = design.select(x @ np.linalg.inv(root).T, 5)
    assert weighted.rows.tolist() == changed.rows.tolist()
    assert weighted.objective == pytest.approx(changed.objective)


def test_a_singular_g_is_prediction_at_a_point():
    x, point = np.vander(np.linspace(-1, 1, 21), 3), np.array([4.0, 2.0, 1.0])
    chosen = design.select(x, 5, G=np.outer(point, point))
    assert chosen.objective == pytest.approx(design.select(x, 5, targets=point).objective)
    assert chosen.objective < design.score(x, design.select(x, 5).rows, targets=point)


def test_the_build_order_gives_the_objective_of_each_stage():
    x, options = gaussian(30, 4), {"built": [3], "noise_std": np.linspace(1, 2, 30)}
    order, objectives = design.build_order(x, range(5, 13), **options)
    assert sorted(order) == list(range(5, 13))
    assert objectives == pytest.approx([design.score(x, order[:k], **options) for k in range(9)])
    assert np.isinf(objectives).sum() == 3


@pytest.mark.parametrize("costs", [None, np.linspace(0.5, 2, 3000)])
def test_the_relaxation_closes_its_gap_among_nearly_equal_rows(costs):
    relaxed = design.relax(np.vander(np.linspace(-1, 1, 3000), 6), 9, costs=costs, tolerance=1e-8)
    assert relaxed.gap <= 1e-8
    assert np.sum(relaxed.weights * (1 if costs is None else costs)) == pytest.approx(9)
