"""The array types that kofd passes around."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.int32]
Mask = NDArray[np.bool_]
Array = NDArray[Any]


def copied(array: Array) -> Array:
    """As `array.copy()`, which goes through records field by field and is many times slower."""
    return np.ndarray(array.shape, array.dtype, bytearray(array.tobytes()))


def restore(array: Array, data: bytes) -> None:
    """Put back in place what `array.tobytes()` gave."""
    array.reshape(-1).view(np.uint8)[:] = np.frombuffer(data, np.uint8).reshape(array.nbytes)
