"""The little linear algebra that the filter and the regression share.

Plain loops, not BLAS: the matrices are small, and a result must not depend on a thread count.
"""

import numpy as np

from kofd.arrays import Floats, Indices
from kofd.compiled import kernel
from kofd.methods.adaptive.options import INNER, LEAF, index

JITTER = 1e-10  # of a variance, kept unexplained so that twin sensors leave a pivot above rounding


@kernel(fastmath={"reassoc", "contract"}, **LEAF)
def dot(a: Floats, b: Floats) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@kernel(fastmath={"contract"}, **LEAF)
def add_rows(out: Floats, weights: Floats, rows: Floats, count: int) -> None:
    """out += weights[:count] @ rows[:count]. Four rows a pass, since stores set the pace."""
    whole = count - count % 4
    for r in range(0, whole, 4):
        a, b, c, d = weights[r], weights[r + 1], weights[r + 2], weights[r + 3]
        for j in range(len(out)):
            out[j] += a * rows[r, j] + b * rows[r + 1, j] + c * rows[r + 2, j] + d * rows[r + 3, j]
    for r in range(whole, count):
        a = weights[r]
        for j in range(len(out)):
            out[j] += a * rows[r, j]


@kernel(fastmath={"contract"}, **LEAF)
def add_squares(matrix: Floats, signs: Floats, rows: Floats, count: int) -> None:
    """matrix += Σ signs[r] · outer(rows[r], rows[r]) over the first `count` rows, four a pass."""
    for r in range(0, count, 4):
        r1, r2, r3 = min(r + 1, count - 1), min(r + 2, count - 1), min(r + 3, count - 1)
        p, q, u, v = rows[r], rows[r1], rows[r2], rows[r3]
        s0, s1, s2, s3 = (
            signs[r],
            signs[r1] * (r1 > r),
            signs[r2] * (r2 > r1),
            signs[r3] * (r3 > r2),
        )
        for i in range(len(matrix)):
            out, a, b, c, d = matrix[i], s0 * p[i], s1 * q[i], s2 * u[i], s3 * v[i]
            for j in range(len(out)):
                out[j] = out[j] + a * p[j] + b * q[j] + c * u[j] + d * v[j]


@kernel(**LEAF)
def extend_factor(covariance: Floats, j: int, factor: Floats, count: int, work: Floats) -> None:
    """Make row `count` of a Cholesky factor by pivoting on variable j.

    The row holds each variable's covariance with what is new in j, scaled to unit variance.
    """
    row = factor[count]
    for i in range(len(row)):
        row[i] = covariance[j, i]
    for r in range(count):
        work[r] = -factor[r, j]
    add_rows(row, work, factor, count)
    least = JITTER * abs(covariance[j, j]) + 1e-300
    pivot = max(row[j], 0.0) + least
    if row[j] < least:  # nothing in j is new, so the rest of the row is rounding
        for i in range(len(row)):
            row[i] = 0.0
    row[j] = pivot
    scale = 1.0 / np.sqrt(pivot)
    for i in range(len(row)):
        row[i] *= scale


@kernel(**INNER)
def factorise(covariance: Floats, pivots: Indices) -> tuple[Floats, Floats]:
    """The factor's rows for these pivots, and the triangle W that whitens them: W V Wᵀ = I."""
    count = len(pivots)
    factor = np.empty((count, covariance.shape[1]))
    whitener, work = np.zeros((count, count)), np.empty(count)
    for r in range(count):
        extend_factor(covariance, index(pivots[r]), factor, r, work)
        row = whitener[r, : r + 1]
        row[r] = 1.0
        add_rows(row, work, whitener, r)
        scale = 1.0 / factor[r, pivots[r]]
        for i in range(r + 1):
            row[i] *= scale
    return factor, whitener


@kernel(**LEAF)
def rescale(covariance: Floats, j: int, ratio: float) -> None:
    """Multiply variable j by `ratio`."""
    for i in range(len(covariance)):
        covariance[j, i] *= ratio
    for i in range(len(covariance)):
        covariance[i, j] *= ratio


@kernel(**LEAF)
def within(value: float, limit: float) -> float:
    return min(max(value, -limit), limit)
