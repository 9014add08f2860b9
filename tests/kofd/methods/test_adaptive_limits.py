"""Costs, longest gaps, and sensors that are always or never read."""

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from kofd import KofdError, Learner
from playing import answer, correlated, names

ROWS, LABELS = correlated(1500, 8)


def queries(learner, steps, ahead=1):
    asked = []
    while len(asked) < steps:
        for query in learner.schedule(ahead):
            learner.tell(answer(query, ROWS[query.step]), LABELS[query.step])
            asked.append(query.sensors)
    return asked


def longest_gap(asked, sensor):
    return np.diff([-1, *(t for t, query in enumerate(asked) if sensor in query), len(asked)]).max()


def test_a_query_spends_the_budget_and_no_more():
    costs = dict(zip(names(8), [0.1, 0.2, 0.3, 0.1, 0.2, 0.5, 0.2, 0.3], strict=True))
    for query in queries(Learner(names(8), 0.6, costs=costs), 300):
        left = 0.6 - sum(costs[sensor] for sensor in query)
        assert -1e-9 < left < min(cost for sensor, cost in costs.items() if sensor not in query)


def test_of_two_equal_sensors_the_cheaper_is_read():
    rng = np.random.default_rng(0)
    learner, dear = Learner(["dear", "cheap", "other"], 3, costs={"dear": 3}), 0
    for t, (a, b) in enumerate(rng.standard_normal((600, 2))):
        row, query = {"dear": a, "cheap": a, "other": b}, learner.ask()
        learner.tell({sensor: row[sensor] for sensor in query.sensors}, a + b)
        dear += t >= 200 and "dear" in query.sensors
    assert dear < 40


def test_a_dear_sensor_is_read_when_it_alone_tells_the_label():
    rows = np.random.default_rng(0).standard_normal((800, 5))
    learner, dear = Learner(names(5), 3, costs={"s0": 3}), 0
    for t, row in enumerate(rows):
        dear += t >= 400 and "s0" in learner.ask().sensors
        learner.tell(answer(learner.ask(), row), row[0])
    assert dear > 350


@pytest.mark.parametrize("ahead", [1, 7, 100])
def test_a_gap_that_takes_the_whole_budget_is_kept(ahead):
    asked = queries(Learner(names(8), 2, max_gap=4), 200, ahead)
    assert max(longest_gap(asked, sensor) for sensor in names(8)) == 4


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    gaps=st.dictionaries(st.sampled_from(names(8)), st.integers(1, 40), min_size=1),
    budget=st.integers(1, 3),
    ahead=st.integers(1, 30),
)
def test_gaps_that_need_half_the_budget_or_less_are_always_kept(gaps, budget, ahead):
    assume(sum(1 / gap for gap in gaps.values()) <= budget / 2)
    asked = queries(Learner(names(8), budget, max_gap=gaps), 130, ahead)
    assert max(map(len, asked)) == budget
    assert all(longest_gap(asked, sensor) <= gap for sensor, gap in gaps.items())


def test_all_the_limits_hold_together():
    costs = {"s0": 2, "s1": 0.5, "s2": 2.5}
    learner = Learner(names(8), 3, costs=costs, max_gap=6, always=["s1"], never=["s7"])
    asked = queries(learner, 300, 5)
    assert all(sum(costs.get(sensor, 1) for sensor in query) <= 3 for query in asked)
    assert all("s1" in query and "s7" not in query for query in asked)
    assert max(longest_gap(asked, sensor) for sensor in names(7)) <= 6


def test_a_compulsory_sensor_is_not_asked_for_while_it_is_excluded():
    learner = Learner(names(8), 3, always=["s0"], max_gap={"s1": 2})
    learner.exclude(["s0", "s1"])
    asked = queries(learner, 50)[1:]
    assert all(len(query) == 3 and not {"s0", "s1"} & set(query) for query in asked)
    learner.exclude([])
    assert all("s0" in query for query in queries(learner, 20)[1:])


@pytest.mark.parametrize(
    ("budget", "options", "reason"),
    [
        (2, {"always": ["s0", "s1", "s2"]}, "always read cost 3, over the budget of 2"),
        (2, {"always": ["s0"], "never": ["s0"]}, "'s0' is in both"),
        (2, {"max_gap": {"s0": 5}, "never": ["s0"]}, "'s0' is in both never and max_gap"),
        (2, {"max_gap": 3}, "need a budget of 2.667 a step, but it is 2"),
        (2, {"max_gap": 99, "always": ["s0"], "costs": {"s1": 1.5}}, "needs 's1', which costs 1.5"),
        (1, {"max_gap": {"s0": 2, "s1": 3, "s2": 100}}, "no timetable"),
        (0.5, {"costs": {"s0": 0.7}}, "buys no reading: the cheapest costs 0.7"),
        (2, {"never": names(8)}, "never"),
        (2, {"loss": "absolute"}, "does not take loss"),
        (2, {"radius": 1.0}, "does not take radius"),
        (2, {"step_size": 0.1}, "does not take step_size"),
        (2, {"scale": False}, "does not take scale"),
    ],
)
def test_limits_that_cannot_be_met_are_refused_with_the_reason(budget, options, reason):
    with pytest.raises(KofdError, match=reason):
        Learner(names(8), budget, **options)


def test_a_label_window_that_would_not_fit_in_memory_is_refused():
    with pytest.raises(KofdError, match="too long for 1000 sensors; the most is 268435"):
        Learner(names(1000), 5, label_window=1_000_000)
