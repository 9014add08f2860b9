"""Requests over one DEALER socket: numbered, repeated until answered, and never mixed up.

Repeats are safe because the daemon applies a request once. A late reply carries an id that is no
longer awaited, and is dropped.
"""

import time
from collections import deque
from collections.abc import Iterable, Mapping
from decimal import Decimal
from pathlib import Path
from typing import Any

import msgpack
import zmq

from kofd_client import keys, wire
from kofd_client.errors import ClientError, Refused, Unreachable

RESEND = 0.5  # seconds without a reply before a request is sent again
REDIAL = 5.0  # seconds without a reply before the link is taken for dead; TCP may not notice
MAX_NOTICES = 10_000  # that wait to be read; beyond it the oldest go

Message = dict[str, Any]
_NOW, _RCVTIMEO = int(zmq.NOBLOCK), int(zmq.RCVTIMEO)


class Connection:
    socket: zmq.Socket[bytes]  # a redial replaces it
    _timeout: int

    def __init__(self, endpoint: str, key: str | Path | None, server_key: str | None) -> None:
        if (key is None) != (server_key is None):
            raise ClientError("give both this client's key file and the daemon's public key")
        if server_key is not None and not keys.is_key(server_key):
            raise ClientError("the server key must be the 40 characters that `kofd keygen` printed")
        self.endpoint = endpoint
        self.notices: deque[Message] = deque(maxlen=MAX_NOTICES)
        self._keys = (*keys.read(key), server_key.encode()) if key and server_key else None
        self._pack = msgpack.Packer(default=_plain).pack
        self._last_id = 0
        self._dial()

    def request(self, request: Message, timeout: float) -> Message:
        """The daemon's answer. Raises `Refused`, or `Unreachable` after `timeout` seconds."""
        return self.requests([request], timeout)[0]

    def requests(
        self, requests: Iterable[Message], timeout: float, window: int = 1
    ) -> list[Message]:
        """The answers to requests that build on each other, with up to `window` in flight.

        One that was lost or turned away makes those behind it fail, so replies count only in
        order, and after a silence all that are in flight are sent again.
        """
        answers: list[Message] = []
        flying: deque[tuple[int, bytes]] = deque()
        for request in requests:
            flying.append(self._numbered(request))
            self._send(flying[-1][1])
            if len(flying) >= window:
                answers.append(self._first_answer(flying, timeout))
        while flying:
            answers.append(self._first_answer(flying, timeout))
        return answers

    def post(self, request: Message) -> int:
        """Send a request once, and return the id that `receive` will see on its reply."""
        request_id, payload = self._numbered(request)
        self._send(payload)
        return request_id

    def receive(self, seconds: float) -> Message | None:
        """The next reply or notice, or None if nothing comes in time."""
        if (milliseconds := max(int(seconds * 1000 + 0.999), 0)) != self._timeout:
            self.socket.set(_RCVTIMEO, milliseconds)
            self._timeout = milliseconds
        try:
            message: Message = msgpack.unpackb(self.socket.recv())
        except zmq.Again:
            return None
        return message

    def redial(self) -> None:
        """Start a new link, and drop whatever was queued for the old one."""
        self.close()
        self._dial()

    def close(self) -> None:
        self.socket.close()

    def _first_answer(self, flying: deque[tuple[int, bytes]], timeout: float) -> Message:
        start = sent = heard = now = time.monotonic()
        why = "is the daemon running" + (
            ", and does it know this key?" if self._keys else ", and does it need no key?"
        )
        while True:
            reply = self.receive(min(RESEND, timeout))
            if reply is not None and "id" not in reply:
                self.notices.append(reply)
            elif reply is not None and reply["id"] == flying[0][0]:
                if "ok" in reply:
                    flying.popleft()
                    answer: Message = reply["ok"]
                    return answer
                if reply["error"]["code"] != "unavailable":
                    raise Refused(reply["error"]["code"], reply["error"]["message"])
                why, heard = reply["error"]["message"], now
            now = time.monotonic()
            if now - start >= timeout:
                self.redial()
                raise Unreachable(f"no answer from {self.endpoint} in {timeout:g} s: {why}")
            if now - heard >= REDIAL:
                heard = now
                self.redial()
            if now - sent >= 0.99 * RESEND:
                sent = now
                self._resend(flying)

    def _resend(self, flying: deque[tuple[int, bytes]]) -> None:
        """Those behind the first get new ids, since it may have made their old ones fail."""
        for place in range(1, len(flying)):
            flying[place] = self._numbered(msgpack.unpackb(flying[place][1]))
        for _, payload in flying:
            self._send(payload)

    def _numbered(self, request: Message) -> tuple[int, bytes]:
        self._last_id += 1
        request["v"], request["id"] = wire.VERSION, self._last_id
        try:
            payload: bytes = self._pack(request)
        except (ValueError, UnicodeError) as error:
            raise Refused("malformed", f"cannot encode the request: {error}") from None
        if len(payload) > wire.MAX_MESSAGE:
            raise Refused("too_large", f"the request is over {wire.MAX_MESSAGE:,} bytes")
        return self._last_id, payload

    def _send(self, payload: bytes) -> None:
        try:  # noqa: SIM105 (contextlib.suppress would cost a microsecond a step)
            self.socket.send(payload, _NOW)
        except zmq.Again:
            pass  # the queue is full, which is no worse than a message lost on the way

    def _dial(self) -> None:
        socket: zmq.Socket[bytes] = zmq.Context.instance().socket(zmq.DEALER)
        self.socket, self._timeout = socket, -1
        socket.linger, socket.sndhwm = 0, 2 * wire.WINDOW
        socket.ipv6 = "[" in self.endpoint  # with it, libzmq would try `localhost` only at ::1
        if self._keys:
            socket.curve_publickey, socket.curve_secretkey, socket.curve_serverkey = self._keys
        try:
            socket.connect(self.endpoint)
        except zmq.ZMQError:
            socket.close()
            raise ClientError(f"{self.endpoint!r} is no endpoint like tcp://HOST:PORT") from None


def _plain(value: Any) -> Any:
    """What MessagePack lacks. Anything odd travels as text, for the daemon to name as bad."""
    if isinstance(value, Mapping) or hasattr(value, "to_dict"):
        return dict(value.items())
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, int | Decimal):
        return float(Decimal(value))
    return type(value).__name__
