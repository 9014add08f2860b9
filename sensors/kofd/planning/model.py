"""What a plan assumes: how each site's reading depends on a few unknown parameters."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from kofd.arrays import Array, Floats
from kofd.design import ModelOptions
from kofd.planning.sites import Sites


@dataclass(frozen=True)
class Model:
    sites: Sites
    rows: Floats  # the design matrix
    options: ModelOptions
    assumes: str  # in words, for the user
    measure: str  # what the objective is, in words
    scale: Floats | float = 1.0  # from the model's unit to each site's own
    unexplained: Floats | float = 0.0  # each site's variance that no parameter carries
    edges: Array | None = None  # pairs of sites, to draw
    unusable: Array | None = None  # sites of which too little is known to choose them
    validate: Callable[[Array], float] | None = None  # the error of these sites on held-out rows
    notes: list[str] = field(default_factory=list)

    @property
    def floor(self) -> float:
        """The part of the error that no choice of sites removes."""
        unusable = 0 if self.unusable is None else len(self.unusable)
        return float(np.sum(self.unexplained)) / (len(self.rows) - unusable)


SHARE = "the variance left, as a share of the field's, averaged over all sites"


def field_options(factors: Floats, noise_variance: Floats, sites: int) -> ModelOptions:
    """A field is factors·β with β ~ N(0, I). The objective is its mean variance over `sites`."""
    return {
        "prior_precision": 1.0,
        "noise_std": np.sqrt(noise_variance),
        "G": factors.T @ factors / sites,
    }


def stated_noise(sites: Sites, default: float) -> Floats:
    """Each site's own noise, or the default where it has none."""
    if sites.noise is None:
        return np.full(len(sites.names), default)
    return np.where(np.isnan(sites.noise), default, sites.noise)
