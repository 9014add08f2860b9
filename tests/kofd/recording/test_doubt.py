"""Files that could be misread without a word."""

import numpy as np
import pytest

from kofd import KofdError
from recordings import values

MINUTES = [f"2024-05-01 10:{minute:02}" for minute in range(20)]


def table(ids, columns=1, apart=0):
    return [
        f"{time}:{place * apart:02},{name}{f',{step}.{place}5' * columns}\n"
        for step, time in enumerate(MINUTES)
        for place, name in enumerate(ids)
    ]


@pytest.mark.parametrize(
    ("lines", "key", "sensors"),
    [
        (table([101, 102, 103]), "c2", 3),
        (sorted(table([101, 102, 103]), key=lambda line: line.split(",")[1]), "c2", 3),
        (table([7, 2, 3], apart=1), "c2", 3),
        (table("ABC", columns=2, apart=1), "c2", 6),
        (["time,anemometer,speed\n", *table([101, 102, 103])], "anemometer", 3),
    ],
)
def test_a_table_that_may_be_long_is_refused_until_a_flag_settles_it(reading, lines, key, sensors):
    text = "".join(lines)
    with pytest.raises(KofdError, match=f"--sensor-column {key} if so"):
        reading(text)
    long = reading(text, sensor_column=key, period="1min")
    assert (long.rows, len(long.sensors), long.missing) == (20, sensors, 0)
    assert reading(text, sensor_column="none").rows == 60


@pytest.mark.parametrize("header", ["", "time,a,b\n"])
@pytest.mark.parametrize("per_minute", [1, 3])
def test_whole_numbers_that_are_readings(reading, header, per_minute):
    draws = np.random.default_rng(0).integers(2, 6, (20, per_minute))
    rows = [f"{t},{x},{x / 7}\n" for t, xs in zip(MINUTES, draws, strict=True) for x in xs]
    assert len(reading(header + "".join(rows)).sensors) == 2


@pytest.mark.parametrize("start", ["1970-01-01 00", "1969-12-31 19", "2000-01-01 00"])
def test_a_clock_that_was_reset_is_refused(reading, start):
    stamps = [*MINUTES[:5], f"{start}:00", f"{start}:01", *MINUTES[7:]]
    text = "time,a\n" + "".join(f"{time},{n}.5\n" for n, time in enumerate(stamps))
    with pytest.raises(KofdError, match=r"reset: after 2024-05-01 10:04.*--time none.*2 rows"):
        reading(text)
    assert values(reading(text, time="none")) == [[n + 0.5] for n in range(20)]


def test_years_that_were_joined_out_of_order_are_sorted(reading):
    months = [f"{year}-{month:02}-01" for year in (1973, 1970) for month in range(1, 13)]
    text = "time,a\n" + "".join(f"{time},{n}.5\n" for n, time in enumerate(months))
    assert values(reading(text))[0] == [12.5]


def test_names_that_differ_in_a_byte_that_does_not_decode_stay_apart(reading):
    rows = "".join(f"{time},B{letter},1.5\n" for time in MINUTES for letter in "éè")
    recording = reading(("time,site,value\n" + rows).encode("cp1252"), encoding="utf-8")
    assert recording.sensors == (r"B\xe9", r"B\xe8")


def test_a_dash_is_no_unit(reading):
    rows = "".join(f"{time},1.5,2.5\n" for time in MINUTES)
    assert reading("time,a,b\n-,m/s,-\n" + rows).units == {"a": "m/s"}
