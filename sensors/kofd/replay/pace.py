"""Keeping to so many steps a second."""

import math
import time

from kofd.errors import KofdError

TICKS = 50  # times a second that paced play moves on, at most


class Pace:
    """After a stall it goes on at the same pace, and does not rush to make up the time."""

    def __init__(self, speed: float) -> None:
        if not 0 < speed < math.inf:
            raise KofdError(f"the speed is {speed:g}, but must be above 0 steps a second")
        self.stride = math.ceil(speed / TICKS)  # steps to take between two waits
        self._speed, self._due = speed, -math.inf

    def wait(self, steps: int) -> None:
        """Return when it is time to take these steps."""
        now = time.monotonic()
        start = now if now > self._due + 1 / TICKS else self._due
        self._due = start + steps / self._speed
        time.sleep(max(start - now, 0))
