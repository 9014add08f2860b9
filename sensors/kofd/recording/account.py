"""How a file was understood, and what was left out of it and why."""

from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True)
class LeftOut:
    kind: Literal["column", "rows", "cells"]
    what: str  # a column's name, or a phrase such as "line 301" or "145 cells of -200"
    why: str


@dataclass
class Account:
    source: str  # the file's name, for messages
    understood: dict[str, str] = field(default_factory=dict)  # "separator": "semicolon", ...
    left_out: list[LeftOut] = field(default_factory=list)

    def leave(self, kind: Literal["column", "rows", "cells"], what: str, why: str) -> None:
        self.left_out.append(LeftOut(kind, what, why))
