"""AERR and AELR."""

import math

import msgspec
import numpy as np
import pytest

from kofd import KofdError, Learner, methods, queries
from kofd.methods.unbiased import PLACE
from kofd.settings import Settings
from playing import correlated, mse, names, play

both = pytest.mark.parametrize("name", ["aerr", "aelr"])


class LiteralAerr:
    def __init__(self, d, radius, eta):
        self.w, self.radius, self.eta = np.zeros(d), radius, eta

    def chances(self):
        return self.w**2 / np.sum(self.w**2)

    def step(self, gradient):
        v = self.w - self.eta * gradient
        self.w = v * self.radius / max(np.linalg.norm(v), self.radius)


class LiteralAelr:
    def __init__(self, d, radius, eta):
        self.w, self.radius, self.eta = np.zeros(d), radius, eta
        self.plus, self.minus = np.ones(d, np.longdouble), np.ones(d, np.longdouble)

    def chances(self):
        return np.abs(self.w) / np.sum(np.abs(self.w))

    def step(self, gradient):
        clipped = np.clip(gradient, -1 / self.eta, 1 / self.eta)
        self.plus *= np.exp(-self.eta * clipped)
        self.minus *= np.exp(self.eta * clipped)
        w = self.radius * (self.plus - self.minus) / np.sum(self.plus + self.minus)
        self.w = w.astype(float)


def paper(name, d, k, radius, eta):
    options = {"method": name, "radius": radius, "step_size": eta, "scale": False}
    return methods.build(Settings.check({"sensors": names(d), "budget": k, **options}))


def one_step(method, step, x, y, ahead=0, available=None):
    """Play a query that was drawn so many steps ahead, and return its sensors and its j."""
    plan = queries.blank(method, ahead + 1)
    method.choose(
        step - ahead, plan, ahead, np.ones(len(x), bool) if available is None else available
    )
    plan = plan.rows(ahead)
    asked = plan.sensors[0]
    method.observe(step, plan, asked, np.where(asked >= 0, x[asked], np.nan))
    method.learn(step, y)
    place = int(plan.notes[0, PLACE])
    return asked, asked[place] if place >= 0 else None


def iterate(method):
    return method.core["shrink"] * method.entries["raw"]


def train(learner, rows, labels, block=100):
    for start in range(0, len(rows), block):
        part = slice(start, start + block)
        asked = learner.schedule(len(rows[part])).indices
        learner.tell_block(np.take_along_axis(rows[part], asked, axis=1), labels[part])
    return learner


def whole_row_loss(learner, rows, labels):
    return mse(learner.model.offset + learner.model.margins(rows), labels)


@pytest.mark.parametrize(("name", "literal"), [("aerr", LiteralAerr), ("aelr", LiteralAelr)])
@pytest.mark.parametrize(("radius", "eta"), [(2.0, 0.001), (0.3, 0.01), (0.01, 30.0)])
@pytest.mark.parametrize("k", [2, 4, 7])
def test_the_kernel_matches_the_pseudo_code(name, literal, radius, eta, k):
    d = 7
    method, oracle, iterates = paper(name, d, k, radius, eta), literal(d, radius, eta), []
    for t, (x, y) in enumerate(zip(*correlated(1500, d), strict=True)):
        iterates.append(oracle.w)
        asked, j = one_step(method, t, x, y)
        x_tilde = d / (k - 1) * sum(x[i] * np.eye(d)[i] for i in asked[: k - 1])
        phi = -y if j is None else oracle.w[j] * x[j] / oracle.chances()[j] - y
        oracle.step(phi * x_tilde)
    np.testing.assert_allclose(iterate(method), oracle.w, rtol=0, atol=1e-7 * radius)
    np.testing.assert_allclose(method.average(), np.mean(iterates, 0), rtol=0, atol=1e-7 * radius)


@both
@pytest.mark.parametrize(("ahead", "unavailable"), [(0, []), (3, []), (0, [1]), (3, [0, 1, 2])])
def test_the_gradient_is_unbiased(name, ahead, unavailable):
    d, eta, runs = 5, 0.002, 6000
    x, y = np.array([1.0, -2.0, 0.5, 1.5, -1.0]), 0.2
    method = paper(name, d, 3, 20.0 if name == "aerr" else 5.0, eta)
    for t in range(300):
        one_step(method, t, x, 3.0)
    w, start = iterate(method), {key: array.copy() for key, array in method.state.items()}
    available = ~np.isin(range(d), unavailable)

    def position():
        return iterate(method) if name == "aerr" else method.theta[:-1].copy()

    before, gradients = position(), []
    for t in range(300, 300 + runs):
        asked, _ = one_step(method, t, x, y, ahead, available)
        assert available[asked[asked >= 0]].all()
        gradients.append((before - position()) / eta)
        for key, array in method.state.items():
            array[:] = start[key]
    x = x * available
    error = 4 * np.std(gradients, axis=0) / math.sqrt(runs) + 1e-9
    assert (np.abs(np.mean(gradients, axis=0) - (w @ x - y) * x) <= error).all()
    assert error.max() < 0.2 * abs(w @ x - y)


@both
def test_the_excess_loss_falls_at_least_as_the_root_of_the_steps(name):
    d, k, best = 8, 3, np.array([0.5, -0.3, 0.1, 0, 0, 0, 0, 0])
    rng, excess = np.random.default_rng(0), {}
    for m in (1000, 100_000):
        if name == "aerr":
            size, eta = 1 / math.sqrt(d), math.sqrt((k - 1) / (2 * d * m))  # ‖x‖₂ = 1
        else:
            size, eta = 1.0, math.sqrt(2 * (k - 1) * math.log(2 * d) / (5 * d * m)) / 4  # ‖x‖∞ = 1
        losses = []
        for seed in range(4):
            rows = rng.choice([-size, size], (m, d))
            options = {"radius": 1.0, "step_size": eta, "scale": False, "seed": seed}
            w = train(Learner(names(d), k, method=name, **options), rows, rows @ best).weights
            assert np.linalg.norm(w, 2 if name == "aerr" else 1) <= 1 + 1e-9
            losses.append(size**2 * np.sum((w - best) ** 2) / 2)
        excess[m] = np.mean(losses)
    assert excess[100_000] < excess[1000] / 10
    assert excess[100_000] < 0.05 * size**2 * np.sum(best**2) / 2  # the excess at w = 0


@both
@pytest.mark.parametrize("block", [100, 20_000])
def test_it_converges_where_algorithm_1_cannot_however_far_ahead_it_is_scheduled(name, block):
    rows, labels = correlated(100_000, 6)
    rows, labels = 50 + 3 * rows, 7 - 2 * labels
    ours, theirs = (
        whole_row_loss(train(Learner(names(6), 2, method=m), rows, labels, block), rows, labels)
        for m in (name, "algorithm1")
    )
    design = np.column_stack([rows, np.ones(len(rows))])
    least = mse(design @ np.linalg.lstsq(design, labels)[0], labels)
    assert ours < least + 0.02 * labels.var() < theirs / 10


@both
def test_the_weights_converge_with_late_labels_and_after_the_sensors_change(name):
    rows, labels = correlated(30_000, 6)
    learner = Learner(names(6), 3, method=name)
    late = np.concatenate([np.full(1000, np.nan), labels[:-1000]])
    for part in np.split(np.arange(len(rows)), 300):
        values = np.take_along_axis(rows[part], learner.schedule(100).indices, axis=1)
        learner.tell_block(values, late[part], delay=1000)
    weights = learner.weights
    assert whole_row_loss(learner, rows, labels) < 0.07
    learner.set_sensors(names(7)[::-1])
    assert learner.weights == pytest.approx([0, *weights[::-1]])
    rows = np.column_stack([np.zeros(len(rows)), rows[:, ::-1]])
    assert whole_row_loss(train(learner, rows, labels), rows, labels) < 0.07


@both
def test_a_query_that_was_cut_short_does_not_move_the_weights(name):
    rows, labels = correlated(300, 6)
    learner = train(Learner(names(6), 4, method=name, scale=False, radius=1), rows, labels)
    learner.schedule(20)
    learner.configure(msgspec.structs.replace(learner.settings, budget=2))
    weights = learner.weights
    play(learner, rows[:20], labels)
    assert np.array_equal(learner.weights, weights)
    play(learner, rows[:1], labels)
    assert not np.array_equal(learner.weights, weights)


def test_aelr_finds_a_few_sensors_among_many_sooner_than_aerr():
    rows = np.random.default_rng(0).standard_normal((40_000, 100))
    labels = rows[:, 0] - rows[:, 1]
    ridge, lasso = (
        whole_row_loss(train(Learner(names(100), 5, method=m), rows, labels), rows, labels)
        for m in ("aerr", "aelr")
    )
    assert lasso < min(ridge / 2, 0.1 * labels.var())


@both
def test_the_model_of_unbalanced_classes_has_their_mean_as_its_offset(name):
    rows, labels = correlated(20_000, 4)
    classes = np.where(labels > 1, 1.0, -1.0)
    learner = train(Learner(names(4), 2, method=name, task="classification"), rows, classes)
    assert learner.model.offset == pytest.approx(classes.mean())
    assert whole_row_loss(learner, rows, classes) < 0.65 * classes.var()


@both
def test_a_diverging_step_size_stays_finite(name):
    rows, labels = correlated(2000, 4)
    learner = Learner(names(4), 2, method=name, step_size=1e30, radius=1e30, scale=False)
    assert np.isfinite(play(learner, 1e29 * rows, labels)).all()
    assert np.isfinite(learner.weights).all()


@both
@pytest.mark.parametrize(
    ("budget", "options", "cause"),
    [
        (1, {}, "budget of at least 2"),
        (2, {"loss": "absolute"}, "only the squared loss"),
        (2, {"scale": False}, "needs a radius"),
        (2, {"task": "field"}, "needs labels"),
    ],
)
def test_what_it_cannot_honour_is_refused(name, budget, options, cause):
    with pytest.raises(KofdError, match=cause):
        Learner(names(4), budget, method=name, **options)
