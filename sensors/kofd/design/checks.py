"""A caller's arguments become arrays here, or an error that names the argument and the value."""

import numpy as np
from numpy.typing import ArrayLike

from kofd.arrays import Array, Floats
from kofd.errors import KofdError
from kofd.settings import MAX_VALUE


def numbers(name: str, given: ArrayLike) -> Floats:
    try:
        values = np.asarray(given).astype(np.float64, copy=False, casting="same_kind")
    except (TypeError, ValueError) as error:
        raise KofdError(f"{name} must be a rectangular array of real numbers") from error
    if values.size and not -MAX_VALUE <= values.min() <= values.max() <= MAX_VALUE:
        where = np.argwhere(~(np.abs(np.atleast_1d(values)) <= MAX_VALUE))[0].tolist()
        raise KofdError(
            f"{name}{where if values.ndim else ''} is {np.atleast_1d(values)[tuple(where)]}, "
            f"but must be finite and within ±{MAX_VALUE:g}"
        )
    return values


def matrix(name: str, given: ArrayLike, columns: int | None = None) -> Floats:
    values = numbers(name, given)
    if values.ndim != 2 or not values.size:
        raise KofdError(f"{name} must be a matrix that is not empty, not of shape {values.shape}")
    if columns not in (None, values.shape[1]):
        raise KofdError(f"{name} has {values.shape[1]} columns, but X has {columns}")
    return values


def positive(name: str, given: ArrayLike, count: int) -> Floats:
    """One positive number for each of `count` rows, from one for all or one for each."""
    values = numbers(name, given)
    if values.shape not in ((), (count,)):
        raise KofdError(f"{name} must be one number or {count}, not of shape {values.shape}")
    if values.min() < 1 / MAX_VALUE:
        where = f"[{values.argmin()}]" if values.ndim else ""
        raise KofdError(f"{name}{where} is {values.min():g}, but must be positive")
    return np.broadcast_to(values, count).copy()


def row_numbers(name: str, given: ArrayLike, count: int) -> Array:
    """Row numbers, from a collection of them or from a mask."""
    rows = np.atleast_1d(sorted(given) if isinstance(given, set | frozenset) else given)
    if rows.dtype == np.bool_ and rows.shape == (count,):
        return np.flatnonzero(rows)
    if rows.ndim != 1 or (rows.size and rows.dtype.kind not in "iu"):
        raise KofdError(f"{name} must be whole row numbers, or a mask of {count} booleans")
    if (outside := rows[(rows < 0) | (rows >= count)]).size:
        raise KofdError(f"{name} names row {outside[0]}, but X has rows 0 to {count - 1}")
    return rows.astype(np.intp)


def square_root(name: str, given: ArrayLike, size: int) -> Floats:
    """R with RᵀR equal to a positive semidefinite matrix, given whole, by diagonal or as c·I."""
    values = numbers(name, given)
    if values.shape in ((), (size,)):
        values = np.diag(np.broadcast_to(values, size))
    if values.shape != (size, size):
        raise KofdError(
            f"{name} must be one number, {size} numbers or a {size} × {size} matrix, "
            f"not of shape {values.shape}"
        )
    scale = np.sqrt(np.abs(np.diag(values)))  # so that the parameters' units do not matter
    scale[scale == 0] = 1
    values = values / scale / scale[:, None]
    if not np.allclose(values, values.T, atol=1e-8):
        raise KofdError(f"{name} must be symmetric")
    spectrum, vectors = np.linalg.eigh(values)
    if spectrum[0] < -1e-8 * spectrum[-1]:
        raise KofdError(f"{name} must be positive semidefinite, but has a negative eigenvalue")
    kept = spectrum > size * np.finfo(float).eps * spectrum[-1]
    root: Floats = (vectors[:, kept] * np.sqrt(spectrum[kept])).T * scale
    return root
