"""The one reader of users' files: `read` for recordings, `read_table` for plain tables."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from kofd.recording.account import Account, LeftOut
from kofd.recording.options import Options

if TYPE_CHECKING:
    from kofd.recording.reader import read
    from kofd.recording.recording import Chunk, Recording
    from kofd.recording.sources import Source
    from kofd.recording.table import Table, read_table

__all__ = [
    "Account",
    "Chunk",
    "LeftOut",
    "Options",
    "Recording",
    "Source",
    "Table",
    "read",
    "read_table",
]

# The command line builds its flags from Options, and `kofd --help` must not import polars for it.
_HOMES = {
    "Chunk": "recording",
    "Recording": "recording",
    "Source": "sources",
    "Table": "table",
    "read": "reader",
    "read_table": "table",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
