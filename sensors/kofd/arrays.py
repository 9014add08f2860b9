"""The array types that kofd passes around."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.int32]
Mask = NDArray[np.bool_]
Array = NDArray[Any]


def bytes_of(array: Array) -> memoryview:
    """A contiguous array's own memory, whatever its type."""
    return array.reshape(-1).view(np.uint8).data


def restore(array: Array, data: bytes) -> None:
    """Put back in place what `array.tobytes()` gave."""
    bytes_of(array)[:] = data
