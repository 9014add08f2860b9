"""What a replay found."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Summary:
    """Losses are mean squared errors, and None where there was nothing to score."""

    task: str
    method: str
    seed: int
    budget: float
    sensors: int
    target: str | None
    unit: str | None

    first_step: int  # above 0 where a daemon's stream had run before
    steps: int
    asked: int
    readings: int  # fewer than were asked for where the recording has gaps

    # By the rule of `kofd.stream.scores`, as in the daemon's metrics.
    scored: int
    loss: float | None
    baseline_loss: float | None
    coverage: float | None  # the share of truths inside the 90% interval

    # The paper's methods, in process: the final averaged model, on the rows that have no gap.
    averaged_loss: float | None = None
    scaled_averaged_loss: float | None = None  # with its weights times k/d

    # A field: the recorded values that were not read.
    unread_scored: int = 0
    unread_loss: float | None = None
    unread_baseline_loss: float | None = None
