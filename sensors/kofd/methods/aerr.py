"""AERR, attribute-efficient ridge regression: projected steps along φx̃ in the ball ‖w‖₂ ≤ B.

P(j) follows w_j². A step costs O(k log d). `unbiased` has the gradient, and the source.
"""

from typing import Any, Self

import numpy as np

from kofd.arrays import Array, Floats, Indices
from kofd.compiled import kernel
from kofd.methods import ball
from kofd.methods.unbiased import Turns, Unbiased, play, set_mass, set_masses
from kofd.settings import Settings

RADIUS = 2.0  # standardised weights have a norm of 1 at most, unless sensors are collinear
PACE = 0.2  # the default η is PACE·B/√Σ‖φx̃‖²: the 1/√t of the paper, with no bound on x needed


@kernel()
def _play(turns: Turns, arrays: tuple[Array, ...]) -> None:
    play(_update, turns, arrays)


@kernel()
def _update(
    core: Any, w: Array, masses: Floats, _: Floats, row: Array, factor: float, size: float
) -> None:
    eta = core.eta or PACE * core.radius / size
    growth = 0.0
    for reading in row:
        j = reading.sensor
        growth += ball.move(core, w[j], -eta * factor * reading.x / core.shrink)
        set_mass(masses, j, w[j].raw ** 2)
    ball.project(core, w, growth, core.radius)
    if core.clock == 0:  # the ball was settled, which rescales every entry
        set_masses(masses, w, 2)


class Aerr(Unbiased):
    _play = staticmethod(_play)

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings, RADIUS, np.empty(0))

    def inherit(self, old: Self, origin: Indices) -> None:
        super().inherit(old, origin)
        set_masses(self.masses, self.entries, 2)
