"""From the experts' guesses to one prediction with an honest error bar."""

import numpy as np

from kofd.compiled import kernel
from kofd.methods.adaptive.filtering import Z90
from kofd.methods.adaptive.options import INNER, LEAF
from kofd.methods.adaptive.state import CUES, EXPERTS, SIGNS, Record

MIX_RATE = 0.01
MIX_ETA = 0.3
NOISE_RATE = 0.01
RECENT_RATE = 0.1
RECENT_SHARE = 0.6
HUBER = 4.0
HETERO = 0.7
GAIN_PRIOR = 0.02
GAIN_DRIFT = 1.0e-5
CLASS_PRIOR = 0.05
CLASS_SOFT = 0.5
R1 = 0.3
R2 = 0.05
SIGN_RATE = 0.01
STRETCH_RATE = 0.03
RANGE_RATE = 0.01
CURVE = 0.2
SLOPE = 0.2


@kernel(**LEAF)
def _within(value: float, limit: float) -> float:
    return min(max(value, -limit), limit)


@kernel(**LEAF)
def _log_odds(share: float, softness: float) -> float:
    """Of a least-squares estimate of a probability, bent smoothly away from 0 and 1."""
    above = np.log1p(np.exp(_within(share / softness, 200.0)))
    below = np.log1p(np.exp(_within((1 - share) / softness, 200.0)))
    return _within(np.log(above / below), 8.0)


@kernel(**LEAF)
def serve(label: Record, note: Record, hidden: float, volatility: float) -> tuple[float, float]:
    mixed = 0.0
    for e in range(EXPERTS):
        mixed += label.shares[e] * note.guesses[e]
    sigma, cues, signs = np.sqrt(label.noise), note.cues, note.signs
    unit = sigma if label.is_class else label.scale.std
    height = _within((mixed - label.scale.mean) / label.scale.std, 4.0)
    cues[0] = _within(label.residuals[0] / unit, 6.0)
    cues[1] = _within(label.residuals[1] / unit, 6.0)
    if label.is_class:
        mixed = _log_odds(mixed, max(CLASS_SOFT * label.noise, 0.005))
        cues[2], cues[3] = mixed / 2, 1.0
    else:
        cues[2], cues[3] = SLOPE * height, CURVE * (abs(height) - 0.8)
    shift = 0.0
    for i in range(CUES):
        shift += label.gains[i] * cues[i]
    if label.is_class:
        chance = 1 / (1 + np.exp(-_within(mixed + shift, 12.0)))
        return chance, np.sqrt(chance * (1 - chance))
    low, high = 2 * label.low - label.old_low, 2 * label.high - label.old_high
    served = min(max(mixed + unit * shift, low), high)
    variance = RECENT_SHARE * label.recent + (1 - RECENT_SHARE) * label.noise
    variance *= (label.noise + hidden) / (label.noise + label.hidden)
    label.hidden += NOISE_RATE * (hidden - label.hidden) * (label.anchor_variance == 0)
    signs[0] = STRETCH_RATE / SIGN_RATE
    signs[1] = _within(np.log(label.recent / label.noise), 2.0)
    signs[2] = height
    signs[3] = _within(2 * np.log(volatility), 2.0)
    signs[4] = np.log(0.5 + min(abs(served - label.anchor) / sigma, 8.0))
    signs[5] = abs(height) - 0.8
    stretch = label.stretch[0]
    for i in range(1, SIGNS):
        stretch += label.stretch[i] * signs[i]
    return served, np.sqrt(variance) * np.exp(_within(stretch, 3.0))


@kernel(**INNER)
def _learn_gains(label: Record, note: Record, pull: float, curvature: float) -> None:
    """One step of a Kalman filter on the correction's gains, which drift."""
    covariance, spread, total = label.gain_covariance, np.zeros(CUES), 1.0
    prior = CLASS_PRIOR if label.is_class else GAIN_PRIOR
    for i in range(CUES):
        covariance[i, i] += (
            prior if covariance[i, i] == 0 else GAIN_DRIFT * (covariance[i, i] < prior)
        )
        for j in range(CUES):
            spread[i] += covariance[i, j] * note.cues[j]
        total += curvature * spread[i] * note.cues[i]
    for i in range(CUES):
        label.gains[i] += spread[i] * pull / total
        for j in range(CUES):
            covariance[i, j] -= spread[i] * spread[j] * curvature / total


@kernel(**INNER)
def score(label: Record, note: Record, value: float, residual: float) -> float:
    """Learn from how a step's guesses fared. Return the weight that it deserves as an example."""
    miss, std = value - note.served, float(note.std)
    variance = RECENT_SHARE * label.recent + (1 - RECENT_SHARE) * label.noise
    limit = 2.0 if label.is_class else HUBER * max(std, np.sqrt(variance))
    weight = limit / max(abs(miss), limit)
    best, total = np.inf, 0.0
    for e in range(EXPERTS):
        loss = _within(value - note.guesses[e], 2 * limit) ** 2 / max(variance, miss**2 / 16)
        label.losses[e] += loss - MIX_RATE * label.losses[e]
        best = min(best, label.losses[e])
    for e in range(EXPERTS):
        label.shares[e] = np.exp(MIX_ETA * (best - label.losses[e]))
        total += label.shares[e]
    for e in range(EXPERTS):
        label.shares[e] /= total
    if label.is_class:
        _learn_gains(label, note, miss, std**2)
    else:
        weight *= (label.noise / std**2) ** HETERO
        precision = weight / max(label.noise, miss**2 / 16)
        _learn_gains(
            label, note, precision * miss * label.scale.std, precision * label.scale.std**2
        )
        change = SIGN_RATE * ((abs(miss) > Z90 * std) - 0.1) * (1 + 200 / (label.scale.varied + 50))
        for i in range(SIGNS):
            label.stretch[i] = _within(label.stretch[i] + change * note.signs[i], 2.0)
    rate = max(3 / (label.scale.varied + 3), NOISE_RATE)
    residual = _within(residual, limit)
    last = label.older
    label.echo += (
        0.5 * rate * (residual * last / max(variance, (residual**2 + last**2) / 4) - label.echo)
    )
    label.older = residual
    label.residuals[0] += R1 * (residual - label.residuals[0])
    label.residuals[1] += R2 * (residual - label.residuals[1])
    square = _within(miss, 2 * limit) ** 2 + (1e-6 * label.scale.std) ** 2
    label.noise += rate * (square - label.noise)
    label.recent += max(rate, RECENT_RATE) * (square - label.recent)
    return float(weight)
