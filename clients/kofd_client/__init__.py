"""Talk to a kofd daemon. This package needs only pyzmq and msgpack."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from kofd_client.errors import ClientError, Refused, Unreachable

if TYPE_CHECKING:
    from kofd_client.client import Client
    from kofd_client.gateway import Gateway
    from kofd_client.stream import Stream

__all__ = ["Client", "ClientError", "Gateway", "Refused", "Stream", "Unreachable"]


def __getattr__(name: str) -> Any:  # so that the errors and the constants load without zmq
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{name.lower()}"), name)
