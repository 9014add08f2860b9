"""The daemon's log: one line for each event, and only so many of a kind."""

import json
import logging
import sys
import time
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime

BURST, WINDOW = 20, 60.0  # one statement may write so many lines in so many seconds
MAX_MESSAGE = 2000  # characters
SUMMARY = 60.0  # seconds between two lines about the refusals of one reason

log = logging.getLogger(__name__)


def configure(style: str | None = None) -> None:
    """Log to standard error as `json` or `text`. Left to itself, only a terminal gets text."""
    as_text = style == "text" if style else sys.stderr.isatty()
    handler = logging.StreamHandler()
    handler.setFormatter(Lines(as_text))
    handler.addFilter(Throttle())
    logging.basicConfig(handlers=[handler])
    logging.captureWarnings(True)
    for name in ("kofd_daemon", "kofd.compiled"):  # other commands print the latter's bare
        logger = logging.getLogger(name)
        logger.setLevel(logging.INFO)
        logger.handlers, logger.propagate = [], True


class Lines(logging.Formatter):
    """A record's `fields` become keys of its JSON. No client's text can start a new line."""

    def __init__(self, as_text: bool) -> None:
        super().__init__()
        self._as_text = as_text

    def format(self, record: logging.LogRecord) -> str:
        at = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        message = record.getMessage()[:MAX_MESSAGE]
        line = {"time": at, "level": record.levelname.lower(), "message": message}
        line |= {"logger": record.name, **getattr(record, "fields", {})}
        if record.exc_info:
            line["traceback"] = self.formatException(record.exc_info)
        if not self._as_text:
            return json.dumps(line)
        more = f" ({line['suppressed']} more were left out)" if "suppressed" in line else ""
        rows = [f"{at} {record.levelname} {message}{more}"]
        rows += [f"  {row}" for row in line.get("traceback", "").splitlines()]
        return "\n".join(row if row.isprintable() else ascii(row) for row in rows)


@dataclass
class _Window:
    start: float
    lines: int = 0


class Throttle(logging.Filter):
    """Drops a statement's lines past `BURST`, and counts them in its next one as `suppressed`."""

    def __init__(self) -> None:
        super().__init__()
        self._windows: dict[tuple[str, int], _Window] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        statement = record.pathname, record.lineno
        window = self._windows.setdefault(statement, _Window(record.created))
        if abs(record.created - window.start) >= WINDOW:
            if window.lines > BURST:
                fields = getattr(record, "fields", {})
                record.fields = {**fields, "suppressed": window.lines - BURST}
            window.start, window.lines = record.created, 0
        window.lines += 1
        return window.lines <= BURST


class Refusals:
    """Logs the first refusal of each reason at once, and then sums up the rest now and then."""

    def __init__(self, counts: Mapping[str, int], latest: Mapping[str, str]) -> None:
        self._counts, self._latest = counts, latest
        self._logged: Counter[str] = Counter()
        self._quiet_until: dict[str, float] = {}

    def write(self) -> None:
        now = time.monotonic()
        for reason, example in self._latest.items():
            count = self._counts[reason] - self._logged[reason]
            if count and now >= self._quiet_until.get(reason, now):
                self._logged[reason] += count
                self._quiet_until[reason] = now + SUMMARY
                fields = {"fields": {"reason": reason, "count": count}}
                text = "refused %d request(s) as %s; the last: %s"
                log.warning(text, count, reason, example, extra=fields)
