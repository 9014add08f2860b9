"""Predicting the label, and learning from it."""

import numpy as np

from kofd.arrays import Array, Floats, Indices
from kofd.compiled import kernel
from kofd.methods.adaptive.blend import RANGE_RATE, score, serve
from kofd.methods.adaptive.examples import gather
from kofd.methods.adaptive.options import LEAF
from kofd.methods.adaptive.regression import DOUBT, WEIGHTS, accumulate, fit
from kofd.methods.adaptive.scaling import absorb
from kofd.methods.adaptive.state import EXPERTS

FIT_EVERY = 8.0
FIT_YOUNG = 32.0
OLDER = 0.5
OUTSIDE = 1.0
DOUBT_MIX = 0.0


@kernel(**LEAF)
def _guess(moments: Floats, models: Floats, expert: int, example: Floats) -> float:
    means, n = moments[expert // 2, -1], len(example) - 1
    guess = means[n]
    for i in range(n):
        guess += models[expert, WEIGHTS, i] * (example[i] - means[i])
    return float(guess)


@kernel(no_cfunc_wrapper=True)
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
    label, note, row = labels[0], notes[step % len(ring)], ring[step % len(ring)]
    label.newest = step
    for j in range(len(row)):
        row[j] = sensors[j].estimate
    note.age = step - label.anchor_step if label.anchor_step >= 0 else 0
    note.anchor, note.older, note.weight, note.std = label.anchor, label.smoothed, 0.0, 0.0
    scale = label.scale
    if label.examples[0] == 0 or scale.varied == 0:
        if label.is_class:
            chance = (scale.mean + 0.5 / (1 + label.examples[0])) / (
                1 + 1 / (1 + label.examples[0])
            )
            return chance, np.sqrt(chance * (1 - chance)), False
        return scale.origin, (1 + abs(scale.origin)) / (1 + scale.count), False
    example = np.empty(moments.shape[2])
    gather(example, shortlist, ring, note, step, step, moments[0, -1])
    rho = 0.0
    for e in range(EXPERTS):
        note.guesses[e] = _guess(moments, models, e, example)
        rho += label.shares[e] * models[e, WEIGHTS, 2 * len(shortlist)]
    hidden += min(rho**2, 1.0) * label.anchor_variance
    served, std = serve(label, note, hidden, networks[0].volatility)
    note.served, note.std = served, std
    if not 0 < note.age <= 2 * label.usual_age - 1.5:
        label.anchor, label.anchor_step, label.anchor_variance = (
            served,
            step,
            min(std**2, scale.std**2),
        )
        label.smoothed += OLDER * (note.anchor - label.smoothed)
    return scale.origin + served, std, scale.varied > label.next_review


@kernel(no_cfunc_wrapper=True)
def refit(
    sensors: Array, labels: Array, shortlist: Indices, moments: Floats, models: Floats, experts: int
) -> None:
    label, m = labels[0], len(shortlist)
    if label.scale.varied == 0 or label.examples[0] == 0:
        return
    units = np.zeros(moments.shape[2])
    for i in range(len(units)):
        std = sensors[shortlist[i % m]].scale.std if i < 2 * m else label.scale.std
        units[i] = 1 / std if std > 0 else 0.0
    for _ in range(experts):
        label.fits += 1
        fit(moments, label, label.fits % EXPERTS, models[label.fits % EXPERTS], units)
    for j in range(len(sensors)):
        scale = sensors[j].scale
        if scale.varied > 0:
            sensors[j].doubt = OUTSIDE * label.noise / ((scale.count + m) * scale.std**2)
    for i in range(m):
        sensor = sensors[shortlist[i]]
        sensor.weight = sensor.lag_weight = 0.0
        sensor.doubt = (1 - DOUBT_MIX) * models[0, DOUBT, i]
        for e in range(EXPERTS):
            sensor.weight += label.shares[e] * models[e, WEIGHTS, i]
            sensor.doubt += DOUBT_MIX * label.shares[e] * models[e, DOUBT, i]
            if label.usual_age < 1.5:
                sensor.lag_weight += label.shares[e] * models[e, WEIGHTS, m + i]


@kernel(no_cfunc_wrapper=True)
def learn(
    sensors: Array,
    labels: Array,
    shortlist: Indices,
    moments: Floats,
    models: Floats,
    ring: Array,
    notes: Array,
    step: int,
    value: float,
) -> None:
    label, note = labels[0], notes[step % len(ring)]
    tamed = absorb(label.scale, value)
    value = value if label.is_class else tamed
    if label.scale.count < 4:
        return
    label.low, label.high = min(label.low, value), max(label.high, value)
    label.old_low += RANGE_RATE * (label.low - label.old_low)
    label.old_high += RANGE_RATE * (label.high - label.old_high)
    if step > label.latest:
        gap = label.newest - label.latest if label.latest >= 0 else label.newest - step + 1
        label.usual_age += max(1 / (label.examples[0] + 1), 0.05) * (gap - label.usual_age)
        if label.anchor_step != step:
            label.smoothed += OLDER * (label.anchor - label.smoothed)
        label.anchor, label.anchor_step, label.anchor_variance, label.latest = (
            value,
            step,
            0.0,
            step,
        )
    example = np.empty(moments.shape[2])
    note.label, note.weight = value, 1.0
    gather(example, shortlist, ring, note, step, label.newest, moments[0, -1])
    if note.std > 0:
        residual = value
        for e in range(EXPERTS):
            residual -= label.shares[e] * _guess(moments, models, e, example)
        note.weight = score(label, note, value, residual)
    else:
        label.noise = label.recent = label.scale.std**2
    accumulate(moments, label, example, float(note.weight))
    if label.scale.varied > 0 and label.newest >= label.next_fit:
        label.next_fit = label.newest + int(min(FIT_EVERY, label.scale.varied / FIT_YOUNG))
        refit(
            sensors,
            labels,
            shortlist,
            moments,
            models,
            EXPERTS if label.scale.varied < FIT_YOUNG else 1,
        )
