"""The lower bounds of Bullins, Hazan and Koren (2016): what no learner can promise.

Each has two distributions, here tables of equally likely rows with the label last. They look the
same through any d − 1 sensors, so a learner's weights have the same law under both, yet no weights
are near the best for both. For d = 2 the parity pair is that of Theorem 1.
"""

import itertools
from collections import Counter

import numpy as np
import pytest
from scipy.optimize import linprog

from kofd import Learner
from playing import names

LOSSES = {
    "squared": lambda margin, y: (margin - y) ** 2 / 2,
    "absolute": lambda margin, y: np.abs(margin - y),
    "hinge": lambda margin, y: np.maximum(0, 1 - y * margin),
}


def parity_pair(d):
    cube = np.array([(*x, 1.0) for x in itertools.product([0.0, 1.0], repeat=d)])
    return [cube[cube[:, :-1].sum(axis=1) % 2 == parity] for parity in (0, 1)]


def hinge_pair(d):
    """The paper leaves this pair to its supplement, so it is ours: one rare negative is added."""
    return [np.vstack([rows, rows, [1.0] * d + [-1.0]]) for rows in parity_pair(d)]


def risk(loss, table, w):
    return LOSSES[loss](table[:, :-1] @ w, table[:, -1]).mean()


def least_risk(loss, tables):
    """The least mean risk over the tables that one w attains, solved exactly."""
    table = np.vstack(tables)
    x, y, n = table[:, :-1], table[:, -1], len(table)
    if loss == "squared":
        return risk(loss, table, np.linalg.lstsq(x, y)[0])
    if loss == "absolute":
        slopes, limits = np.block([[x, -np.eye(n)], [-x, -np.eye(n)]]), np.concatenate([y, -y])
    else:
        slopes, limits = np.hstack([-y[:, None] * x, -np.eye(n)]), -np.ones(n)
    costs = [0] * x.shape[1] + [1 / n] * n
    return linprog(costs, slopes, limits, bounds=[(None, None)] * x.shape[1] + [(0, None)] * n).fun


def gap(loss, pair):
    """Any weights have at least this excess risk under one of the two."""
    return least_risk(loss, pair) - np.mean([least_risk(loss, [table]) for table in pair])


def worse_excess(loss, pair, k, method="algorithm1", steps=200_000):
    excess, d = [], pair[0].shape[1] - 1
    task = "classification" if loss == "hinge" else "regression"
    options = {"loss": loss, "radius": 3.0, "step_size": 0.002, "scale": False}
    for table in pair:
        learner = Learner(names(d), k, task=task, method=method, **options)
        for rows in np.split(np.random.default_rng(0).choice(table, steps), 100):
            asked = learner.schedule(len(rows)).indices
            learner.tell_block(np.take_along_axis(rows, asked, axis=1), rows[:, -1])
        excess.append(risk(loss, table, learner.weights) - least_risk(loss, [table]))
    return max(excess)


@pytest.mark.parametrize("pair", [parity_pair(2), parity_pair(4), parity_pair(6), hinge_pair(4)])
def test_a_pair_looks_the_same_with_any_one_sensor_unread(pair):
    for unread in range(pair[0].shape[1] - 1):
        even, odd = (Counter(map(tuple, np.delete(table, unread, axis=1))) for table in pair)
        assert even == odd


def test_theorem_1_one_reading_is_too_few_for_the_squared_loss():
    assert gap("squared", parity_pair(2)) > 1 / 32


@pytest.mark.parametrize("d", [4, 6, 8])
def test_theorem_3_all_but_one_reading_is_too_few_for_the_absolute_loss(d):
    pair = parity_pair(d)
    assert gap("absolute", pair) > d**-1.5 / 60
    with_half_ones, other = pair if d % 4 == 0 else pair[::-1]
    for table, weight in [(with_half_ones, 2 / d), (other, 2 / (d + 2))]:
        best = least_risk("absolute", [table])
        assert risk("absolute", table, np.full(d, weight)) == pytest.approx(best)


@pytest.mark.parametrize("d", [4, 6, 8])
def test_theorem_5_so_it_is_for_the_hinge_loss_by_a_gap_exponential_in_d(d):
    assert 2.0**-d / 4 < gap("hinge", hinge_pair(d)) < d * 2.0**-d


@pytest.mark.parametrize(
    ("loss", "pair"),
    [("squared", parity_pair(2)), ("absolute", parity_pair(4)), ("hinge", hinge_pair(4))],
)
def test_algorithm_1_gets_under_the_gap_only_with_every_reading(loss, pair):
    d = pair[0].shape[1] - 1
    assert worse_excess(loss, pair, d) < gap(loss, pair) / 2
    assert worse_excess(loss, pair, d - 1) > gap(loss, pair)


@pytest.mark.parametrize("method", ["aerr", "aelr"])
def test_two_readings_are_enough_for_the_squared_loss(method):
    pair = [table[:, [0, 1, 0, 1, 2]] for table in parity_pair(2)]  # each sensor twice: k < d
    assert worse_excess("squared", pair, 2, method) < 1 / 32 / 10
    assert worse_excess("squared", pair, 2, "algorithm1") > 1 / 32
