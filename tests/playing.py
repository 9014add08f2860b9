"""Data and loops that many tests share."""

import numpy as np

METHODS = ["algorithm1", "aerr", "aelr", "adaptive"]


def names(d):
    return [f"s{j}" for j in range(d)]


def correlated(steps, d, seed=0):
    """Rows whose sensors share one cause, and labels that follow it with a variance of about 1."""
    rng = np.random.default_rng(seed)
    cause = rng.standard_normal(steps)
    rows = cause[:, None] + 0.4 * rng.standard_normal((steps, d))
    return rows, cause + 0.1 * rng.standard_normal(steps)


def answer(query, row):
    """The readings that a query asks for, from a row of the sensors that `names` names."""
    return {sensor: float(row[int(sensor[1:])]) for sensor in query.sensors}


def play(learner, rows, labels=None):
    """Run a learner, or a client's stream, over the rows, and return the predictions."""
    predictions = []
    for t, row in enumerate(rows):
        label = None if labels is None or np.isnan(labels[t]) else float(labels[t])
        predictions.append(learner.tell(answer(learner.ask(), row), label).prediction)
    return np.array(predictions, float)


def mse(predictions, labels):
    return float(np.mean((predictions - labels) ** 2))
