"""AERR, attribute-efficient ridge regression: projected steps along φx̃ in the ball ‖w‖₂ ≤ B.

P(j) follows w_j². A step costs O(k log d). `unbiased` has the gradient, and the source.
"""

import math
from typing import Self

from kofd.arrays import Array, Floats, Indices
from kofd.compiled import kernel
from kofd.methods import ball
from kofd.methods.unbiased import Unbiased, gradient, gradient_size, remember, set_mass, set_masses
from kofd.settings import Settings

RADIUS = 2.0  # standardised weights have a norm of 1 at most, unless sensors are collinear
PACE = 0.2  # the default η is PACE·B/√Σ‖φx̃‖²: the 1/√t of the paper, with no bound on x needed


@kernel()
def _play(
    step: int,
    asked: Indices,
    notes: Floats,
    values: Floats,
    labelled_step: int,
    labels: Floats,
    cores: Array,
    scales: Array,
    w: Array,
    awaiting: Array,
    noted: Floats,
    masses: Floats,
    squares: Floats,
) -> None:
    """By turns, keep a row of readings and learn from a label. Either may run out."""
    core = cores[0]
    for i in range(max(len(values), len(labels))):
        if i < len(values):
            remember(core, scales, awaiting, noted, step + i, asked[i], notes[i], values[i])
        if i >= len(labels) or math.isnan(labels[i]):
            continue
        slot = (labelled_step + i) % len(awaiting)
        row = awaiting[slot]
        n, factor = gradient(core, scales, w, row, noted[slot], labels[i], squares)
        if n == 0 or squares[0] == 0:
            continue
        eta = core.eta or PACE * core.radius / gradient_size(core, squares, len(w))
        for r in range(n):
            j = row[r].sensor
            ball.move(core, w[j], -eta * factor * row[r].x / core.shrink)
            set_mass(masses, j, w[j].raw ** 2)
        ball.project(core, w, core.radius)
        if core.clock == 0:  # the ball was settled, which rescales every entry
            set_masses(masses, w, 2)


class Aerr(Unbiased):
    _play = staticmethod(_play)

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings, RADIUS)

    def inherit(self, old: Self, origin: Indices) -> None:
        super().inherit(old, origin)
        set_masses(self.masses, self.entries, 2)
