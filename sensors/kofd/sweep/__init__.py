"""Error against budget on a recording: how many sensors are needed."""

from kofd.sweep.conditions import Conditions
from kofd.sweep.results import Point, Sweep
from kofd.sweep.sweeping import sweep

__all__ = ["Conditions", "Point", "Sweep", "sweep"]
