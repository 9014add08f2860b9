import itertools

import numpy as np
import pytest

from kofd import KofdError
from kofd.wind import Wind


def correlation(a, b):
    return np.corrcoef(a, b)[0, 1]


def test_the_seed_fixes_the_speeds_however_they_are_taken():
    whole, wind = Wind(40, seed=1).take(2000), Wind(40, seed=1)
    assert np.array_equal(whole, np.vstack([wind.take(n) for n in (1, 0, 700, 1299)]))
    assert np.array_equal(whole, list(itertools.islice(Wind(40, seed=1), 2000)))
    assert not np.array_equal(whole, Wind(40, seed=2).take(2000))


@pytest.mark.parametrize("seed", range(3))
def test_it_is_like_real_wind(seed):
    wind = Wind(30, seed)
    speeds = wind.take(24 * 1000)
    assert len(set(wind.names)) == 30
    assert 0 < speeds.min() < np.median(speeds) < speeds.mean() < speeds.max() < 45
    assert correlation(speeds[1:, 0], speeds[:-1, 0]) > 0.85
    assert speeds[15::24].mean() > 1.1 * speeds[3::24].mean()

    km = np.column_stack([111 * wind.latitudes, 67 * wind.longitudes])
    apart, together = np.linalg.norm(km[:, None] - km, axis=2), np.corrcoef(speeds.T)
    assert together[(apart > 0) & (apart < 40)].mean() > together[apart > 180].mean() + 0.15


def test_the_weather_moves_east():
    wind = Wind(30)
    speeds = wind.take(20_000)
    west, east = speeds[:, wind.longitudes.argmin()], speeds[:, wind.longitudes.argmax()]
    assert correlation(west[:-6], east[6:]) > correlation(east[:-6], west[6:]) + 0.1


@pytest.mark.parametrize(("d", "seed", "cause"), [(0, 0, "masts is 0"), (3, -1, "seed is -1")])
def test_bad_arguments_are_refused(d, seed, cause):
    with pytest.raises(KofdError, match=cause):
        Wind(d, seed)
