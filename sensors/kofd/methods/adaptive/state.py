"""What the adaptive learner remembers. Kernels reach these fields by name.

Values are in the units of the data, less the origin of their series. Only the filter's two
covariance matrices and the regressions' priors are standardised.
"""

from typing import Any

import numpy as np

Record = Any  # one element of an array of a type below

WARM_UP = 4  # the fewest values among which one can be told for a spike
# A week in days or hours, a day in steps of 2 hours down to 1 minute, a year in weeks or days.
PERIODS = np.array([7, 168, 12, 24, 48, 72, 96, 144, 240, 288, 720, 1440, 365.25 / 7, 365.25])
HARMONICS = 3  # enough for a day with a morning and an evening peak
WAVES = 2 * HARMONICS
TERMS = 4 + WAVES  # of a sensor's forecast: see `dynamics`
EXPERTS = 4  # regressions of the label: see `regression`
CUES = 4  # that correct the experts' mixture: see `blend`
SIGNS = 2  # of a large error, beside those cues


def _record(*floats: str, **others: Any) -> np.dtype[np.void]:
    return np.dtype([*((name, "f8") for name in floats), *others.items()])


SCALE = _record(
    "count",  # values seen
    "held",  # of them in `first`
    "varied",  # values in `mean` and `std`; while it is 0, the series is not modelled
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
    "alone",  # the share of its variance that the sensors read with it leave unexplained
    "apart",  # the same at every step, whether it was read or not
    "reading",  # the latest
    "estimate",  # at the latest step
    "forecast",  # for the next step
    "level",  # what forecasts return to
    "level_trace",
    "level_information",
    "average",  # of the last few estimates; the distance from it is the trend
    "follow",  # the share of an error in the estimate that `average` has too
    "carry",  # the share of an error in the estimate that the forecast inherits
    "common_carry",  # the same for an error that all sensors share
    "loading",  # on the common signal
    "weight",  # in the label's regression
    "lag_weight",  # of its estimate at the step before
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
    "misfit",  # the same less 1, over a longer time, and of each reading given the others
    "blur",  # noise that learning has put into the correlations since they were last tapered
    "stretch",  # the log of what makes the filter's error bars honest
    "tilt",  # how that grows with the height of an estimate
    "common",  # the signal that the sensors share, at the latest step
    "period",  # of its cycle, or 0
    "forecast_loss",  # the recent squared errors of the forecasts, at the sensors read
    "holding_loss",  # the same, had each sensor's last reading been held
    "usual_loss",  # of holding, over a longer time
    "damping",  # the share of the trends that is withheld since they ran away
    seed="i8",
    is_field="i8",
    shared=("f8", TERMS),  # coefficients of the forecasts
    information=("f8", TERMS),
    line=("c16", len(PERIODS) * HARMONICS),  # the periodogram: see `cycles`
    band=("c16", len(PERIODS) * HARMONICS),
    background=("f8", len(PERIODS) * HARMONICS),
)

LABEL = _record(
    "anchor",  # the newest label, or a prediction that stands in for one that is overdue
    "anchor_variance",
    "trail",  # a moving average of the anchors before it
    "usual_age",  # that an anchor reaches before the next label replaces it
    "examples",  # in the moments
    "period",  # of the waves in the moments
    "waved",  # steps since they began
    "heard",  # the period that the network now shows
    "noise",  # the mean squared error of the predictions
    "recent",  # the same over the last few labels
    "hidden",  # the mean variance that unread sensors add
    "residual",  # the latest
    "echo",  # the correlation of successive residuals
    "low",  # the range of the labels
    "high",
    "old_low",  # the same, as it was some time ago
    "old_high",
    "next_review",  # of the shortlist, counted in labels
    newest="i8",  # the steps of the latest prediction,
    labelled="i8",  # the newest label (or -1),
    anchored="i8",  # the anchor (or -1),
    taught="i8",  # and the latest at which any label came
    credit="i8",  # steps since the latest fit
    fits="i8",
    is_class="i8",
    scale=SCALE,
    mass=("f8", 2),  # of the examples in the long and the short memory
    losses=("f8", EXPERTS),
    shares=("f8", EXPERTS),
    drift=("f8", 2),  # a fast and a slow average of the residuals
    gains=("f8", CUES),
    gain_covariance=("f8", (CUES, CUES)),
    stretch=("f8", 3 + SIGNS),  # the log of the error bar's factor, by its inputs
)

CLASSES = _record(
    "surprise",  # the newest label less the regression's chance of it
    shares=("f8", SIGNS),  # of each correction: see `classes`
    masses=("f8", SIGNS),  # of the evidence for those
)

# What was known and said at a step, kept until its label comes.
NOTE = _record(
    age="i4",  # of the anchor; 0 if there was none
    anchor="f4",
    trail="f4",
    angle="f4",  # of the cycle
    guesses=("f4", EXPERTS),
    cues=("f4", CUES),
    signs=("f4", SIGNS),
    served="f4",  # of a class, before its corrections
    std="f4",  # 0 if there was no model yet
    label="f4",
    weight="f4",  # as an example; 0 until the label comes
)
