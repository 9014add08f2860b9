"""A recording: one row for each step, oldest first, and one column for each sensor."""

from collections.abc import Iterator
from dataclasses import dataclass

from kofd.arrays import Array, Floats
from kofd.recording.account import Account
from kofd.recording.names import find


@dataclass(frozen=True)
class Chunk:
    values: Floats  # rows x sensors, C-ordered, NaN where a reading is missing
    times: Array | None  # datetime64[us]


@dataclass(frozen=True)
class Recording:
    sensors: tuple[str, ...]
    units: dict[str, str]  # by sensor, where the file gives them
    rows: int  # the total for a progress bar over `chunks()`
    missing: int  # cells
    account: Account
    _whole: Chunk

    def column(self, name: str) -> int:
        return find(name, self.sensors, self.account.source)

    def chunks(self) -> Iterator[Chunk]:
        yield self._whole

    def load(self) -> Chunk:
        return self._whole
