"""Where a replay's stream runs: in this process, or in a daemon behind a client."""

import operator
from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol

from kofd.errors import KofdError
from kofd.replay.player import Asker, Listener, Player
from kofd.settings import Settings
from kofd.stream import Stream, StreamSettings

COMPARED = ("budget", "task", "method", "seed")
LONGEST_DELAY = 1_000_000  # the widest label window


class Served(Asker, Listener, Protocol):
    """What `kofd_client.Client.stream` returns."""

    name: str

    def describe(self) -> Mapping[str, Any]: ...


class Totals(NamedTuple):
    """Fields of `kofd.stream.scores.TOTALS`. The stream scores itself, wherever it runs."""

    asked: int
    readings: int
    count: int  # type: ignore[assignment]
    loss: float
    baseline: float
    intervals: int
    covered: int

    @classmethod
    def of(cls, record: Any) -> "Totals":
        return cls(*(kind(record[name]) for name, kind in cls.__annotations__.items()))

    def since(self, start: "Totals") -> "Totals":
        return Totals(*map(operator.sub, self, start))


def new_stream(label_delay: int, **settings: Any) -> Stream:
    """Its window for labels is wide enough for the delay, unless one is given."""
    window = max(Settings(sensors=("",), budget=1).label_window, min(label_delay, LONGEST_DELAY))
    stream = Stream(StreamSettings.check({"label_window": window, **settings}))
    check_delay(label_delay, stream.settings.label_window, stream.settings.task)
    return stream


def check_delay(label_delay: int, label_window: int, task: str) -> None:
    if label_delay and task == "field":
        raise KofdError("a field has no labels to delay; name a column with --target")
    if not 0 <= label_delay <= label_window:
        raise KofdError(
            f"the label delay is {label_delay:,}, but must be from 0 to the stream's "
            f"label_window, {label_window:,}"
        )


def check_served(name: str, known: Mapping[str, Any], settings: Mapping[str, Any]) -> None:
    """A setting that the daemon would not honour is an error, never ignored."""
    if known["period"]:
        raise KofdError(
            f"stream {name!r} has a period, so the daemon's clock moves it on; a replay needs a "
            "stream without one"
        )
    for setting, wanted in settings.items():
        if setting not in COMPARED:
            raise KofdError(f"a daemon's stream takes its {setting} from the daemon's config")
        if wanted != known[setting]:
            ours, theirs = (f"{x:g}" if type(x) is float else x for x in (wanted, known[setting]))
            raise KofdError(
                f"stream {name!r} has {setting} {theirs}, not {ours}; leave out --{setting}, or "
                "change the daemon's config"
            )


def served_player(stream: Served, known: Mapping[str, Any], label_delay: int) -> Player:
    check_delay(label_delay, known["label_window"], known["task"])
    shape = known["sensors"], known["width"]
    return Player(stream, stream, *shape, oblivious=known["oblivious"], label_delay=label_delay)
