"""The paper's losses, as functions of the margin w·x and the label y (±1 for a class)."""

import math
from typing import get_args

from kofd.compiled import kernel
from kofd.settings import Loss

SQUARED, ABSOLUTE, HINGE, LOGISTIC = range(4)
CODES = {name: code for code, name in enumerate(get_args(Loss))}


@kernel(inline="always")
def slope(loss: int, margin: float, y: float) -> float:
    """A subgradient in the margin. For a class this is φ·y: the paper's print leaves out the y."""
    if loss == SQUARED:
        return margin - y
    if loss == ABSOLUTE:
        return 0.0 if margin == y else math.copysign(1.0, margin - y)
    if loss == HINGE:
        return -y if y * margin < 1 else 0.0
    return -y / (1 + math.exp(y * margin))


@kernel(inline="always")
def probability(loss: int, margin: float) -> float:
    """How likely the positive class is. The absolute and hinge losses know only yes and no."""
    if loss == SQUARED:
        return min(max((1 + margin) / 2, 0.0), 1.0)
    if loss == LOGISTIC:
        return 1 / (1 + math.exp(-margin))
    return 1.0 if margin > 0 else 0.0
