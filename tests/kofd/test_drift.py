import numpy as np
import pytest

from kofd import Learner
from kofd.drift import DriftWatch
from playing import correlated, names, play


def reports(losses):
    watch = DriftWatch()
    return [step for step, loss in enumerate(losses.tolist()) if watch.update(loss)]


def noise(steps, seed=0):
    return np.random.default_rng(seed).standard_normal(steps) ** 2


def test_steady_losses_are_no_drift_even_with_heavy_tails():
    assert reports(noise(50_000)) == []
    assert reports(np.random.default_rng(0).standard_t(2, 50_000) ** 2) == []
    assert reports(np.zeros(5000)) == []


def test_a_learning_curve_is_no_drift():
    assert reports(noise(10_000) * (1 + 1000 * np.exp(-np.arange(10_000) / 300))) == []


@pytest.mark.parametrize("step", [0, 255, 3000])
def test_a_spike_is_no_drift_and_hides_none(step):
    losses = noise(4000)
    losses[step] = 1e60
    losses[3500:] *= 30
    (reported,) = reports(losses)
    assert 3500 < reported < 3600


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("recovery", [50, 1000, np.inf])
def test_each_lasting_shift_is_reported_once(seed, recovery):
    level = np.concatenate([np.ones(2000), 1 + 100 * np.exp(-np.arange(8000) / recovery)])
    first, second = reports(noise(20_000, seed) * np.concatenate([level, level[-1] * level]))
    assert 2000 < first < 2100
    assert 12_000 < second < 12_100


@pytest.mark.parametrize("unit", [1e-40, 1e40])
def test_units_make_no_difference(unit):
    losses = noise(4000) * np.repeat([1, 30], 2000)
    assert reports(unit * losses) == reports(losses) != []


def adaptive_reports(rows, labels):
    return reports((play(Learner(names(6), 3), rows, labels) - labels) ** 2)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("offset", "slope"), [(3, -1), (0, -1), (3, 1), (0, 2)])
def test_a_lasting_shift_in_the_relation_is_one_drift_of_the_adaptive_learner(seed, offset, slope):
    rows, labels = correlated(4000, 6, seed)
    labels[1500:] = offset + slope * labels[1500:]
    (reported,) = adaptive_reports(rows, labels)
    assert 1500 < reported < 1600


@pytest.mark.parametrize("where", ["reading", "label"])
def test_a_spike_is_no_drift_of_the_adaptive_learner(where):
    rows, labels = correlated(4000, 6)
    (rows if where == "reading" else labels)[[500, 1500, 3000]] += 1000
    assert adaptive_reports(rows, labels) == []
