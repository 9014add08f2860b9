"""Placement from a history, beside PySensors and a random choice.

    python benchmarks/placement.py DATA/streams

Five networks, each at the accuracy scoreboard's budget and at twice that. Every tool chooses from
the first half of the rows (of at most 6,000), standardised. The same ridge regression then
estimates all sensors from the chosen ones, and is scored on the second half. Needs the dependency
group `bench-design`.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
import pysensors
from threadpoolctl import threadpool_limits

from kofd import planning, recording

BUDGETS = {
    "irish_wind": 2,
    "us_metar_wind": 6,
    "brittany_wind": 4,
    "beijing_pm25": 4,
    "la_traffic": 20,
}
MAX_ROWS = 6000
RIDGE = 0.01  # on standardised sensors
RANDOM_CHOICES = 50
TOOLS = ("kofd", "PySensors, SVD basis", "PySensors, identity basis", "Random")
SCALES = (
    "Scaled by each sensor's held-out variance, as on the scoreboard",
    "Scaled by its variance in the first half",
    "In the sensors' own units",
)


def squared_errors(train, test, chosen):
    """Each sensor's squared error, NaN in the gaps. A chosen sensor's reading counts as exact."""
    filled = np.nan_to_num(train)
    covariance = filled.T @ filled / len(filled)
    estimate = np.zeros(test.shape)
    patterns, pattern_of = np.unique(~np.isnan(test[:, chosen]), axis=0, return_inverse=True)
    for number, pattern in enumerate(patterns):
        rows, read = np.flatnonzero(pattern_of == number), np.asarray(chosen)[pattern]
        among = covariance[np.ix_(read, read)] + RIDGE * np.eye(len(read))
        estimate[rows] = test[np.ix_(rows, read)] @ np.linalg.solve(among, covariance[read])
        estimate[np.ix_(rows, read)] = test[np.ix_(rows, read)]
    return (estimate - test) ** 2


def kofd_choice(train, k):
    history = recording.read(pd.DataFrame(train).add_prefix("s"))
    assert len(history.sensors) == train.shape[1]
    return planning.plan(planning.from_history(history, holdout=0, size=k), k).chosen


def pysensors_choice(train, k, basis):
    model = pysensors.SSPOR(basis=basis, n_sensors=k)
    return model.fit(np.nan_to_num(train), quiet=True, seed=0).get_selected_sensors()


def errors(path, k):
    """By tool, the mean squared error in each of the SCALES."""
    values = pd.read_csv(path, nrows=MAX_ROWS).drop(columns="time", errors="ignore").to_numpy(float)
    half = len(values) // 2
    spread = np.nanstd(values[:half], axis=0)
    values = (values - np.nanmean(values[:half], axis=0)) / spread
    train, test = values[:half], values[half:]
    weights = (1 / np.nanvar(test, axis=0), 1, spread**2)

    def score(chosen):
        squared = squared_errors(train, test, chosen)
        return [np.nanmean(squared * weight) for weight in weights]

    rng = np.random.default_rng(0)
    drawn = (rng.choice(values.shape[1], k, replace=False) for _ in range(RANDOM_CHOICES))
    return [
        score(kofd_choice(train, k)),
        score(pysensors_choice(train, k, pysensors.basis.SVD(k, random_state=0))),
        score(pysensors_choice(train, k, pysensors.basis.Identity())),
        np.mean([score(chosen) for chosen in drawn], axis=0),
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("streams", type=Path, help="the folder of NAME.csv.gz")
    streams = parser.parse_args().streams
    cases = [(name, k) for name, budget in BUDGETS.items() for k in (budget, 2 * budget)]
    table = np.array([errors(streams / f"{name}.csv.gz", k) for name, k in cases])
    print("| Network | k |", " | ".join(TOOLS), "|")
    print("| --- | ---: |" + " ---: |" * len(TOOLS))
    for (name, k), row in zip(cases, table[:, :, 0], strict=True):
        print(f"| `{name}` | {k} |", " | ".join(f"{error:.3f}" for error in row), "|")
    ratios = np.exp(np.log(table[:, :1] / table[:, 1:]).mean(axis=0))
    print("\n| kofd's error over | " + " | ".join(TOOLS[1:]), "|")
    print("| --- |" + " ---: |" * len(ratios))
    for scale, row in zip(SCALES, ratios.T, strict=True):
        print(f"| {scale} |", " | ".join(f"{ratio:.3f}" for ratio in row), "|")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
