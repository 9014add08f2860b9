"""Requests on their way to the daemon: sent in order, and again until each has a final answer."""

import logging
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

from kofd_client import wire
from kofd_client.connection import REDIAL, RESEND, Connection, Message
from kofd_client.errors import Refused

EARLY = 1.0  # seconds for which `out_of_order` may only mean that a step is about to open

log = logging.getLogger(__name__)


@dataclass(slots=True)
class Errand:
    request: Message
    made: float
    done: bool = False


class Courier:
    """`hear` gets each request with its final reply, and each notice with None for a request."""

    def __init__(
        self,
        endpoint: str,
        key: str | None,
        server_key: str | None,
        hear: Callable[[Message | None, Message], None],
    ) -> None:
        self.connection, self._hear = Connection(endpoint, key, server_key), hear
        self.is_answering = True
        self._waiting: deque[Errand] = deque()
        self._flying: dict[int, Errand] = {}
        self._ids: dict[int, Errand] = {}  # also of earlier tries, whose replies may yet come
        self._heard = self._moved = 0.0

    def __len__(self) -> int:
        return len(self._waiting) + len(self._flying)

    def add(self, request: Message, now: float) -> Errand:
        self._waiting.append(errand := Errand(request, now))
        return errand

    def turn(self, now: float) -> None:
        if not self._flying:
            self._heard = self._moved = now
            self._ids.clear()
        while message := self.connection.receive(0):
            self._heard = now
            if "id" not in message:
                self._hear(None, message)
            elif (errand := self._ids.pop(message["id"], None)) and not errand.done:
                self._answered(errand, message, now)
        if now - self._heard > REDIAL:
            self._heard = now
            self._note(False)
            self.connection.redial()
            self._ids.clear()
        if now - self._moved > RESEND:
            self._moved = now
            for errand in list(self._flying.values()):
                self._send(errand, now)
        while self._waiting and len(self._flying) < wire.WINDOW:
            self._send(self._waiting.popleft(), now)

    def _send(self, errand: Errand, now: float) -> None:
        self._flying[id(errand)] = errand
        try:
            self._ids[self.connection.post(errand.request)] = errand
        except Refused as error:  # it cannot be encoded
            self._answered(errand, {"error": {"code": error.code, "message": error.message}}, now)

    def _answered(self, errand: Errand, reply: Message, now: float) -> None:
        code = reply["error"]["code"] if "error" in reply else None
        if code == "unavailable" or (code == "out_of_order" and now - errand.made < EARLY):
            return
        if id(errand) == next(iter(self._flying)):  # later answers must not put off its repeat
            self._moved = now
        errand.done = True
        del self._flying[id(errand)]
        self._note(True)
        self._hear(errand.request, reply)

    def _note(self, is_answering: bool) -> None:
        if is_answering != self.is_answering:
            state = "answers again" if is_answering else "does not answer; messages wait"
            log.warning("the daemon at %s %s", self.connection.endpoint, state)
        self.is_answering = is_answering
