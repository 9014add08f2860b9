"""Giving a learner a head start from a recording of whole rows."""

import numpy as np

from kofd.errors import KofdError
from kofd.learner import Learner
from kofd.recording import Recording
from kofd.recording.names import folded


def study(learner: Learner, recording: Recording, target: str | None = None) -> None:
    """Learn from the columns of the learner's sensors, and from the labels in `target`.

    A sensor that the recording lacks, such as one built since, counts as never read.
    """
    spellings = set(map(folded, recording.sensors))
    columns = {
        j: recording.column(name)
        for j, name in enumerate(learner.sensors)
        if folded(name) in spellings
    }
    if not columns:
        raise KofdError(
            f"the history has no column for any sensor: it has {recording.sensors[0]!r}, "
            f"where the stream has {learner.sensors[0]!r}"
        )
    labels = None if target is None else recording.column(target)
    for chunk in recording.chunks():
        rows = np.full((len(chunk.values), len(learner.sensors)), np.nan)
        rows[:, list(columns)] = chunk.values[:, list(columns.values())]
        learner.study(rows, None if labels is None else chunk.values[:, labels])
