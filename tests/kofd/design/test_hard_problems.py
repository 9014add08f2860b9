from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist

from kofd import KofdError, design

X = np.random.default_rng(0).standard_normal((12, 3))
GRID = np.array(list(product(range(6), repeat=2)), dtype=float)


@pytest.mark.parametrize(
    ("x", "k", "options", "message"),
    [
        (np.c_[X, X[:, 0] + X[:, 2]], 6, {}, "rank 3: columns 0, 2, 3 are linearly dependent"),
        (pd.DataFrame({"a": X[:, 0], "b": 0.0}), 3, {}, "column b is all zeros"),
        (np.c_[X, np.eye(12)[4]], 6, {"excluded": [4]}, "rows that can be used: column 3"),
        (X[:2], 2, {}, "only 2 usable rows"),
        (X, 2, {}, "3 parameters need a site each"),
        (X, 13, {}, "only 12 of the 12"),
        (X, 11, {"built": [0], "excluded": [1]}, "only 10 of the 12"),
        (X, 3.5, {}, "whole number"),
        (X, 0, {}, "must be positive"),
        (np.where(X > 1.3, np.nan, X), 3, {}, r"X\[2, 0\] is nan"),
        (X * 1j, 3, {}, "real numbers"),
        ([[1, 2], [3]], 2, {}, "rectangular"),
        (X[0], 1, {}, "must be a matrix"),
        (X, 3, {"built": [12]}, "rows 0 to 11"),
        (X, 3, {"excluded": [-1]}, "row -1"),
        (X, 3, {"excluded": [0.5]}, "whole row numbers"),
        (X, 3, {"noise_std": [1, 2]}, "one number or 12"),
        (X, 3, {"costs": np.arange(12)}, r"costs\[0\] is 0"),
        (X, 3, {"prior_precision": -1}, "semidefinite"),
        (X, 3, {"G": np.triu(np.ones((3, 3)))}, "symmetric"),
        (X, 3, {"G": 0}, "all zeros"),
        (X, 3, {"G": 1, "targets": X}, "not both"),
        (X, 3, {"min_distance": 1}, "needs positions"),
        (X, 3, {"min_distance": 99, "positions": X}, "no 3 sites that far apart"),
        (X, 3, {"min_distance": 0.1, "positions": X, "method": "leverage"}, "cannot honour"),
        (X, 3, {"costs": 1, "method": "relax-greedy"}, "cannot honour"),
        (X, 3, {"exclude": [1]}, "exclude is not an option"),
        (X, 3, {"method": "best"}, "must be one of auto"),
        (X, 3, {"seed": -1}, "seed"),
        (X, 3, {"time_limit": np.nan}, "time_limit is nan"),
        ([[1, 0], [2, 0], [0, 1]], 3, {"costs": [1, 1, 2.5]}, "within the budget of 3"),
    ],
)
def test_a_refusal_names_its_cause(x, k, options, message):
    with pytest.raises(KofdError, match=message):
        design.select(x, k, **options)


def test_a_prior_makes_up_for_too_few_rows_and_for_dependent_columns():
    x = np.c_[X, X[:, 0]]
    chosen = design.select(x, 2, prior_precision=[1, 2, 3, 4])
    information = x[chosen.rows].T @ x[chosen.rows] + np.diag([1, 2, 3, 4])
    assert chosen.objective == pytest.approx(np.trace(np.linalg.inv(information)))


def test_the_units_of_the_columns_do_not_change_a_design_for_prediction():
    scaled = (X + np.array([0, 1e4, 0])) * [1e-9, 1, 1e12]
    x, scaled = np.c_[X, np.ones(12)], np.c_[scaled, np.ones(12)]
    plain, odd = design.select(x, 5, targets=x), design.select(scaled, 5, targets=scaled)
    assert odd.rows.tolist() == plain.rows.tolist()
    assert odd.objective == pytest.approx(plain.objective)


def test_an_ill_conditioned_polynomial_gets_a_design_near_its_bound():
    assert design.select(np.vander(np.linspace(0, 1, 60), 12), 12).gap < 0.2


def test_the_one_row_that_tells_a_parameter_is_chosen_though_it_is_worth_nothing():
    x = np.c_[np.random.default_rng(0).standard_normal((1500, 2)), np.arange(1500) == 777]
    assert 777 in design.select(x, 3, G=[1, 1, 0], time_limit=0.05).rows


@pytest.mark.parametrize(("distance", "most"), [(1.0, 36), (1.2, 18), (2.1, 8)])
def test_the_tightest_packing_is_found_and_one_more_site_is_refused(distance, most):
    options = {"positions": GRID / 10, "min_distance": distance / 10}
    chosen = design.select(np.c_[np.ones(36), GRID], most, **options)
    assert len(chosen.rows) == most
    assert pdist(GRID[chosen.rows]).min() >= distance
    with pytest.raises(KofdError):
        design.select(np.c_[np.ones(36), GRID], most + 1, **options)


def test_costs_that_add_up_to_the_budget_fit_it():
    assert design.select(np.eye(2), 0.3, costs=[0.1, 0.2]).rows.tolist() == [0, 1]


def test_a_singular_design_scores_infinity_and_a_built_row_counts_once():
    assert design.score(X, [0, 1]) == design.score(X, [0, 1, 1]) == np.inf
    assert design.score(X, [0, 1, 2], built=[2]) == pytest.approx(design.score(X, [0, 1, 2]))
