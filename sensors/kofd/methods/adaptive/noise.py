"""Learning Q, the covariance of what is new at each step, from a few readings at a time."""

import numpy as np

from kofd.arrays import Array, Floats
from kofd.compiled import kernel
from kofd.methods.adaptive.filtering import Innovation
from kofd.methods.adaptive.matrices import add_rows, add_squares, factorise
from kofd.methods.adaptive.options import INNER, LEAF
from kofd.methods.adaptive.state import Record

START_NOISE = 0.25
START_CORR = 0.4
MATURE = 20.0
Q_RATE = 1.0
Q_PRIOR = 20.0
Q_WIDE = 1.0
Q_FLOOR = 0.0005
Q_CLIP = 3.0
Q_VOL = 0.5
D_RATE = 1.0
D_PRIOR = 10.0
D_FLOOR = 0.005
D_POW = 0.5
TAPER = 0.7
BOOST = 1.0
MISFIT_RATE = 0.005
LEAST_NOISE = 1e-12


@kernel(**LEAF)
def introduce(sensors: Array, error: Floats, noise: Floats, j: int) -> None:
    """Start modelling sensor j, as moderately like the mean of those already modelled."""
    peers = size = 0.0
    for i in range(len(sensors)):
        error[i, j] = error[j, i] = noise[i, j] = noise[j, i] = 0.0
    for i in range(len(sensors)):
        if i != j and sensors[i].scale.varied > 0:
            peers += 1
            weight = 1 / np.sqrt(noise[i, i])
            for other in range(len(sensors)):
                noise[j, other] += weight * noise[i, other]
    for i in range(len(sensors)):
        if i != j and sensors[i].scale.varied > 0:
            size += noise[j, i] / np.sqrt(noise[i, i])
    explained = START_CORR**2 * peers / (1 + START_CORR * (peers - 1))
    for i in range(len(sensors)):
        noise[j, i] *= np.sqrt(explained * START_NOISE / max(size, 1.0))
        noise[i, j] = noise[j, i]
    error[j, j], noise[j, j] = 1.0, START_NOISE


@kernel(**LEAF)
def rescale(covariance: Floats, j: int, ratio: float) -> None:
    for i in range(len(covariance)):
        covariance[j, i] *= ratio
    for i in range(len(covariance)):
        covariance[i, j] *= ratio


@kernel(**INNER)
def learn_noise(sensors: Array, network: Record, noise: Floats, innovation: Innovation) -> None:
    read, count, d = innovation.read, len(innovation.read), len(sensors)
    calm = network.volatility ** (-0.5 * Q_VOL)
    factor = factorise(noise, read)[0]
    rates, work, sample = np.empty(count), np.empty(count), np.zeros((1, d))
    boost = BOOST * min(network.misfit**4, 1.0) / (d + 10)
    for r in range(count):
        sensor = sensors[read[r]]
        sensor.company += count / d
        rate = Q_RATE / (sensor.company + Q_PRIOR + Q_WIDE * d) + Q_FLOOR + boost
        work[r] = np.sqrt(rate) * min(max(innovation.surprises[r] * calm, -Q_CLIP), Q_CLIP)
        rates[r] = -rate
        network.blur += rate**2 * count / d
    add_rows(sample[0], work, factor, count)
    add_squares(noise, rates, factor, work)
    rates[0] = 1.0
    add_squares(noise, rates[:1], sample, work)
    for r in range(count):
        j, precision = read[r], innovation.precisions[r]
        size = min((innovation.pulls[r] * calm) ** 2 / precision, Q_CLIP**2)
        rate = D_RATE / (sensors[j].scale.varied + D_PRIOR) + D_FLOOR
        share = min(1.0, 1 / (precision * noise[j, j])) ** D_POW
        rescale(noise, j, np.sqrt(1 + rate * share * (size - 1)))
        noise[j, j] += LEAST_NOISE
        network.misfit += MISFIT_RATE * (size - 1 - network.misfit)


@kernel(**INNER)
def taper(noise: Floats, blur: float) -> None:
    """Fade the weak correlations, which are mostly noise, and spare the strong."""
    fade = min(TAPER * blur, 0.5)
    inverse = np.empty(len(noise))
    for j in range(len(noise)):
        inverse[j] = 1 / noise[j, j] if noise[j, j] > 0 else 0.0
    for i in range(len(noise)):
        for j in range(len(noise)):
            noise[i, j] *= 1 - fade * (1 - noise[i, j] ** 2 * (inverse[i] * inverse[j]))
