"""The covariance of readings with gaps, by expectation maximisation.

Covariances taken pair by pair need not form a covariance matrix, and gaps filled with means make a
sensor look less like its neighbours than it is.
"""

from collections.abc import Iterator

import numpy as np

from kofd.arrays import Array, Floats

ROUNDS, SETTLED = 30, 2e-3
RIDGE = 0.01  # keeps the matrix invertible when sensors agree, or outnumber the rows
WORK = 2e10  # multiply-adds for all rounds: several seconds
CELLS = 2_000_000  # in one batch of small matrices


def moments(values: Floats) -> tuple[Floats, Floats]:
    """The mean and covariance of standardised columns, in which NaN is a gap."""
    gaps = np.isnan(values)
    values, gaps = values[~gaps.all(axis=1)], gaps[~gaps.all(axis=1)]
    rows, sensors = values.shape
    filled = np.where(gaps, 0, values)
    mean, covariance = np.zeros(sensors), filled.T @ filled / rows
    covariance[np.diag_indices(sensors)] *= rows / np.maximum((~gaps).sum(axis=0), 1)
    work = 2 * rows * sensors**2 + ((gaps.sum(axis=1) + 3.0) ** 3).sum()
    for _ in range(int(np.clip(WORK / work, 3, ROUNDS)) if gaps.any() else 0):
        precision = np.linalg.inv(covariance + RIDGE * np.eye(sensors))
        filled = np.where(gaps, 0, values - mean)
        pull, doubt = filled @ precision, np.zeros(sensors**2)
        for batch, missing in _batches(gaps):
            cells = missing[:, :, None] * sensors + missing[:, None, :]
            conditional = np.linalg.inv(precision.ravel()[cells])
            filled[batch, missing] = -np.vecdot(conditional, pull[batch, missing][:, None])
            np.add.at(doubt, cells.ravel(), conditional.ravel())
        shift = filled.mean(axis=0)
        mean, before = mean + shift, covariance
        covariance = (filled.T @ filled + doubt.reshape(sensors, -1)) / rows - np.outer(
            shift, shift
        )
        covariance -= np.diag(RIDGE * gaps.mean(axis=0))  # or the ridge would pile up in the gaps
        if np.abs(covariance - before).max() < SETTLED:
            break
    return mean, covariance


def _batches(gaps: Array) -> Iterator[tuple[Array, Array]]:
    """Rows with equally many gaps: a column of their numbers, and a matrix of the gaps."""
    counts = gaps.sum(axis=1)
    for count in np.unique(counts[counts > 0]):
        rows = np.flatnonzero(counts == count)
        for batch in np.array_split(rows, min(len(rows), 1 + len(rows) * count**2 // CELLS)):
            yield batch[:, None], np.nonzero(gaps[batch])[1].reshape(-1, count)


def reconstruct(values: Floats, read: Array, covariance: Floats, noise_variance: Floats) -> Floats:
    """The best linear estimate of every centred column, from those of `read` that have a value."""
    among = covariance[np.ix_(read, read)] + np.diag(noise_variance[read])
    readings = values[:, read]
    gaps = np.isnan(readings)
    precision = np.linalg.inv(among)
    filled = np.where(gaps, 0, readings)
    pull = filled @ precision
    for batch, missing in _batches(gaps):
        block = precision[missing[:, :, None], missing[:, None, :]]
        filled[batch, missing] = -np.linalg.solve(block, pull[batch, missing][..., None])[..., 0]
    estimate: Floats = filled @ precision @ covariance[read]
    estimate[:, read] = np.where(gaps, estimate[:, read], readings)
    return estimate
