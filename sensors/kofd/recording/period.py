"""The length of a step, as people write it."""

import re

from kofd.errors import KofdError

_SECONDS = {
    "ms|milliseconds?": 1e-3,
    "s|secs?|seconds?|": 1,
    "m|mins?|minutes?": 60,
    "h|hrs?|hours?": 3600,
    "d|days?": 86400,
    "w|weeks?": 7 * 86400,
}


def microseconds(period: str) -> int:
    """
    >>> microseconds("1.5s"), microseconds("10 min")
    (1500000, 600000000)
    """
    for units, seconds in _SECONDS.items():
        match = re.fullmatch(rf"(\d+\.?\d*|\.\d+) ?({units})", str(period).strip().lower())
        is_month = str(period).endswith("M")  # pandas' spelling
        if match and not is_month and 1 <= (span := float(match[1]) * seconds * 1e6) < 1e16:
            return round(span)
    raise KofdError(
        f"--period {period} is not a length of time such as 500ms, 30s, 10min, 1h or 1d"
    )
