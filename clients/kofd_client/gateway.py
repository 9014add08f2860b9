"""A gateway of a clocked stream: it reads its sensors when they are asked for, and reports.

It never waits for the daemon, so it keeps to its schedule through an outage. Only intervals are
timed here, so the machine's date does not matter.
"""

import logging
import math
import sys
import time
import zlib
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from kofd_client import wire
from kofd_client.connection import REDIAL, RESEND, Connection, Message
from kofd_client.errors import Refused

MAX_IN_FLIGHT = 16  # reports; the gateways of a stream share the answers that it remembers

log = logging.getLogger(__name__)


class _Step(NamedTuple):
    """Numbers alone would not do, since a stream may be restored or made anew."""

    step: int
    opens: float


class _Due(NamedTuple):
    at: float
    sensors: list[str]


class Gateway:
    """`read` takes a list of sensor names, and returns their readings by name.

    With `ahead`, the gateway holds its queries for that many steps, keeps to them while the daemon
    is away, and delivers the readings afterwards. If it also `sleeps`, it talks to the daemon only
    when that schedule runs low, and no step waits for it.
    """

    def __init__(
        self,
        endpoint: str,
        stream: str,
        sensors: Iterable[str],
        read: Callable[[list[str]], Mapping[str, Any]],
        *,
        name: str | None = None,
        ahead: int = 0,
        sleeps: bool = False,
        key: str | Path | None = None,
        server_key: str | None = None,
    ) -> None:
        owned = list(sensors)
        self.name = name or f"gateway-{zlib.crc32(repr(sorted(owned)).encode()):08x}"
        self.unsent: dict[_Step, dict[str, Any]] = {}  # readings not yet acknowledged
        self._read, self._ahead, self._sleeps = read, ahead, sleeps
        self._address = {"stream": stream, "gateway": self.name}
        self._join = {"op": "join", "sensors": owned, "ahead": ahead, "sleeps": sleeps}
        self._connection = Connection(endpoint, key, server_key)
        self._due: dict[_Step, _Due] = {}
        self._flying: dict[int, tuple[float, Message]] = {}  # by id: when it was sent, and what
        self._passed: deque[_Step] = deque(maxlen=16)
        self._backlog: set[_Step] = set()  # what a sleeper delivers before it sleeps again
        self._period, self._warnings = math.inf, list[str]()
        self._join_at = self._ping_at = self._send_at = 0.0
        self._heard = _clock()
        self._stopping = self._is_cut_off = False

    def run(self) -> None:
        """Work until `stop`, then briefly try to deliver the rest. Raises if it may not join."""
        with closing(self._connection):
            while not self._stopping:
                self._turn()
            self._due.clear()
            self._join_at, self._send_at, end = math.inf, 0.0, _clock() + 2 * wire.PING
            while self.unsent and _clock() < end:
                self._turn()
        if self.unsent:
            log.warning("stopped with the readings of %d step(s) undelivered", len(self.unsent))

    def stop(self) -> None:
        """End `run`. Any thread or signal handler may call this."""
        self._stopping = True

    def _turn(self) -> None:
        now = _clock()
        self._talk(now)
        wait = min([0.1, *(due.at - now for due in self._due.values())])
        if self._send_at > now:
            wait = min(wait, self._send_at - now)
        while message := self._connection.receive(wait):
            self._heard, self._is_cut_off, wait = _clock(), False, 0
            self._hear(message, self._heard)
        self._read_what_is_due(_clock())

    def _read_what_is_due(self, now: float) -> None:
        """Only the newest: a reading taken now would be a wrong one for a step that has passed."""
        steps = [step for step, due in self._due.items() if due.at <= now]
        if not steps:
            return
        steps.sort(key=lambda step: self._due[step].at)
        step, due = steps[-1], [self._due.pop(step) for step in steps][-1]
        self._passed.extend(steps)
        if not due.sensors or now - due.at > self._period:
            return
        try:
            readings = dict(self._read(list(due.sensors)))
        except Exception:
            log.exception("could not read %s", due.sensors)
            readings = {}
        self.unsent[step] = {**dict.fromkeys(due.sensors), **readings}  # None: there is no reading

    def _talk(self, now: float) -> None:
        if not self._flying:
            self._heard = now  # nothing is owed
        if now - self._heard > REDIAL:
            if not self._is_cut_off:  # a daemon gives a key that it does not know no answer at all
                endpoint = self._connection.endpoint
                log.warning("no answer from %s; is it running, and are the keys right?", endpoint)
            self._heard, self._is_cut_off = now, True
            self._connection.redial()
        self._flying = {i: sent for i, sent in self._flying.items() if now - sent[0] < REDIAL}
        recent = [request for at, request in self._flying.values() if now - at < RESEND]
        joining = now >= self._join_at
        if joining and not any(request["op"] == "join" for request in recent):
            self._post({**self._join, **self._address}, now)
        if not self._sleeps and now >= self._ping_at:
            self._ping_at = now + wire.PING
            self._post({"op": "ping"}, now)
        self._backlog &= self.unsent.keys()
        awake = joining or not self._sleeps or self._backlog or self._stopping
        if awake and now >= self._send_at:
            sent = {_step(request) for request in recent if request["op"] == "report"}
            waiting = (step for step in self.unsent if step not in sent)
            for step in islice(waiting, max(MAX_IN_FLIGHT - len(recent), 0)):
                report = {"op": "report", **step._asdict(), "readings": self.unsent[step]}
                self._post({**report, **self._address}, now)

    def _post(self, request: Message, now: float) -> None:
        self._flying[self._connection.post(request)] = now, request

    def _hear(self, message: Message, now: float) -> None:
        if query := message.get("query"):
            self._expect(query, now)
        elif (sent := self._flying.pop(message.get("id") or 0, None)) is None:
            return
        elif "error" in message:
            self._refused(
                sent[1], Refused(message["error"]["code"], message["error"]["message"]), now
            )
        elif sent[1]["op"] == "join":
            self._joined(message["ok"], now)
        elif sent[1]["op"] == "report":
            self.unsent.pop(_step(sent[1]), None)
            if message["ok"]["late"]:  # the daemon may have given up on us
                self._ping_at = now
            if left_out := {
                s: why for s, why in message["ok"]["rejected"].items() if why != "missing"
            }:
                log.warning("step %d left out %s", sent[1]["step"], left_out)
        elif not message["ok"]["links"] and not self._stopping:
            self._join_at = min(self._join_at, now)

    def _joined(self, answer: Message, now: float) -> None:
        self._period, self._due = answer["period"], {}
        self._backlog = set(self.unsent)
        warnings = [f"the stream has no sensor {name!r}" for name in answer["unknown"]]
        if len(answer["queries"]) < self._ahead:
            warnings.append(f"the stream schedules only {len(answer['queries'])} steps ahead")
        for warning in set(warnings).difference(self._warnings):
            log.warning(warning)
        self._warnings = warnings
        for query in answer["queries"]:
            self._expect(query, now + query["in"])
        share = 0.9 if self._sleeps else 0.5
        steps = max(share * (len(answer["queries"]) - 1), 0.5)
        self._join_at = (
            now + steps * self._period if self._ahead and not self._stopping else math.inf
        )

    def _expect(self, query: Message, at: float) -> None:
        if _step(query) not in self._passed and not self._stopping:
            self._due[_step(query)] = _Due(at, query["sensors"])

    def _refused(self, request: Message, error: Refused, now: float) -> None:
        if error.code in ("unavailable", "out_of_order"):  # the daemon has yet to catch up
            self._send_at = now + min(RESEND, self._period / 10)
            self._join_at = max(self._join_at, now + RESEND)
        elif request["op"] != "report" or error.code in ("forbidden", "unknown_stream"):
            raise error
        elif self.unsent.pop(_step(request), None) and error.code != "already_applied":
            log.warning("the readings of step %d were refused: %s", request["step"], error)


def _clock() -> float:
    """Seconds that pass also while the machine is suspended, as Linux's monotonic ones do not."""
    return time.clock_gettime(time.CLOCK_BOOTTIME) if sys.platform == "linux" else time.monotonic()


def _step(message: Message) -> _Step:
    return _Step(message["step"], message["opens"])
