"""A connection to a daemon. Use each from one thread."""

import time
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Self

from kofd_client import wire
from kofd_client.connection import Connection
from kofd_client.errors import Unreachable
from kofd_client.stream import Stream
from kofd_client.values import Update, known


class Client:
    """`timeout` is how many seconds a call keeps trying, which lets it outlast a restart.

    Where there are keys, `key` is this client's key file and `server_key` the daemon's public key.
    """

    def __init__(
        self,
        endpoint: str = "tcp://127.0.0.1:5570",
        *,
        timeout: float = 30.0,
        key: str | Path | None = None,
        server_key: str | None = None,
    ) -> None:
        self.timeout, self.connection = timeout, Connection(endpoint, key, server_key)
        self._link = endpoint, key, server_key

    def stream(self, name: str) -> Stream:
        return Stream(self.connection, name, self.timeout)

    def streams(self) -> list[str]:
        """The names of the streams that this client may use."""
        return list(self.connection.request({"op": "hello"}, self.timeout)["streams"])

    def reload(self) -> list[str]:
        """Have the daemon read its config file again, and return its streams."""
        return list(self.connection.request({"op": "reload"}, self.timeout)["streams"])

    def subscribe(self, *streams: str, timeout: float | None = None) -> Iterator[Update]:
        """Each step that these streams close from now on, until none has for `timeout` seconds.

        It subscribes again after a restart. Steps that closed meanwhile are not sent.
        """
        connection = Connection(*self._link)  # its own, which no other call fills or redials
        try:
            _subscribe(connection, streams, self.timeout)
        except BaseException:
            connection.close()
            raise
        return _updates(connection, streams, timeout)

    def close(self) -> None:
        self.connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _subscribe(connection: Connection, streams: tuple[str, ...], timeout: float) -> None:
    requests = ({"op": "subscribe", "stream": name} for name in streams)
    connection.requests(requests, timeout, wire.WINDOW)


def _updates(
    connection: Connection, streams: tuple[str, ...], timeout: float | None
) -> Iterator[Update]:
    pinged = updated = time.monotonic()
    with closing(connection):
        while True:
            if time.monotonic() - pinged >= wire.PING and not connection.notices:
                with suppress(Unreachable):
                    if connection.request({"op": "ping"}, 2 * wire.PING)["links"] < len(
                        set(streams)
                    ):
                        _subscribe(connection, streams, 2 * wire.PING)
                pinged = time.monotonic()
            message = (
                connection.notices.popleft() if connection.notices else connection.receive(0.1)
            )
            if message and "estimate" in message:
                yield known(Update, message["estimate"])
                updated = time.monotonic()
            elif timeout is not None and time.monotonic() - updated >= timeout:
                return
