"""The compiled shortcut agrees with the general path, or gives the block up to it."""

import numpy as np
import pytest

from kofd.recording import scanner


@pytest.fixture
def both_ways(reading, monkeypatch, small_blocks):
    """Compares the two paths, and returns the share of blocks that the scanner took."""

    def compare(text):
        taken, scan = [], scanner.Scanner.__call__
        general = reading(text)
        with monkeypatch.context() as patch:
            patch.setattr("kofd.recording.gathering.SCAN_FROM", 0)
            patch.setattr(scanner.Scanner, "__call__", lambda *a: taken.append(s := scan(*a)) or s)
            quick = reading(text)
        assert (quick.account, quick.summaries()) == (general.account, general.summaries())
        np.testing.assert_array_equal(quick.load().values, general.load().values)
        np.testing.assert_array_equal(quick.load().times, general.load().times)
        return np.mean([scanned is not None for scanned in taken])

    return compare


def lines(seed, unit="s", rows=1500):
    random = np.random.default_rng(seed)
    micros = np.sort(random.integers(-2 * 10**15, 4 * 10**15, rows))
    stamps = np.datetime_as_string(micros.astype("M8[us]"), unit)
    cells = random.normal(size=(rows, 3)) * 10.0 ** random.integers(-3, 6, (rows, 3))
    return ["time,record,a,b,c"] + [
        f"{stamp},{n},"
        + ",".join(f"{v:.{random.integers(9)}f}" * (random.random() > 0.1) for v in row)
        for n, (stamp, row) in enumerate(zip(stamps, cells, strict=True))
    ]


@pytest.mark.parametrize("unit", ["s", "ms", "us"])
def test_plain_blocks_give_the_same_bits(both_ways, unit):
    assert both_ways("\n".join(lines(0, unit))) == 1


def test_decimal_commas_and_epoch_times(both_ways):
    assert both_ways("\n".join(lines(1)).replace(",", ";").replace(".", ",")) == 1
    assert both_ways("time a\n" + "".join(f"{1.7e9 + n / 4} {n % 7}\n" for n in range(900))) == 1


@pytest.mark.parametrize("seed", range(5))
def test_blocks_with_stray_bytes_are_given_up(both_ways, seed):
    random, rows = np.random.default_rng(seed), lines(seed)
    for row in range(100, len(rows), 60):
        at = random.integers(len(rows[row]))
        stray = random.choice([*",.-+e #x\n9", "", "é", "1" * 20])
        rows[row] = rows[row][:at] + stray + rows[row][at + 1 :]
    assert 0 < both_ways("\n".join(rows)) < 1
