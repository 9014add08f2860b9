"""Warnings about messages, at a rate that a flood of bad ones cannot raise."""

import logging
import math
import time
from collections import Counter

PAUSE = 10.0  # seconds between warnings of one kind

log = logging.getLogger(__name__)


class Complaints:
    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self._said: dict[str, float] = {}

    def add(self, kind: str, detail: str) -> None:
        """`kind` is one of a few fixed phrases."""
        self.counts[kind] += 1
        if (now := time.monotonic()) - self._said.get(kind, -math.inf) >= PAUSE:
            self._said[kind] = now
            log.warning("%s (%d so far): %.400s", kind, self.counts[kind], detail)
