import itertools
import math
from collections import Counter

import numpy as np
import pytest
from scipy.stats import chisquare

from kofd import KofdError, Learner
from playing import correlated, mse, names, play

SUBGRADIENTS = {
    "squared": lambda z: z,
    "absolute": np.sign,
    "hinge": lambda z: -float(z < 1),
    "logistic": lambda z: -1 / (1 + math.exp(z)),
}


def task_of(loss):
    return "classification" if loss in ("hinge", "logistic") else "regression"


def literal(rows, labels, subsets, loss, radius, eta):
    """The paper's pseudo-code, line by line: the margins w·x̃, and the average iterate."""
    w = np.zeros(rows.shape[1])
    iterates, margins = [], []
    for x, y, chosen in zip(rows, labels, subsets, strict=True):
        iterates.append(w)
        x_tilde = sum(x[i] * np.eye(len(x))[i] for i in chosen)
        margins.append(w @ x_tilde)
        if task_of(loss) == "regression":
            phi = SUBGRADIENTS[loss](w @ x_tilde - y)
        else:
            phi = SUBGRADIENTS[loss](y * w @ x_tilde) * y
        moved = w - eta * phi * x_tilde
        w = radius / max(np.linalg.norm(moved), radius) * moved
    return np.array(margins), np.mean(iterates, axis=0)


def paper(d, k, loss, radius, eta, seed=0):
    options = {"loss": loss, "radius": radius, "step_size": eta, "scale": False, "seed": seed}
    return Learner(names(d), k, task=task_of(loss), method="algorithm1", **options)


def run_block(learner, rows, labels):
    subsets = learner.schedule(len(rows)).indices
    return subsets, learner.tell_block(np.take_along_axis(rows, subsets, axis=1), labels).prediction


@pytest.mark.parametrize("loss", SUBGRADIENTS)
@pytest.mark.parametrize(("radius", "eta"), [(100.0, 0.02), (0.3, 0.05), (0.01, 30.0)])
@pytest.mark.parametrize("k", [1, 3, 7])
def test_the_kernel_matches_the_pseudo_code(loss, radius, eta, k):
    rows, labels = correlated(2500, 7)
    labels = np.sign(labels) if task_of(loss) == "classification" else labels
    learner = paper(7, k, loss, radius, eta)
    subsets, predictions = run_block(learner, rows, labels)
    margins, average = literal(rows, labels, subsets, loss, radius, eta)
    served = {"hinge": margins > 0, "logistic": 1 / (1 + np.exp(-margins))}.get(loss, margins)
    np.testing.assert_allclose(predictions, served, rtol=0, atol=1e-9)
    np.testing.assert_allclose(learner.weights, average, rtol=0, atol=1e-9)


@pytest.mark.parametrize("loss", ["absolute", "hinge"])
@pytest.mark.parametrize("unread", [0, 1])
def test_theorem_8_bounds_the_excess_loss_where_zero_weights_break_it(loss, unread):
    d, m, radius = 16, 20_000, 1.0
    rng = np.random.default_rng(0)
    best = np.full(d, radius / math.sqrt(d))

    def sample(n):
        x = rng.choice([-1.0, 1.0], (n, 1)) * best + 0.03 * rng.standard_normal((n, d))
        x /= np.linalg.norm(x, axis=1, keepdims=True)
        return x, x @ best if loss == "absolute" else np.sign(x @ best)

    x, y = sample(20_000)

    def risk(w):
        return np.mean(np.abs(x @ w - y) if loss == "absolute" else np.maximum(0, 1 - y * (x @ w)))

    bound = 2 * radius / math.sqrt(m) + 2 * radius * math.sqrt(unread / d)
    assert risk(np.zeros(d)) - risk(best) > bound
    excess = []
    for seed in range(5):
        learner = paper(d, d - unread, loss, radius, 2 * radius / math.sqrt(m), seed)
        run_block(learner, *sample(m))
        assert np.linalg.norm(learner.weights) <= radius + 1e-12
        excess.append(risk(learner.weights) - risk(best))
    assert np.mean(excess) <= bound


def test_subsets_are_uniform_and_independent_of_the_last():
    subsets = Learner(names(5), 2, method="algorithm1").schedule(50_000).indices
    pairs = Counter(itertools.pairwise(map(frozenset, subsets.tolist())))
    assert len(pairs) == math.comb(5, 2) ** 2
    assert chisquare(list(pairs.values())).pvalue > 0.001


def test_a_block_equals_unscheduled_steps():
    rows, labels = correlated(3000, 8)
    rows[::7, 2] = np.nan
    blocks, steps = (Learner(names(8), 3, method="algorithm1") for _ in range(2))
    assert np.array_equal(run_block(blocks, rows, labels)[1], play(steps, rows, labels))
    assert blocks.save() == steps.save()


def test_a_schedule_fixed_in_pieces_between_steps_equals_one_fixed_at_once():
    whole = Learner(names(8), 3, method="algorithm1").schedule(2000)
    learner, rng = Learner(names(8), 3, method="algorithm1"), np.random.default_rng(0)
    while (step := learner.step) < 1500:
        ahead = max(learner.fixed + int(rng.integers(-2, 9)), 1)
        assert learner.schedule(ahead) == whole[step : step + ahead]
        learner.tell_block(np.ones((min(ahead, rng.integers(1, 7)), 3)))


def test_readings_that_were_not_asked_for_are_not_used():
    rows, labels = correlated(200, 8)
    surveyed = Learner(names(8), 3, method="algorithm1")
    for row, label in zip(rows, labels, strict=True):
        surveyed.tell(dict(zip(names(8), row, strict=True)), label)
    asked = Learner(names(8), 3, method="algorithm1")
    play(asked, rows, labels)
    assert surveyed.save() == asked.save()


def test_the_model_is_in_the_units_of_the_data():
    rows = np.random.default_rng(0).normal([10, -500], [0.1, 40], (20_000, 2))
    labels = 7 + rows @ [30, -0.1]
    learner = Learner(names(2), 2, method="algorithm1")
    run_block(learner, rows, labels)
    assert learner.weights == pytest.approx([30, -0.1], rel=0.05)
    assert mse(learner.model.offset + learner.model.margins(rows), labels) < 0.01 * labels.var()


def test_a_diverging_step_size_stays_finite():
    rows, labels = correlated(500, 4)
    learner = Learner(names(4), 2, method="algorithm1", step_size=1e30, scale=False)
    assert np.isfinite(run_block(learner, 1e29 * rows, labels)[1]).all()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"task": "field"}, "needs labels"),
        ({"loss": "hinge"}, "classification"),
        ({"costs": {"s0": 2}}, "does not take costs"),
    ],
)
def test_what_it_cannot_honour_is_refused(options, cause):
    with pytest.raises(KofdError, match=cause):
        Learner(names(4), 2, method="algorithm1", **options)
