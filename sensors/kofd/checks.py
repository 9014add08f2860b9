"""What counts as a number, a label or a block of them."""

import math
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from kofd.arrays import Floats
from kofd.errors import BadLabel, KofdError
from kofd.settings import MAX_VALUE, Task


def fault(value: Any) -> str | None:
    """Why this is no usable number, if it is not."""
    if type(value) is not float:
        if value is None:
            return "missing"
        if isinstance(value, bool) or not isinstance(value, Real | Decimal):
            return "not a number"
    if value != value or abs(value) == math.inf:
        return "not finite"
    return "out of range" if abs(value) > MAX_VALUE else None


def label(value: Any, task: Task) -> float:
    """The label as methods take it: a class is 0.0 or 1.0."""
    if task == "regression" and type(value) is float and -MAX_VALUE <= value <= MAX_VALUE:
        return value
    if task == "field":
        raise BadLabel("a field has no labels")
    if task == "classification" and isinstance(value, bool | np.bool_):
        return float(value)
    if reason := fault(value):
        raise BadLabel(f"the label is {reason}")
    if task == "regression":
        return float(value)
    if value not in (-1, 0, 1):
        raise BadLabel(f"the label is {value}, but a class is 0 or 1, or -1 or 1")
    return float(value > 0)


def labels(values: Any, count: int, task: Task) -> Floats:
    """`label` for a block, where NaN or None stands for no label."""
    if values is None:
        return np.full(count, np.nan)
    block = numbers(values, "labels", (count,), booleans=task == "classification")
    if task == "regression":
        suspect = np.abs(block) > MAX_VALUE
    else:
        suspect = ~np.isnan(block)
        if task == "classification":
            suspect &= (np.abs(block) != 1) & (block != 0)
    if suspect.any():
        label(block[suspect][0], task)
    return np.maximum(block, 0.0) if task == "classification" else block


def numbers(values: Any, what: str, shape: tuple[int, ...], *, booleans: bool = False) -> Floats:
    """An array that kernels can take. -1 in `shape` allows any length."""
    try:
        array = np.asarray(values)
        if array.dtype.kind not in ("fiuOb" if booleans else "fiuO"):
            raise ValueError(f"got {array.dtype.name}")
        array = np.require(array, np.float64, ["C", "A", "W"])
    except (TypeError, ValueError, OverflowError) as error:
        raise KofdError(f"{what} must be an array of numbers: {error}") from None
    if array.ndim != len(shape) or any(
        want not in (-1, got) for want, got in zip(shape, array.shape, strict=True)
    ):
        wanted = " × ".join("n" if size < 0 else str(size) for size in shape)
        raise KofdError(f"{what} must have the shape {wanted}, not {array.shape}")
    return array
