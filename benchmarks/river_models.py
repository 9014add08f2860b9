"""kofd.river beside river's Bayesian regression, through `progressive_val_score` on simulated wind.

The first mast is the label. Times are CPU time.
"""

import time

import numpy as np
from river import evaluate, linear_model, metrics, preprocessing, utils

from kofd.river import FieldFiller, Regressor
from kofd.wind import Wind

ROWS, DELAY = 4000, 24


def bayesian():
    regression = preprocessing.TargetStandardScaler(linear_model.BayesianLinearRegression())
    return preprocessing.StandardScaler() | regression


MODELS = {
    "Regressor": Regressor,
    "Regressor, algorithm1": lambda k: Regressor(k, method="algorithm1"),
    "FieldFiller, then Bayesian": lambda k: FieldFiller(k) | bayesian(),
    "Bayesian on all d": lambda k: bayesian(),
}


def error(model, data, delay=None):
    """Over the second half of the rows, as a share of the label's variance."""
    metric = utils.Rolling(metrics.MSE, window_size=len(data) // 2)
    evaluate.progressive_val_score(data, model, metric, delay=delay)
    return metric.get() / np.var([y for _, y in data])


if __name__ == "__main__":
    print(f"(d, k) | model | µs a row | error | error with labels {DELAY} rows late")
    for d, k in [(12, 3), (100, 10)]:
        wind = Wind(d + 1)
        rows = wind.take(ROWS).tolist()
        data = [(dict(zip(wind.names[1:], x, strict=True)), y) for y, *x in rows]
        for name, make in MODELS.items():
            late = error(make(k), data, DELAY)  # which also compiles
            start = time.process_time()
            prompt = error(make(k), data)
            each = (time.process_time() - start) / ROWS * 1e6
            print(f"({d}, {k}) | {name} | {each:.0f} | {prompt:.3g} | {late:.3g}")
