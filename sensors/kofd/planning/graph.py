"""A field that is correlated along the edges of a graph, such as a road network.

A kernel of shortest-path distances need not be a covariance. This field solves
(κ² − Δ)·field = white noise along the edges, which on a straight road is the Matérn field of
smoothness 3/2. The operator is sparse, so each covariance column costs two sparse solves.
"""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from kofd.arrays import Array, Floats
from kofd.errors import KofdError
from kofd.planning.sites import Sites, heading
from kofd.recording import Table
from kofd.recording.names import listed

PROBES = 64  # random fields, which estimate each site's unexplained variance to within a fifth
COLUMNS = 16  # solved at a time
SHORTEST, LONGEST = 1e-6, 50.0  # in length scales; beyond these, ends are one or are independent


def edges_from(table: Table, sites: Sites) -> tuple[Array, Floats]:
    """Pairs of sites and their lengths, from the columns from, to and, if there is one, length."""
    source, ends = table.account.source, [heading(table, "from"), heading(table, "to")]
    if None in ends and len(table.names) != 2:
        raise KofdError(f"{source} needs columns from and to; it has {listed(table.names)}")
    named = [table.text(str(end)) for end in (table.names if None in ends else ends)]
    for row in (names.index("") for names in named if "" in names):
        raise KofdError(f"{source}: edge number {row + 1} lacks one of its ends")
    pairs = np.sort(np.column_stack([sites.find(names, source) for names in named]))
    points = sites.points("a graph")
    lengths = np.linalg.norm(points[pairs[:, 0]] - points[pairs[:, 1]], axis=1)
    if column := heading(table, "length"):
        stated = table.numbers(column)
        for row in np.flatnonzero(stated < 0)[:1]:
            raise KofdError(f"{source}: edge number {row + 1} has the length {stated[row]:g}")
        stated = np.where(np.isnan(stated), lengths, stated)
        if lengths.any() and not 0.1 < (ratio := stated.sum() / lengths.sum()) < 100:
            raise KofdError(
                f"{source}: {column} is {ratio:.3g} times the distance between the sites. "
                f"Give it in{sites.unit or ' the unit of x and y'}, or leave the column out"
            )
        lengths = stated
    order = np.argsort(lengths, kind="stable")  # an edge given both ways counts once
    pairs, first = np.unique(pairs[order], axis=0, return_index=True)
    real = pairs[:, 0] != pairs[:, 1]
    if not real.any():
        raise KofdError(f"{source} has no edge between two sites")
    return pairs[real], lengths[order][first][real]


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
