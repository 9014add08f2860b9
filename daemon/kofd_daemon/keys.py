"""The allow-list: who may connect, and what each may do."""

from collections.abc import Mapping
from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from kofd.errors import KofdError
from kofd_client import keys
from kofd_daemon import messages
from kofd_daemon.errors import Forbidden


class Key(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    public: Annotated[str, Meta(description="The public key that `kofd keygen` printed.")]
    role: Annotated[
        Literal["read", "write", "admin"],
        Meta(description="A writer also reads. An admin has every stream, and may reload."),
    ] = "read"
    streams: Annotated[frozenset[str], Meta(description='Its streams; "*" for all.')] = frozenset()
    sensors: Annotated[
        frozenset[str] | None, Meta(description="The only sensors that it may write.")
    ] = None
    labels: Annotated[
        bool | None, Meta(description="Whether it may label; unless `sensors` is set, it may.")
    ] = None

    def __post_init__(self) -> None:
        if not keys.is_key(self.public):
            raise KofdError("public must be the 40 characters that `kofd keygen` printed")
        if self.role == "admin" and (
            self.streams or self.sensors is not None or self.labels is False
        ):
            raise KofdError("an admin has every right; use the role write to limit a key")
        if self.role != "admin" and not self.streams:
            raise KofdError('name the streams of this key, or set streams = ["*"]')

    def sees(self, stream: str) -> bool:
        return self.role == "admin" or stream in self.streams or "*" in self.streams

    def permit(self, request: messages.AnyRequest) -> None:
        """Raise unless this key may make the request."""
        if isinstance(request, messages.Reload) and self.role != "admin":
            raise Forbidden("only an admin key may reload")
        if isinstance(request, messages.OfStream) and not self.sees(request.stream):
            raise Forbidden(f"this key has no right to a stream {request.stream!r}")
        if not isinstance(request, messages.Change):
            return
        if self.role == "read":
            raise Forbidden("this key may only read")
        labelled = getattr(request, "label", getattr(request, "labels", None)) is not None
        if labelled and not (self.sensors is None if self.labels is None else self.labels):
            raise Forbidden("this key may not label")
        if self.sensors is None:
            return
        if isinstance(request, messages.Tell | messages.Block | messages.Schedule):
            raise Forbidden("this key has only some sensors, so it may not drive the whole stream")
        for sensor in getattr(request, "readings", getattr(request, "sensors", ())):
            if sensor not in self.sensors:
                raise Forbidden(f"this key may not write sensor {sensor!r}")


class AllowList:
    def __init__(self, keys: Mapping[str, Key]) -> None:
        self.update(keys)

    def update(self, keys: Mapping[str, Key]) -> None:
        self._known = {key.public: (name, key) for name, key in keys.items()}

    def callback(self, domain: str, public: bytes) -> bool:
        """Whether to admit a connection. pyzmq calls this from its own thread."""
        return public.decode() in self._known

    def find(self, public: str) -> tuple[str, Key]:
        """Looked up for each request, since a connection outlasts the revoking of its key."""
        try:
            return self._known[public]
        except KeyError:
            raise Forbidden("this key has been revoked") from None
