"""Locally optimal designs for generalised linear models."""

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from kofd.arrays import Floats
from kofd.design import checks
from kofd.errors import KofdError
from kofd.settings import MAX_VALUE

Family = Literal["logistic", "poisson"]


def glm_rows(X: ArrayLike, beta: ArrayLike, family: Family) -> Floats:
    """Rows whose A-optimal design is that of a generalised linear model at the guess `beta`.

    Row i is scaled by √(−E[∂² log p/∂η²]) at η = x_iᵀβ: by √(μ(1 − μ)) or by √μ for the mean μ.

    >>> glm_rows([[1.0, 0.0], [1.0, 2.0]], [0.0, 1.0], "logistic").round(3).tolist()
    [[0.5, 0.0], [0.324, 0.648]]
    """
    x, guess = checks.matrix("X", X), checks.numbers("beta", beta)
    if guess.shape != x.shape[1:]:
        raise KofdError(f"beta has shape {guess.shape}, but X has {x.shape[1]} columns")
    eta = x @ guess
    if family == "logistic":
        weights = np.exp(-np.abs(eta) / 2) / (1 + np.exp(-np.abs(eta)))
    elif family != "poisson":
        raise KofdError(f"family is {family!r}, but must be logistic or poisson")
    elif eta.max() > np.log(MAX_VALUE):
        raise KofdError(f"beta gives row {eta.argmax()} a mean count of exp({eta.max():g})")
    else:
        weights = np.exp(eta / 2)
    rows: Floats = x * weights[:, None]
    return rows
