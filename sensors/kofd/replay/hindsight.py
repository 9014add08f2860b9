"""Scores that need the whole rows, which a recording has and a live stream has not.

A gap in the recording is never scored: nobody knows what the sensor would have read.
"""

import numpy as np

from kofd.arrays import Array, Floats
from kofd.compiled import kernel
from kofd.methods import losses
from kofd.replay.script import Script
from kofd.steps import LinearModel


class Unread:
    """A field's squared error where it was not read, beside that of each sensor's running mean.

    As in `kofd.stream.scores`, a sensor is scored only once it has been read.
    """

    def __init__(self, sensors: int) -> None:
        self.count, self.loss, self.baseline = 0, 0.0, 0.0
        self._counts, self._sums = np.zeros(sensors), np.zeros(sensors)

    def add(self, truths: Floats, readings: Floats, field: Floats) -> None:
        read = ~np.isnan(readings)
        counts = self._counts + read.cumsum(axis=0)
        sums = self._sums + np.nancumsum(readings, axis=0)
        self._counts, self._sums = counts[-1], sums[-1]
        scored = ~read & ~np.isnan(truths) & (counts > 0)
        self.count += int(scored.sum())
        self.loss += float(np.square(field[scored] - truths[scored]).sum())
        self.baseline += float(np.square(sums[scored] / counts[scored] - truths[scored]).sum())


def averaged_losses(
    model: LinearModel, script: Script, share: float
) -> tuple[float, float] | tuple[None, None]:
    """A model's mean squared error on whole rows: as it is, and with its weights times `share`."""
    sums = np.zeros(3)
    link = -1 if model.class_loss is None else model.class_loss
    for rows in script:
        terms = script.columns, model.weights, model.centre, model.offset
        _add_errors(rows.values, rows.labels, *terms, share, link, sums)
    count, whole, scaled = sums.tolist()
    return (whole / count, scaled / count) if count else (None, None)


@kernel()
def _add_errors(
    rows: Floats,
    labels: Floats,
    columns: Array,
    weights: Floats,
    centre: Floats,
    offset: float,
    share: float,
    link: int,
    sums: Floats,
) -> None:
    for i in range(len(rows)):
        margin = 0.0
        for j in range(len(weights)):
            margin += weights[j] * (rows[i, np.uint64(columns[j])] - centre[j])
        if not np.isnan(margin + labels[i]):
            whole, scaled = offset + margin, offset + share * margin
            if link >= 0:
                whole, scaled = losses.probability(link, whole), losses.probability(link, scaled)
            sums[0] += 1
            sums[1] += (whole - labels[i]) ** 2
            sums[2] += (scaled - labels[i]) ** 2
