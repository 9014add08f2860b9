"""Predicting a step's label from the filter's estimates, and learning it whenever it comes.

The rings keep each recent step's estimates and note, so a late label costs no more than a prompt
one: nothing is played again.
"""

import numpy as np

from kofd.arrays import Array, Floats, Indices
from kofd.methods.adaptive.blend import score, serve
from kofd.methods.adaptive.compiling import entry, inner, local_floats
from kofd.methods.adaptive.cycles import angle
from kofd.methods.adaptive.examples import accumulate, forget_waves, gather
from kofd.methods.adaptive.matrices import within
from kofd.methods.adaptive.regression import MEMORY, REACH, WEIGHTS, mixed_weight
from kofd.methods.adaptive.scaling import absorb
from kofd.methods.adaptive.state import EXPERTS, WAVES, Record

RANGE_RATE = 0.01  # a prediction may pass the labels' range by its growth over 100 labels
FIT_GROWTH = 24.0  # fits come this many times while the labels grow by a factor of e,
FIT_PAUSE = 10.0  # until they are this many steps apart, and one more for every two listed sensors


@inner(fastmath={"reassoc", "contract"})
def _guess(label: Record, moments: Floats, models: Floats, expert: int, example: Floats) -> float:
    means, weights = moments[MEMORY[expert], -1], models[expert, WEIGHTS]
    guess, reach = means[-1], models[expert, REACH]
    for i in range(len(example) - 1):
        guess += weights[i] * within(example[i] - means[i], reach[i])
    scale = label.scale  # a sensor that has just woken can throw a guess beyond any label
    return float(scale.mean + within(guess - scale.mean, 3 * scale.peak + 10 * scale.std))


@inner()
def _move_anchor(label: Record, step: int, value: float, variance: float) -> None:
    if label.anchored != step:
        label.trail = (label.trail + label.anchor) / 2
    label.anchored, label.anchor, label.anchor_variance = step, value, variance


@entry
def predict(
    sensors: Array,
    networks: Array,
    labels: Array,
    shortlist: Indices,
    moments: Floats,
    models: Floats,
    ring: Array,
    notes: Array,
    step: int,
    hidden: float,
) -> tuple[float, float, bool]:
    """The prediction, its standard deviation, and whether the shortlist is due for a review.

    This changes only `labels` and the step's slot in the rings.
    """
    network, label, scale = networks[0], labels[0], labels[0].scale
    note, row = notes[step % len(ring)], ring[step % len(ring)]
    label.newest, label.heard, label.waved = step, network.period, label.waved + 1
    for j in range(len(row)):
        row[j] = sensors[j].estimate
    note.age = min(step - label.anchored, len(ring)) if label.anchored >= 0 else 0
    note.anchor, note.trail, note.weight, note.std = label.anchor, label.trail, 0.0, 0.0
    note.angle = angle(network, network.steps) if label.period == network.period else np.nan
    if label.examples == 0:
        if label.is_class:
            note.served = 0.5
            return 0.5, 0.5, False
        return scale.origin, (1 + abs(scale.origin)) / (1 + scale.count), False
    example = local_floats(moments.shape[2])
    gather(example, shortlist, ring, note, step, step, moments[0, -1])
    for expert in range(EXPERTS):
        note.guesses[expert] = _guess(label, moments, models, expert, example)
    persistence = mixed_weight(label, models, 2 * len(shortlist))
    hidden = min(hidden + min(persistence**2, 1.0) * label.anchor_variance, 2 * scale.std**2)
    served, std = serve(label, note, hidden, network.volatility)
    note.served, note.std = served, std
    if not 0 < note.age <= 2 * label.usual_age - 1.5:  # the weights were not fitted for such an age
        _move_anchor(label, step, served, min(std, scale.std) ** 2)
    if not label.is_class:
        std *= 1 + 4 / scale.varied  # as Student's t does, for a bar that rests on few labels
    return scale.origin + served, std, scale.varied > label.next_review


@entry
def learn(
    labels: Array,
    shortlist: Indices,
    moments: Floats,
    models: Floats,
    ring: Array,
    notes: Array,
    step: int,
    value: float,
) -> int:
    """Return how many experts are due to be fitted again."""
    label, note = labels[0], notes[step % len(ring)]
    tamed = absorb(label.scale, value)
    if label.scale.varied == 0:
        return 0
    if label.period != label.heard:
        label.period, label.waved = label.heard, 0.0
        forget_waves(moments, notes)
        for expert in range(EXPERTS):
            for i in range(models.shape[2] - 1 - WAVES, models.shape[2]):
                models[expert, WEIGHTS, i] = 0.0
    value = value if label.is_class else tamed
    label.low, label.high = min(label.low, value), max(label.high, value)
    label.old_low += RANGE_RATE * (label.low - label.old_low)
    label.old_high += RANGE_RATE * (label.high - label.old_high)
    if step > label.labelled:
        age = label.newest - (label.labelled if label.labelled >= 0 else step - 1)
        label.usual_age += max(1 / (label.examples + 1), 0.05) * (age - label.usual_age)
        label.labelled = step
        _move_anchor(label, step, value, 0.0)
    example = local_floats(moments.shape[2])
    note.label, note.weight = value, 1.0
    gather(example, shortlist, ring, note, step, label.newest, moments[0, -1])
    if note.std > 0:
        residual = value
        for expert in range(EXPERTS):
            residual -= label.shares[expert] * _guess(label, moments, models, expert, example)
        note.weight = score(label, note, residual)
    else:
        label.noise = label.recent = label.scale.std**2
    accumulate(moments, label, example, np.float64(note.weight))
    # Labels that come in a batch earn fits as steps would.
    label.credit += max(label.newest - label.taught, 1)
    label.taught = label.newest
    pause = min(FIT_PAUSE + len(shortlist) / 2, (label.scale.varied + 4) / FIT_GROWTH)
    due = min(int(label.credit / pause), EXPERTS)
    if due:
        label.credit = 0
    return due
