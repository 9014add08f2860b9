"""Algorithm 1, AERR and AELR under their defaults, on simulated rows: the table of docs/methods.md.

Errors are mean squared errors over the label's variance, and means over three seeds.
"""

import time

import numpy as np

from kofd import Learner

STEPS, BLOCK = 50_000, 100
METHODS = ("algorithm1", "aerr", "aelr")


def one_cause(rng, d):
    cause = rng.standard_normal(STEPS)
    return cause[:, None] + 0.4 * rng.standard_normal((STEPS, d)), cause


def independent(rng, d):
    rows = rng.standard_normal((STEPS, d))
    return rows, rows @ rng.standard_normal(d)


def two_independent(rng, d):
    rows = rng.standard_normal((STEPS, d))
    return rows, rows[:, 0] - rows[:, 1]


CASES = {
    "correlated": (one_cause, 12, 3),
    "independent, all matter": (independent, 12, 3),
    "independent, two matter": (two_independent, 200, 5),
}


def errors(method, simulate, d, k, seed):
    """Of the predictions that were served, and of the final model on whole rows."""
    rows, labels = simulate(np.random.default_rng(seed), d)
    learner, served = Learner(map(str, range(d)), k, method=method, seed=seed), []
    for part in np.split(np.arange(STEPS), STEPS // BLOCK):
        values = rows[part[:, None], learner.schedule(BLOCK).indices]
        served.append(learner.tell_block(values, labels[part]).prediction)
    whole = learner.model.offset + learner.model.margins(rows)
    return np.mean((np.array([np.concatenate(served), whole]) - labels) ** 2, 1) / labels.var()


def microseconds(method, d, k, steps=20_000):
    """CPU time for ask, tell and label."""
    learner = Learner(map(str, range(d)), k, method=method)
    values = np.random.default_rng(0).standard_normal((steps, k + 1)).tolist()
    start = time.process_time()
    for row in values:
        learner.tell(dict(zip(learner.ask().sensors, row, strict=False)), row[-1])
    return (time.process_time() - start) / steps * 1e6


if __name__ == "__main__":
    print("sensors (d, k): served / whole rows", *METHODS, sep=" | ")
    for name, (simulate, d, k) in CASES.items():
        means = [np.mean([errors(m, simulate, d, k, s) for s in range(3)], 0) for m in METHODS]
        print(f"{name} ({d}, {k})", *(f"{a:.2f} / {b:.3f}" for a, b in means), sep=" | ")
    for d, k in [(100, 10), (1000, 10), (100_000, 10)]:
        times = (f"{microseconds(method, d, k):.1f}" for method in METHODS)
        print(f"µs a step ({d}, {k})", *times, sep=" | ")
