"""A field that is correlated along the edges of a graph, such as a road network.

A kernel of shortest-path distances need not be a covariance. This field solves
(κ² − Δ)·field = white noise along the edges, which on a straight road is the Matérn field of
smoothness 3/2. The operator is sparse, so each covariance column costs two sparse solves.
"""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from kofd.arrays import Array, Floats

PROBES = 64  # random fields, which estimate each site's unexplained variance to within a fifth
COLUMNS = 16  # solved at a time
SHORTEST, LONGEST = 1e-6, 50.0  # in length scales; beyond these, ends are one or are independent


class GraphField:
    """The covariance is Q⁻¹·diag(mass)·Q⁻¹, where Q is κ² − Δ solved exactly along each edge."""

    def __init__(self, sites: int, pairs: Array, lengths: Floats) -> None:
        span = np.clip(3**0.5 * lengths, SHORTEST, LONGEST)
        self.mass = np.bincount(pairs.ravel(), np.tanh(span / 2).repeat(2), sites)
        self.mass[self.mass == 0] = 1  # a site on no edge varies by itself
        links = sparse.coo_array((1 / np.sinh(span), pairs.T), shape=(sites, sites))
        links = links + links.T
        operator = sparse.diags_array(links.sum(axis=0) + self.mass) - links
        self._solve = splu(
            operator.tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True}
        ).solve

    def covariances(self, landmarks: Array) -> Floats:
        columns = np.zeros((len(self.mass), len(landmarks)))
        columns[landmarks, np.arange(len(landmarks))] = 1
        for start in range(0, len(landmarks), COLUMNS):
            part = columns[:, start : start + COLUMNS]
            part[:] = self._solve(self.mass[:, None] * self._solve(part))
        return columns

    def standardised(self, covariances: Floats, landmarks: Array, inverse_root: Floats) -> Floats:
        """Nyström factors of the correlation. Unscaled, dead ends would vary most."""
        factors = covariances @ inverse_root
        white = np.random.default_rng(0).standard_normal((len(self.mass), PROBES))
        fields = self._solve(np.sqrt(self.mass)[:, None] * white)
        missed = fields - factors @ (inverse_root.T @ fields[landmarks])
        factors /= np.sqrt(np.vecdot(factors, factors) + np.vecdot(missed, missed) / PROBES)[
            :, None
        ]
        return factors
