"""What the reader's tests compare."""

import numpy as np


def values(recording):
    """Rows as lists, with None for a missing reading."""
    return [[None if np.isnan(v) else v for v in row] for row in recording.load().values.tolist()]


def times(recording):
    return [time.isoformat(" ") for time in recording.load().times.tolist()]


def left_out(recording):
    return {item.what: item.why for item in recording.account.left_out}
