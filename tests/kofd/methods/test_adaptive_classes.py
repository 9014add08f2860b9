"""The adaptive learner's chances of a class."""

import numpy as np
import pytest
from scipy.stats import norm

from kofd import Learner
from playing import correlated, mse, names, play


def classifier(d, k):
    return Learner(names(d), k, task="classification")


def exceedances(steps, d):
    """Rows, a class that is rare and nearly certain given all of a row, and its true chance."""
    rng = np.random.default_rng(0)
    rows = rng.standard_normal((steps, d))
    margin = rows[:, 0] - rows[:, 1] + rows[:, 2] - 2.8
    return rows, (margin + 0.3 * rng.standard_normal(steps) > 0) * 1.0, norm.cdf(margin / 0.3)


def test_the_first_alarm_ever_is_believed_from_its_second_step():
    classes = np.repeat([0.0, 1.0], [2000, 20])
    chances = play(classifier(6, 2), correlated(2020, 6)[0], classes)
    assert chances[2000] < 0.01
    assert chances[2001:].min() > 0.5


def test_lone_alarms_soon_stop_being_taken_for_lasting_ones():
    classes = (np.arange(6000) % 701 == 700) * 1.0
    chances = play(classifier(6, 2), correlated(6000, 6)[0], classes)
    assert chances[701::701][-3:].max() < 0.15


def test_a_surprise_is_not_held_once_labels_have_stopped():
    classes = np.repeat([0.0, 1.0, np.nan], [2000, 1, 20])
    assert play(classifier(6, 2), correlated(2021, 6)[0], classes)[-1] < 0.1


@pytest.mark.parametrize("d", [3, 70])
def test_a_rare_exceedance_is_predicted_nearly_as_well_as_by_its_true_chance(d):
    rows, classes, truth = exceedances(6000, d)
    chances = play(classifier(d, d), rows, classes)
    excess = mse(chances[3000:], classes[3000:]) - mse(truth[3000:], classes[3000:])
    assert excess < 0.12 * classes.var()


def test_the_boundary_outlasts_a_change_of_sensors_and_a_restart():
    rows, classes, _ = exceedances(3300, 4)
    learner = classifier(4, 4)
    play(learner, rows[:3000], classes)
    changed = Learner.load(learner.save())
    changed.set_sensors(["s3", "s2", "s1", "s0"])
    before, after = (play(each, rows[3000:], classes[3000:]) for each in (learner, changed))
    assert np.abs(after - before).max() < 0.05
