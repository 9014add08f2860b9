"""The little linear algebra that the filter and the regression share.

Plain loops, not BLAS: the matrices are small, and a result must not depend on a thread count.
"""

import numpy as np

from kofd.arrays import Floats, Indices
from kofd.methods.adaptive.compiling import inner, local_floats

JITTER = 1e-10  # of a variance, kept unexplained so that twin sensors leave a pivot above rounding


@inner(fastmath={"reassoc", "contract"})
def dot(a: Floats, b: Floats) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@inner(fastmath={"contract"})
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


@inner(fastmath={"contract"})
def add_squares(matrix: Floats, signs: Floats, rows: Floats, count: int) -> None:
    """matrix += Σ signs[r] · outer(rows[r], rows[r]) over the first `count` rows.

    A pass adds four of them to two rows of the matrix, whose size must be even.
    """
    for r in range(0, count, 4):
        r1, r2, r3 = min(r + 1, count - 1), min(r + 2, count - 1), min(r + 3, count - 1)
        p, q, u, v = rows[r], rows[r1], rows[r2], rows[r3]
        s0, s1 = signs[r], signs[r1] * (r1 > r)
        s2, s3 = signs[r2] * (r2 > r1), signs[r3] * (r3 > r2)
        for i in range(0, len(matrix), 2):
            upper, lower = matrix[i], matrix[i + 1]
            a, b, c, d = s0 * p[i], s1 * q[i], s2 * u[i], s3 * v[i]
            e, f, g, h = s0 * p[i + 1], s1 * q[i + 1], s2 * u[i + 1], s3 * v[i + 1]
            for j in range(len(upper)):
                w, x, y, z = p[j], q[j], u[j], v[j]
                upper[j] = upper[j] + a * w + b * x + c * y + d * z
                lower[j] = lower[j] + e * w + f * x + g * y + h * z


@inner()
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


@inner()
def factorise(covariance: Floats, pivots: Indices, factor: Floats, whitener: Floats) -> None:
    """Fill in the factor's rows for these pivots, and the triangle that whitens: W V Wᵀ = I."""
    count = len(pivots)
    work = local_floats(count)
    for r in range(count):
        extend_factor(covariance, pivots[r], factor, r, work)
        for i in range(count):
            whitener[r, i] = 0.0
        row = whitener[r, : r + 1]
        row[r] = 1.0
        add_rows(row, work, whitener, r)
        scale = 1.0 / factor[r, pivots[r]]
        for i in range(r + 1):
            row[i] *= scale


@inner()
def rescale(covariance: Floats, j: int, ratio: float) -> None:
    """Multiply variable j by `ratio`."""
    for i in range(len(covariance)):
        covariance[j, i] *= ratio
    for i in range(len(covariance)):
        covariance[i, j] *= ratio


@inner()
def within(value: float, limit: float) -> float:
    return min(max(value, -limit), limit)
