"""Bayesian linear regressions of the label on the filled-in field."""

import numpy as np

from kofd.arrays import Floats
from kofd.compiled import kernel
from kofd.methods.adaptive.matrices import extend_factor, factorise
from kofd.methods.adaptive.options import INNER, LEAF
from kofd.methods.adaptive.state import Record

EXTRAS = 2
WEIGHTS, PRIOR, DOUBT = range(3)
LONG = 3000.0
SHORT = 150.0
AGEING = 0.5
NU0 = 10.0
NU1 = 0.1
NU2 = 1.0
NU3 = 0.1
LAG0 = 0.1
TAU0 = 1.0
ANCHOR0 = 0.3
ECHO = 1.0
ECHO_MAX = 0.8
HYPER = 0.1
SEED = 1.0
SLAB = 0.3
ENTRY = 2.0
GEO = 0.0
MOST_SEEDS = 12


@kernel(fastmath={"contract"}, **LEAF)
def accumulate(moments: Floats, label: Record, example: Floats, weight: float) -> None:
    """Add an example to each memory's covariance matrix, and to its means in the last row."""
    n = len(example)
    for memory in range(2):
        keep = 1 - max(AGEING / (label.examples[0] + 10), 1 / (SHORT if memory else LONG))
        label.mass[memory] = keep * label.mass[memory] + weight
        rate, means = weight / label.mass[memory], moments[memory, n]
        for i in range(n):
            scaled = rate * (example[i] - means[i])
            for j in range(i + 1):
                product = scaled * (example[j] - means[j])
                moments[memory, i, j] = (1 - rate) * (moments[memory, i, j] + product)
        for i in range(n):
            means[i] += rate * (example[i] - means[i])
    label.examples[0] += 1


@kernel(**INNER)
def _seed(system: Floats, count: float, prior: Floats) -> None:
    """Widen the prior of the few inputs that forward selection finds significant."""
    n = len(system) - 1
    factor, work = np.empty((MOST_SEEDS, n + 1)), np.empty(MOST_SEEDS)
    variance, link, chosen = np.empty(n), np.empty(n), np.empty(MOST_SEEDS, np.int32)
    ridge = SLAB / count
    for i in range(n):
        system[i, i] += ridge
        variance[i], link[i] = system[i, i], system[n, i]
    left, size = system[n, n], 0
    while size < MOST_SEEDS:
        best, gain = -1, 0.0
        for i in range(n):
            if link[i] ** 2 > gain * variance[i]:
                best, gain = i, link[i] ** 2 / variance[i]
        if best < 0 or gain * (count - size - 2) < ENTRY * np.log(n) * (left - gain):
            break
        extend_factor(system, best, factor, size, work)
        for i in range(n):
            variance[i] -= factor[size, i] ** 2
            link[i] -= factor[size, i] * factor[size, n]
        variance[best], chosen[size] = np.inf, best
        left, size = left - gain, size + 1
    for r in range(size - 1, -1, -1):
        weight = factor[r, n]
        for later in range(r + 1, size):
            weight -= factor[r, chosen[later]] * work[later]
        work[r] = weight / factor[r, chosen[r]]
        prior[chosen[r]] = max(prior[chosen[r]], SEED * work[r] ** 2)
    for i in range(n):
        system[i, i] -= ridge


@kernel(**INNER)
def fit(moments: Floats, label: Record, expert: int, model: Floats, units: Floats) -> None:
    memory = expert // 2
    nu = NU0 if expert == 0 else NU1 if expert == 1 else NU2 if expert == 2 else NU3
    n = len(units) - 1
    m = (n - EXTRAS) // 2
    weights, prior, doubt = model[WEIGHTS], model[PRIOR], model[DOUBT]
    rho = min(max(weights[2 * m], 0.0), 1.0)
    system = np.empty((n + 1, n + 1))
    for i in range(n + 1):
        for j in range(i + 1):
            system[i, j] = system[j, i] = moments[memory, i, j] * units[i] * units[j]
    for i in range(m):
        for j in range(n + 1):
            system[i, j] -= rho * system[m + i, j]
    for i in range(n + 1):
        for j in range(m):
            system[i, j] -= rho * system[i, m + j]
    echo = min(max(label.echo, 0.0), ECHO_MAX) * ECHO
    count = min(label.examples[0] / (1 + AGEING / 2), 2 * (SHORT if memory else LONG))
    count *= (1 - echo) / (1 + echo)
    noise = (label.noise * units[n] ** 2 + 1e-9) / count
    order = np.empty(n, np.int32)
    for i in range(n):
        order[i] = i
        if prior[i] == 0:
            prior[i] = (
                TAU0 / m if i < m else LAG0 / m if i < 2 * m else ANCHOR0 if i == 2 * m else 0.03
            )
    if nu < 0.5:
        _seed(system, count, prior)
    for i in range(n):
        system[i, i] += noise / prior[i]
    factor, whitener = factorise(system, order)
    for i in range(n):
        weights[i] = doubt[i] = 0.0
    for r in range(n):
        for i in range(r + 1):
            weights[i] += factor[r, n] * whitener[r, i]
            doubt[i] += noise * whitener[r, i] ** 2
    for lo, hi, start in ((0, m, TAU0 / m), (m, 2 * m, LAG0 / m), (2 * m, n, 0.1)):
        squares = used = 0.0
        for i in range(lo, hi):
            squares += weights[i] ** 2
            used += max(1 - doubt[i] / prior[i], 0.0)
        typical = (squares + HYPER * start) / (used + HYPER)
        if nu < 5:
            typical = typical ** (1 - GEO) * ((squares + start * HYPER) / (hi - lo)) ** GEO
        for i in range(lo, hi):
            prior[i] = (weights[i] ** 2 + nu * typical) / (
                max(1 - doubt[i] / prior[i], 0.0) + nu
            ) + 1e-12
    for i in range(m):
        weights[m + i] -= rho * weights[i]
    for i in range(n):
        weights[i] *= units[i] / units[n]
        doubt[i] *= (units[i] / units[n]) ** 2
