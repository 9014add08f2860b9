"""The queries that went out to a stream's devices, and which of them a reading answers."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

PATIENCE = 2  # periods for which a reading with no step can be a query's answer
PROMPT = 2.0  # seconds; a device's clock, often in whole seconds, cannot show a shorter delay


class Query(NamedTuple):
    step: int
    opens: float | None  # on the daemon's clock; with it, a restored stream refuses old answers
    sent: float  # on the bridge's clock


class Queries:
    def __init__(self) -> None:
        self._of_sensor: defaultdict[str, list[Query]] = defaultdict(list)  # oldest first

    def add(self, query: Query, sensors: Iterable[str], window: int) -> bool:
        """Return whether it is new. Those over `window` steps before it are forgotten."""
        is_new = False
        for sensor in sensors:
            past = self._of_sensor[sensor]
            if not past or (past[-1].step, past[-1].opens) != (query.step, query.opens):
                while past and (past[0].step < query.step - window or len(past) > window):
                    del past[0]
                past.append(query)
                is_new = True
        return is_new

    def of_step(self, sensor: str, step: int) -> Query:
        """The bridge may have restarted since it asked, so an unknown step is passed on too."""
        past = reversed(self._of_sensor.get(sensor, ()))
        return next((query for query in past if query.step == step), Query(step, None, 0.0))

    def of_time(self, sensor: str, taken: float, came: float, period: float) -> Query | None:
        """The query nearest to a reading's time, which allows for a clock that is a little slow."""
        if not (past := self._of_sensor.get(sensor)):
            return None
        if came - taken < PROMPT or taken >= past[-1].sent:
            query = past[-1]
        else:
            query = min(past, key=lambda query: abs(taken - query.sent))
        return query if -PROMPT - period < taken - query.sent < PATIENCE * period else None
