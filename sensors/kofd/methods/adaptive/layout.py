"""The adaptive learner's arrays: their sizes, and what they hold at the start."""

import math
from typing import NamedTuple

import numpy as np

from kofd.arrays import Array, Floats, Indices
from kofd.errors import TooLarge
from kofd.methods.adaptive import classes, shortlist, timetable
from kofd.methods.adaptive.blend import SLOW, START_DRIFT
from kofd.methods.adaptive.compiling import CACHE_LINE
from kofd.methods.adaptive.dynamics import START
from kofd.methods.adaptive.examples import EXTRAS
from kofd.methods.adaptive.state import CLASSES, EXPERTS, LABEL, NETWORK, NOTE, SENSOR
from kofd.methods.adaptive.worth import ROWS
from kofd.settings import Settings

LARGEST_BLOCK = 256  # sensors; a step costs the square of this for each reading
SMALLEST_BLOCK = 32
COVARIANCES = 1_000_000  # in all blocks together: one pass over them takes about a millisecond
MOST_ESTIMATES = 2**28  # awaiting a label: 1 GB
ANCHOR_STEPS = 64  # kept whatever the label window, so that the anchor's estimates are at hand
REVIEW_STEPS = 1025  # the same where a shortlist must be chosen from them


class Filter(NamedTuple):
    """The filter's state, in the order that kernels take it."""

    sensors: Array
    network: Array
    covariances: Floats  # for each block of sensors: P, of the forecasts' errors, then Q


class Regression(NamedTuple):
    """The state that only a task with labels has, in the order that kernels take it."""

    label: Array
    shortlist: Indices
    moments: Floats
    models: Floats
    ring: Array  # the estimates of each recent step
    notes: Array


class Classes(NamedTuple):
    """The state that only a task with classes has, in the order that kernels take it."""

    corrections: Array
    logistic: Floats  # the covariance of its weights, and in the last row the weights


class Scratch(NamedTuple):
    """Room for kernels to work in. It holds nothing from one call to the next."""

    unresolved: Floats  # for `advance`: a number for each sensor,
    work: Floats  # and two matrices with a row for each sensor of a block, and one more
    tables: Floats  # for `choose`: each block's table of worth,
    factors: Floats  # and a row for each reading that it may give


def new_filter(settings: Settings, costs: Floats) -> Filter:
    d = len(costs)
    blocks = -(-d // min(max(COVARIANCES // d, SMALLEST_BLOCK), LARGEST_BLOCK))
    size = -(-d // (4 * blocks)) * 4  # padded with silent sensors to whole vector registers
    sensors, network = np.zeros(blocks * size, SENSOR), np.zeros(1, NETWORK)
    sensors["cost"][:d] = costs
    sensors["period"][:d], sensors["phase"][:d] = timetable.lay_out(settings, costs)
    network["budget"], network["seed"] = settings.budget * timetable.SLACK, settings.seed
    network["is_field"] = settings.task == "field"
    network["volatility"], network["shared"] = 1.0, START
    return Filter(sensors, network, aligned(blocks, 2, size, size))


def new_regression(settings: Settings) -> Regression:
    d, window = len(settings.sensors), settings.label_window
    if d * window > MOST_ESTIMATES:
        raise TooLarge(
            f"a label_window of {window} is too long for {d} sensors; "
            f"the most is {MOST_ESTIMATES // d}"
        )
    listed = d if d <= shortlist.MOST_UNLISTED else shortlist.LISTED
    inputs = 2 * listed + EXTRAS + 1
    slots = max(window + 1, ANCHOR_STEPS if listed == d else REVIEW_STEPS)
    label = np.zeros(1, LABEL)
    label["shares"], label["anchored"], label["labelled"] = 1 / EXPERTS, -1, -1
    if settings.task == "regression":
        label["gains"][0, SLOW] = START_DRIFT
    else:
        label["is_class"], scale = True, label["scale"]  # classes need no warm-up
        scale["varied"], scale["mean"], scale["std"], scale["peak"] = 1, 0.5, 0.5, 0.5
    if listed == d:
        label["next_review"] = np.inf
    return Regression(
        label,
        shortlist=np.arange(listed, dtype=np.int32),
        moments=np.zeros((2, inputs + 1, inputs)),
        models=np.zeros((EXPERTS, 4, inputs)),
        ring=np.zeros((slots, d), np.float32),
        notes=np.zeros(slots, NOTE),
    )


def new_classes(regression: Regression) -> Classes:
    corrections, inputs = np.zeros(1, CLASSES), len(regression.shortlist) + classes.OTHERS
    corrections["shares"] = classes.START_SHARES
    return Classes(corrections, np.zeros((inputs + 1, inputs)))


def new_scratch(filter_: Filter, width: int) -> Scratch:
    blocks, _, size, _ = filter_.covariances.shape
    return Scratch(
        unresolved=aligned(blocks * size),
        work=aligned(2, size + 1, size),
        tables=aligned(blocks, ROWS, size),
        factors=aligned(blocks, min(width, size), size),
    )


def aligned(*shape: int) -> Floats:
    """Zeros that start on a cache line, as NumPy's need not."""
    size = math.prod(shape)
    room = np.zeros(size + CACHE_LINE // 8)
    start = -room.ctypes.data % CACHE_LINE // 8
    return room[start : start + size].reshape(shape)
