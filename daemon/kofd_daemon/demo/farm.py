"""The demo's wind farm, and the streams that a daemon must serve for it."""

from typing import Any

import numpy as np

from kofd.arrays import Floats
from kofd.wind import Wind

MASTS, BUDGET, UNIT = 24, 3, "m/s"
STREAMS = {"wind-algorithm1": "algorithm1", "wind-adaptive": "adaptive"}  # the method of each
SKIP = 2**14  # rows at a time


class Farm:
    """The most central site of a simulated wind is the turbine. The others are masts."""

    def __init__(self) -> None:
        self._wind = wind = Wind(MASTS + 1, seed=0)
        places = np.column_stack([wind.latitudes, wind.longitudes])
        self._turbine = int(np.abs(places - places.mean(axis=0)).sum(axis=1).argmin())
        self.masts = wind.names[:MASTS]
        self.places: Floats = np.delete(places, self._turbine, axis=0)  # latitude and longitude
        self.turbine_place: Floats = places[self._turbine]

    def take(self, steps: int) -> tuple[Floats, Floats]:
        """The next speeds at the masts, and at the turbine."""
        rows = self._wind.take(steps)
        return np.delete(rows, self._turbine, axis=1), rows[:, self._turbine]

    def skip_to(self, step: int) -> None:
        while self._wind.step < step:
            self._wind.take(min(step - self._wind.step, SKIP))

    def streams(self) -> dict[str, Any]:
        """The `streams` table of a config."""
        sensor = {
            mast: {"unit": UNIT, "lat": lat, "lon": lon}
            for mast, (lat, lon) in zip(self.masts, self.places.tolist(), strict=True)
        }
        shared = {"sensors": list(self.masts), "budget": BUDGET, "task": "regression"}
        return {
            name: {**shared, "method": method, "sensor": sensor} for name, method in STREAMS.items()
        }
