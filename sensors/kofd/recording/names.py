"""Finding the column that a user means."""

from collections.abc import Sequence
from difflib import get_close_matches
from unicodedata import normalize

from kofd.errors import UnknownSensor


def find(name: str, names: Sequence[str], source: str, thing: str = "column") -> int:
    """The index of `name`, in any letter case if only one name fits."""
    if name in names:
        return names.index(name)
    known, wanted = [folded(each) for each in names], folded(name)
    if known.count(wanted) == 1:
        return known.index(wanted)
    close = get_close_matches(wanted, known, n=5)
    near = [each for each in names if folded(each) in close]
    hint = f"did you mean {listed(near)}?" if near else f"it has {listed(names)}"
    raise UnknownSensor(f"{source} has no {thing} {name!r}; {hint}")


def pick(wanted: Sequence[str], names: Sequence[str], source: str | None = None) -> list[str]:
    """The columns that a flag lists, by name or by number from 1.

    Given the `source`, one that is not there is an error. Otherwise it is passed over.
    """
    known, picked = set(names), []
    spellings: dict[str, list[str]] = {}
    for name in () if known.issuperset(wanted) else names:
        spellings.setdefault(folded(name), []).append(name)
    for name in wanted:
        if name not in known and name.isdecimal() and 1 <= int(name) <= len(names):
            picked.append(names[int(name) - 1])
        elif name in known:
            picked.append(name)
        elif (fitting := spellings.get(folded(name))) or source:
            picked.append((fitting or names)[find(name, fitting or names, source or "it")])
    return picked


def folded(name: str) -> str:
    return " ".join(normalize("NFKC", name).casefold().split())


def listed(names: Sequence[str], most: int = 12) -> str:
    return some_of(list(map(repr, names[:most])), len(names))


def some_of(first: Sequence[object], total: int) -> str:
    more = f" and {total - len(first):,} more" if total > len(first) else ""
    return ", ".join(map(str, first)) + more
