"""What the adaptive learner remembers. Kernels reach these fields by name.

Values are in the units of the data, less the origin of their series. The filter's two covariance
matrices alone are standardised, by each sensor's `scale.std`.
"""

from typing import Any

import numpy as np

Record = Any  # one element of an array of a type below

WARM_UP = 4  # the fewest values among which one can be told for a spike
TERMS = 4  # of a sensor's forecast: see `dynamics`
EXPERTS = 4  # regressions of the label: see `regression`
CUES = 4  # of the correction to their mixture: see `blend`
SIGNS = 6  # of how large a label's error will be: see `blend`


def _record(*floats: str, **others: Any) -> np.dtype[np.void]:
    return np.dtype([*((name, "f8") for name in floats), *others.items()])


SCALE = _record(
    "count",  # values seen
    "varied",  # values seen since they first differed; until then the series is not modelled
    "origin",  # a typical early value, taken off all others to keep their precision
    "mean",
    "std",
    "peak",  # the largest recent distance from the mean
    first=("f8", WARM_UP),  # the first values, sorted
)

SENSOR = _record(
    "cost",  # infinite if it is never to be read
    "idle",  # steps since it was last read, or asked in vain
    "misses",  # times in a row that it was asked in vain
    "company",  # how often it has been read together with a typical other sensor
    "estimate",  # at the latest step
    "forecast",  # for the next step
    "level",  # what forecasts return to
    "level_trace",
    "level_information",
    "average",  # of the last few estimates
    "follow",  # the share of a correction to the estimate that `average` needs too
    "carry",  # the share of an error in the estimate that the forecast inherits
    "common_carry",  # the same for an error that all sensors share
    "loading",  # on the common signal
    "weight",  # in the label's regression
    "lag_weight",  # of the step before
    "doubt",  # the variance of `weight`
    period="i4",  # of its compulsory readings, or 0
    phase="i4",
    scale=SCALE,
    own=("f8", TERMS),  # its departure from the network's coefficients
    trace=("f8", TERMS),  # the forecast's derivative by each coefficient
    information=("f8", TERMS),  # about each coefficient, in Fisher's sense
)

NETWORK = _record(
    "steps",  # rows of a history included
    "budget",
    "volatility",  # recent squared innovations over what the filter expected
    "misfit",
    "blur",  # noise that learning has put into the correlations since they were last tapered
    seed="i8",
    is_field="i8",
    shared=("f8", TERMS),
    information=("f8", TERMS),
    stretch=("f8", 3),  # from the filter's error bars to honest ones
)

LABEL = _record(
    "anchor",  # the newest label, or the prediction that stands in for it
    "anchor_variance",
    "older",
    "smoothed",
    "usual_age",  # of the anchor, at steps that get a label
    "noise",  # the mean squared error of the predictions
    "recent",  # the same over the last few labels
    "hidden",  # the mean variance that unread sensors add
    "echo",  # the correlation of successive residuals
    "low",
    "high",
    "old_low",
    "old_high",
    "next_review",
    anchor_step="i8",
    newest="i8",
    latest="i8",
    next_fit="i8",
    fits="i8",
    is_class="i8",
    scale=SCALE,
    mass=("f8", 2),  # of the examples in each memory
    examples=("f8", 2),
    losses=("f8", EXPERTS),
    shares=("f8", EXPERTS),
    residuals=("f8", 2),
    gains=("f8", CUES),
    gain_covariance=("f8", (CUES, CUES)),
    stretch=("f8", SIGNS),
)

# What was known and said at a step, kept until its label comes.
NOTE = _record(
    age="i4",  # of the anchor; 0 if there was none
    anchor="f4",
    older="f4",
    guesses=("f4", EXPERTS),
    cues=("f4", CUES),
    signs=("f4", SIGNS),
    served="f4",
    std="f4",
    label="f4",
    weight="f4",  # as an example; 0 until the label comes
)
