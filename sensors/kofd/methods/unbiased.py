"""What AERR and AELR share: an unbiased gradient of the squared loss from k readings.

After Hazan and Koren, "Linear Regression with Limited Observation" (2012). k − 1 uniform draws
give x̃, and one independent draw j gives the residual φ = w_j·x_j / P(j) − y, so that φx̃ averages
to (w·x − y)x. P follows the weights, whose masses are kept in a binary tree of sums.

The paper's P can be 0, so it is right only for the w that it came from, and that w_j is kept with
the draw. That will not do for a query fixed far ahead or a label that comes late. So, except for
the open step under `scale=False`, half of P is uniform, and φ takes w_j as the label finds it.

The weights are for whole rows, and k terms of w·x say little. What is served is therefore the
prediction of Algorithm 1, with its defaults, from the same readings and labels.
"""

import math
from collections.abc import Callable
from typing import Any, Self

import msgspec
import numpy as np

from kofd import draws
from kofd.arrays import Array, Floats, Indices, Mask
from kofd.compiled import kernel
from kofd.errors import KofdError
from kofd.methods import ball
from kofd.methods.algorithm1 import Algorithm1
from kofd.methods.base import Plan
from kofd.methods.linear import Linear, scaled_label, scaled_reading
from kofd.settings import Settings
from kofd.steps import Estimate, Estimates

# A query's notes. Its first UNIFORM sensors, times GAIN, make x̃. Sensor j stands at PLACE, which
# is -1 if there is none, and was drawn with CHANCE. WEIGHT is w_j then, or NaN for "as it is now".
UNIFORM, GAIN, PLACE, CHANCE, WEIGHT = range(5)

HEAD_START = 200  # steps for each sensor

# A step, its queries, notes and readings, and then a step and its labels; each with those after it.
Turns = tuple[int, Indices, Floats, Floats, int, Floats]

_NO_SENSORS, _NO_ROWS, _NO_LABELS = np.empty((0, 0), np.int32), np.empty((0, 0)), np.empty(0)


@kernel(inline="always")
def set_mass(masses: Floats, sensor: int, mass: float) -> None:
    """Node i of the tree is the sum of nodes 2i and 2i + 1, and the last d nodes are sensors."""
    node = len(masses) // 2 + sensor
    masses[node] = mass
    while node > 1:
        node //= 2
        masses[node] = masses[2 * node] + masses[2 * node + 1]


@kernel()
def set_masses(masses: Floats, w: Array, power: int) -> None:
    for j in range(len(w)):
        masses[len(w) + j] = abs(w[j].raw) ** power
    for node in range(len(w) - 1, 0, -1):
        masses[node] = masses[2 * node] + masses[2 * node + 1]


@kernel(inline="always")
def _by_mass(masses: Floats, uniform: float) -> int:
    node, d, rest = 1, len(masses) // 2, uniform * masses[1]
    while node < d:
        node *= 2
        if rest >= masses[node] and masses[node + 1] > 0:
            rest -= masses[node]
            node += 1
    return node - d


@kernel()
def _draw(
    seed: int,
    step: int,
    fixed: int,
    pool: Indices,
    asked: Indices,
    notes: Floats,
    cores: Array,
    w: Array,
    masses: Floats,
) -> None:
    """Draw k sensors uniformly, and put j in place of the last unless it is among them."""
    core, k, total = cores[0], asked.shape[1], masses[1]
    draws.subsets(seed, step + fixed, pool, k, asked[fixed:])
    for i in range(fixed, len(asked)):
        notes[i, UNIFORM] = min(k - 1, len(pool))
        notes[i, GAIN] = len(pool) / max(notes[i, UNIFORM], 1.0)
        notes[i, PLACE], notes[i, CHANCE], notes[i, WEIGHT] = -1.0, 0.0, math.nan
        exact = i == 0 and not core.scale
        if len(pool) == 0 or (exact and total == 0):
            continue
        even = 0.0 if exact else 0.5 if total > 0 else 1.0  # the share of P that is uniform
        key = draws.key(seed, step + i)
        which = draws.uniform(key, k)
        if draws.uniform(key, k + 1) < even:
            j = int(pool[int(which * len(pool))])
        else:
            j = _by_mass(masses, which)
            if pool[min(int(np.searchsorted(pool, j)), len(pool) - 1)] != j:
                continue  # a sensor that cannot be read counts as 0, here as in x̃
        place = 0
        while place < k - 1 and asked[i, place] != j:
            place += 1
        asked[i, place], notes[i, PLACE] = j, place
        share = masses[len(w) + j] / total if total > 0 else 0.0
        notes[i, CHANCE] = even / len(pool) + (1 - even) * share
        if exact:
            notes[i, WEIGHT] = core.shrink * w[j].raw


@kernel(inline="always")
def play(update: Callable[..., None], turns: Turns, arrays: tuple[Array, ...]) -> None:
    """By turns, keep a row of readings and learn from a label. Either may run out.

    `update` moves w along `factor` times `row`, which is φx̃. It is an argument only until this is
    inlined, so the kernel that calls this can be cached.
    """
    step, asked, notes, values, labelled_step, labels = turns
    cores, scales, w, awaiting, noted, masses, squares, own = arrays
    core = cores[0]
    for i in range(max(len(values), len(labels))):
        if i < len(values):
            slot = (step + i) % len(awaiting)
            for r in range(asked.shape[1]):
                awaiting[slot, r].sensor = max(asked[i, r], 0)
                awaiting[slot, r].x = scaled_reading(core, scales, asked[i, r], values[i, r])
            for column in range(notes.shape[1]):
                noted[slot, column] = notes[i, column]
        if i < len(labels) and not math.isnan(labels[i]):
            slot = (labelled_step + i) % len(awaiting)
            n, factor = _gradient(core, scales, w, awaiting[slot], noted[slot], labels[i], squares)
            if n > 0 and squares[0] > 0:
                # √Σ‖φx̃‖², as if more steps had gone before: long first steps are mostly noise.
                size = math.sqrt(squares[0] * (1 + HEAD_START * len(w) / core.iterates))
                update(core, w, masses, own, awaiting[slot, :n], factor, size)


@kernel(inline="always")
def _gradient(
    core: Any, scales: Array, w: Array, row: Array, notes: Floats, label: float, squares: Floats
) -> tuple[int, float]:
    """Count an iterate, and return n and c such that φx̃ is c times the first n of `row`.

    `squares[0]` sums ‖φx̃‖², from which the default step sizes follow.
    """
    y = scaled_label(core, scales, label)
    if math.isnan(notes[UNIFORM]):
        return 0, 0.0
    ball.count_iterate(core)
    if core.classify and core.scale:  # readings are centred, so the bias is the mean class
        core.bias_total += y
        y -= core.bias_total / core.iterates
    phi = -y
    if notes[PLACE] >= 0:
        drawn, weight = row[int(notes[PLACE])], notes[WEIGHT]
        if math.isnan(weight):
            weight = core.shrink * w[drawn.sensor].raw
        phi += weight * drawn.x / notes[CHANCE]
    n, factor = int(notes[UNIFORM]), phi * notes[GAIN]
    for r in range(n):
        squares[0] += (factor * row[r].x) ** 2
    return n, factor


class Unbiased(Linear):
    """A subclass gives `_play`, which is `play` with its update, and `own`, that update's state."""

    notes = WEIGHT + 1
    _play: Callable[..., None]

    def __init__(self, settings: Settings, radius: float, own: Floats) -> None:
        name = settings.method
        if settings.loss not in (None, "squared"):
            raise KofdError(f"method {name} takes only the squared loss; algorithm1 takes any")
        super().__init__(settings, "squared", radius)
        if self.width < 2:
            raise KofdError(f"method {name} needs a budget of at least 2; algorithm1 takes 1")
        if not settings.scale and settings.radius is None:
            raise KofdError(f"method {name} needs a radius when scale is false")
        defaults = {"loss": None, "radius": None, "step_size": None, "scale": True}
        self._served = Algorithm1(msgspec.structs.replace(settings, **defaults))
        self.noted = np.zeros((len(self.awaiting), self.notes))  # of the steps in `awaiting`
        self.masses, self.squares = np.zeros(2 * len(self.entries)), np.zeros(1)
        added = {"noted": self.noted, "masses": self.masses, "squares": self.squares, "own": own}
        self._arrays = (self.core, self.scales, self.entries, self.awaiting, *added.values())
        self.state |= added
        self.state |= {f"served {name}": array for name, array in self._served.state.items()}
        self._one = np.empty(1)

    def choose(self, step: int, plan: Plan, fixed: int, available: Mask) -> None:
        seed, pool = self.settings.seed, self.pool(available)
        _draw(seed, step, fixed, pool, *plan, self.core, self.entries, self.masses)

    def observe(self, step: int, plan: Plan, read: Indices, values: Floats) -> Estimate:
        self._play((step, *plan, values[None], 0, _NO_LABELS), self._arrays)
        return self._served.observe(step, plan, read, values)

    def learn(self, step: int, label: float) -> None:
        self._one[0] = label
        self._play((0, _NO_SENSORS, _NO_ROWS, _NO_ROWS, step, self._one), self._arrays)
        self._served.learn(step, label)

    def observe_block(
        self, step: int, plan: Plan, values: Floats, labels: Floats, delay: int
    ) -> Estimates:
        self._play((step, *plan, values, step - delay, labels), self._arrays)
        return self._served.observe_block(step, plan, values, labels, delay)

    def peek(self, step: int, read: Indices, values: Floats) -> Estimate:
        return self._served.peek(step, read, values)

    def inherit(self, old: Self, origin: Indices) -> None:
        super().inherit(old, origin)
        self._served.inherit(old._served, origin)
        self.noted[:] = old.noted if self.width >= old.width else np.nan
        self.squares[:] = old.squares

    def average(self) -> Floats:
        return ball.average(self.core[0], self.entries)
