"""AELR, attribute-efficient lasso regression: exponentiated steps along φx̃ in the ball ‖w‖₁ ≤ B.

P(j) follows |w_j|. A step costs O(k log d). `unbiased` has the gradient, and the source.

The paper's w is B(z⁺ − z⁻)/‖z⁺ + z⁻‖₁. Here z± = exp(±θ − level), where the level cancels out and
keeps z from overflowing. `ball` averages w, with B(z⁺ − z⁻) as `raw` and 1/‖z⁺ + z⁻‖₁ as `shrink`.
"""

import math
from typing import Any, Self

import numpy as np

from kofd.arrays import Array, Floats, Indices
from kofd.compiled import kernel
from kofd.methods import ball
from kofd.methods.unbiased import Turns, Unbiased, play, set_mass, set_masses
from kofd.settings import Settings

RADIUS = 3.0  # room for nine independent sensors that matter equally, once standardised
PACE = 0.35  # the default η is PACE·√(log 2d / s), where s is Σ(φx̃_j)² for an average sensor
LEEWAY = 1e3  # ‖z⁺ + z⁻‖₁ is a running sum, which loses digits if it strays further from 1


@kernel()
def _play(turns: Turns, arrays: tuple[Array, ...]) -> None:
    play(_update, turns, arrays)


@kernel()
def _update(
    core: Any, w: Array, masses: Floats, theta: Floats, row: Array, factor: float, size: float
) -> None:
    d, norm = len(w), 1 / core.shrink
    eta = core.eta or PACE * math.sqrt(d * math.log(2 * d)) / size
    for reading in row:
        j = reading.sensor
        norm -= _pair(theta, j)[0]
        theta[j] -= min(max(eta * factor * reading.x, -1.0), 1.0)  # φx̃ clipped to ±1/η
        both, difference = _pair(theta, j)
        norm += both
        ball.move(core, w[j], core.radius * difference - w[j].raw)
        set_mass(masses, j, abs(w[j].raw))
    core.shrink = 1 / norm
    if not 1 / LEEWAY < norm < LEEWAY or core.iterates % (1024 + d) == 0:
        _relevel(core, w, masses, theta)


@kernel(inline="always")
def _pair(theta: Floats, j: int) -> tuple[float, float]:
    """z⁺ + z⁻ and z⁺ − z⁻ of one sensor."""
    plus, minus = math.exp(theta[j] - theta[-1]), math.exp(-theta[j] - theta[-1])
    return plus + minus, plus - minus


@kernel()
def _relevel(core: Any, w: Array, masses: Floats, theta: Floats) -> None:
    """Set the level so that ‖z⁺ + z⁻‖₁ = 1, and work out all that follows from θ afresh."""
    ball.settle(core, w)
    theta[-1] = norm = 0.0
    for j in range(len(w)):
        theta[-1] = max(theta[-1], abs(theta[j]))
    for j in range(len(w)):
        norm += _pair(theta, j)[0]
    theta[-1] += math.log(norm)
    for j in range(len(w)):
        w[j].raw = core.radius * _pair(theta, j)[1]
    set_masses(masses, w, 1)


class Aelr(Unbiased):
    _play = staticmethod(_play)

    def __init__(self, settings: Settings) -> None:
        d = len(settings.sensors)
        self.theta = np.append(np.zeros(d), math.log(2 * d))  # the last is the level
        super().__init__(settings, RADIUS, self.theta)

    def inherit(self, old: Self, origin: Indices) -> None:
        super().inherit(old, origin)
        self.theta[:-1] = np.where(origin >= 0, old.theta[origin], 0.0)
        _relevel(self.core[0], self.entries, self.masses, self.theta)
