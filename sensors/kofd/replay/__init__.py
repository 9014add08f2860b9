"""Play a recording through a stream, in this process or in a daemon, and see what it would cost."""

from kofd.replay.replaying import replay
from kofd.replay.summary import Summary

__all__ = ["Summary", "replay"]
