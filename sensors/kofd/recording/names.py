"""Finding the column that a user means."""

from collections.abc import Sequence
from difflib import get_close_matches

from kofd.errors import UnknownSensor


def find(name: str, names: Sequence[str], source: str) -> int:
    """The index of `name`, in any letter case if only one name fits."""
    if name in names:
        return names.index(name)
    folded = [known.casefold() for known in names]
    wanted = name.strip().casefold()
    if folded.count(wanted) == 1:
        return folded.index(wanted)
    close = get_close_matches(wanted, folded, n=5)
    near = [known for known in names if known.casefold() in close]
    hint = f"did you mean {listed(near)}?" if near else f"it has {listed(names)}"
    raise UnknownSensor(f"{source} has no column {name!r}; {hint}")


def listed(names: Sequence[str], most: int = 12) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(repr, names[:most])) + more
