"""The demo's gateway: it reads the masts that each stream asks for, and gives both the label."""

from collections import deque
from dataclasses import dataclass, field

import numpy as np

from kofd.arrays import Floats
from kofd.errors import KofdError
from kofd.replay.player import Played, Player
from kofd.stream.scores import RECENT
from kofd_client import Client
from kofd_daemon.demo.farm import BUDGET, STREAMS, Farm


def _recent() -> deque[float]:
    return deque(maxlen=RECENT)


@dataclass
class Side:
    """One of the learners that are compared."""

    method: str
    player: Player
    last: Played | None = None
    predictions: deque[float] = field(default_factory=_recent)


class DemoGateway:
    """On streams that have run before, the wind goes on from where it was."""

    def __init__(self, client: Client, farm: Farm) -> None:
        self.farm, self.steps = farm, 0
        self.truths = _recent()
        self.sides: list[Side] = []
        served = client.streams()
        for name, method in STREAMS.items():
            stream = client.stream(name)
            known = stream.describe() if name in served else {}
            expected = {"sensors": list(farm.masts), "budget": BUDGET, "method": method}
            if not (expected | {"task": "regression", "period": None}).items() <= known.items():
                raise KofdError(
                    f"the daemon does not serve the demo's stream {name!r}; add to its config what "
                    "`kofd demo --print-config` prints"
                )
            self.sides.append(Side(method, Player(stream, stream, farm.masts, BUDGET)))
            farm.skip_to(known["step"])

    def advance(self, steps: int) -> None:
        masts, turbine = self.farm.take(steps)
        played = [side.player.play(masts, turbine) for side in self.sides]
        fresh = slice(0 if self.steps else 1, None)  # a first prediction has seen no label
        for side, last in zip(self.sides, played, strict=True):
            side.last = last
            side.predictions.extend(np.asarray(last.estimates.prediction)[fresh].tolist())
        self.truths.extend(turbine[fresh].tolist())
        self.steps += steps

    def misses(self, side: Side) -> Floats:
        return np.array(
            [p - truth for p, truth in zip(side.predictions, self.truths, strict=False)]
        )

    def error(self, side: Side) -> float:
        """The root mean square of the recent misses."""
        return float(np.sqrt(np.mean(self.misses(side) ** 2)))
