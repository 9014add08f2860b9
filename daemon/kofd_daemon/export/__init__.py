"""What a stream recorded and what it estimated, read from a state folder that may be in use.

Readings and estimates are two tables, so that no reader can take one for the other.
"""

from kofd_daemon.export.files import check_name, write
from kofd_daemon.export.tables import Export, read

__all__ = ["Export", "check_name", "read", "write"]
