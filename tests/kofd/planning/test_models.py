import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

from kofd import KofdError, covariance, planning, recording


def table(**columns):
    return recording.read_table(pd.DataFrame(columns))


def scattered(n):
    return planning.Sites(tuple(f"s{i}" for i in range(n)), np.random.default_rng(0).random((n, 2)))


def matern(distance):
    return (1 + 3**0.5 * distance) * np.exp(-(3**0.5) * distance)


def regions(rows=600):
    """Three regions of four sensors. Each region has its own weather."""
    rng = np.random.default_rng(0)
    values = rng.standard_normal((rows, 3)).repeat(4, axis=1) + rng.normal(0, 0.3, (rows, 12))
    return pd.DataFrame(values, columns=[f"{region}{i}" for region in "abc" for i in range(4)])


def plan_from(frame, k, **options):
    return planning.plan(planning.from_history(recording.read(frame), size=k, **options), k)


@pytest.mark.parametrize(("n", "tolerance"), [(40, 1e-6), (900, 0.04)])
def test_a_plan_from_coordinates_agrees_with_kriging(n, tolerance):
    sites = scattered(n)
    model = planning.from_coordinates(sites, length_scale=0.3, field_std=2, noise=0.5)
    plan = planning.plan(model, 5, built=["s1"])  # a time limit would make the sites vary
    whole, read = 4 * matern(cdist(sites.coordinates, sites.coordinates) / 0.3), plan.network
    among = whole[np.ix_(read, read)] + 0.25 * np.eye(6)
    left = np.diag(whole - whole[:, read] @ np.linalg.solve(among, whole[read]))
    assert plan.remaining_std == pytest.approx(np.sqrt(left), rel=tolerance)
    assert plan.objective == pytest.approx(left.mean() / 4, rel=tolerance)
    assert plan.lower_bound <= plan.objective == pytest.approx(plan.stages[-1].expected)


def test_many_sites_need_no_square_matrix():
    sites = scattered(20_000)
    tracemalloc.start()
    plan = planning.plan(planning.from_coordinates(sites), 5, time_limit=0.1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(plan.chosen) == 5
    assert peak < 20_000**2 * 8 / 10


def test_the_least_distance_is_in_km_over_the_ground_across_the_date_line():
    sites = planning.sites_from(table(site=["w", "e"], lat=[60, 60], lon=[179.5, 180.5]))
    model = planning.from_coordinates(sites)
    assert len(planning.plan(model, 2, min_distance=55.5).chosen) == 2
    with pytest.raises(KofdError, match="apart"):
        planning.plan(model, 2, min_distance=55.7)


def test_on_a_straight_road_the_graph_field_is_the_matern_field():
    x = np.arange(281) / 20
    sites = planning.sites_from(table(id=range(281), x=x, y=0 * x))
    edges = table(source=range(280), target=range(1, 281))
    rows = planning.from_coordinates(sites, edges=edges, length_scale=1).rows
    assert (rows @ rows[140])[100:180] == pytest.approx(matern(abs(x - 7))[100:180], abs=0.005)


def test_roads_that_do_not_meet_each_get_a_site_however_close_they_run():
    names = [f"{road}{i}" for road in "ab" for i in range(5)]
    sites = planning.sites_from(table(site=names, x=[*range(5)] * 2, y=[0] * 5 + [0.01] * 5))
    edges = table(**{"from": names[:4] + names[5:9], "to": names[1:5] + names[6:]})
    plan = planning.plan(planning.from_coordinates(sites, edges=edges, length_scale=3), 2)
    assert sorted(plan.names(plan.chosen)) == ["a2", "b2"]


def test_lengths_in_metres_are_refused():
    sites = planning.sites_from(table(site=["a", "b"], lat=[50, 50.01], lon=[0, 0]))
    with pytest.raises(KofdError, match="Give it in km"):
        planning.from_coordinates(sites, edges=table(u=["a"], v=["b"], length=[1200]))


def test_a_history_puts_a_site_in_each_region_and_its_error_holds_up():
    plan = plan_from(regions(2000), 3)
    assert sorted(name[0] for name in plan.names(plan.chosen)) == ["a", "b", "c"]
    for stage in plan.stages:
        assert stage.held_out == pytest.approx(stage.expected, rel=0.15)
    assert plan.assess(["a0", "a1", "a2"]).held_out > 4 * plan.stages[-1].held_out


def test_the_held_out_rows_do_not_reach_the_choice():
    frame = regions()
    before = plan_from(frame, 3)
    frame.iloc[480:] = np.random.default_rng(1).normal(0, 2, (120, 12))
    after = plan_from(frame, 3)
    assert (after.chosen.tolist(), after.objective) == (before.chosen.tolist(), before.objective)
    assert after.stages[-1].held_out > 10 * before.stages[-1].held_out


def test_units_and_a_spike_do_not_change_the_plan():
    frame = regions()
    before = plan_from(frame, 3)
    frame["a0"], frame["b1"] = frame["a0"] * 1e-6, frame["b1"] * 50 + 1.7e9
    assert plan_from(frame, 3).objective == pytest.approx(before.objective)
    frame.loc[7, "c2"] = 1000
    assert plan_from(frame, 3).objective < 1.3 * before.objective


def test_sensors_that_agree_fail_or_never_vary_are_not_worth_a_site():
    frame = regions().assign(twin=lambda f: f["a0"], stuck=14.62, dead=np.nan)
    frame.loc[:2, "dead"] = [1.0, 2.0, 3.0]
    frame.loc[np.random.default_rng(0).random(600) < 0.7, ["b0", "b1", "b2"]] = np.nan
    plan = plan_from(frame, 4)
    chosen = set(plan.names(plan.chosen))
    assert "b3" in chosen
    assert not chosen & {"stuck", "dead"}
    assert not chosen >= {"a0", "twin"}
    assert "'dead'" in plan.model.notes[0]


def test_gaps_do_not_weaken_the_correlations():
    values = regions(3000).to_numpy(copy=True)
    whole = np.cov(values.T)
    values[np.random.default_rng(1).random(values.shape) < 0.4] = np.nan
    assert covariance.moments(values)[1] == pytest.approx(whole, abs=0.06)


def test_a_reconstruction_uses_the_sites_that_reported():
    values = regions(50).to_numpy(copy=True)
    whole, read = np.cov(values.T), np.array([0, 1, 5, 9])
    values[np.random.default_rng(1).random(values.shape) < 0.4] = np.nan
    estimates = covariance.reconstruct(values, read, whole, np.full(12, 0.1))
    for row, estimate in zip(values, estimates, strict=True):
        seen = read[~np.isnan(row[read])]
        among = whole[np.ix_(seen, seen)] + 0.1 * np.eye(len(seen))
        expected = whole[:, seen] @ np.linalg.solve(among, row[seen])
        expected[seen] = row[seen]
        assert estimate == pytest.approx(expected)


def test_a_sensor_too_sparse_to_model_does_not_lower_the_expected_error():
    frame = regions()
    sparse = frame.assign(new=frame["a0"].where(frame.index < 5))
    assert plan_from(sparse, 3).objective == pytest.approx(plan_from(frame, 3).objective)
