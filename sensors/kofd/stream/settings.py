"""A stream's settings: its learner's, and how its steps are timed."""

from typing import Annotated, Literal

from msgspec import Meta

from kofd.errors import KofdError
from kofd.settings import Settings

Seconds = Annotated[float, Meta(ge=0.001, le=366 * 86400)]


class StreamSettings(Settings, frozen=True, kw_only=True, forbid_unknown_fields=True):
    period: Annotated[
        Seconds | None,
        Meta(description="Seconds between steps. Without it, one client drives the steps."),
    ] = None
    deadline: Annotated[
        Seconds | None,
        Meta(description="Seconds that a step waits for readings; its whole period if unset."),
    ] = None
    mode: Annotated[
        Literal["poll", "push", "shadow"],
        Meta(description="Ask gateways, take all that they push, or see only the budget of that."),
    ] = "poll"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.period is None and (self.deadline or self.mode != "poll"):
            raise KofdError(
                f"{'a deadline' if self.deadline else self.mode + ' mode'} needs a period"
            )
        if self.period and self.deadline and self.deadline > self.period:
            raise KofdError(f"the deadline, {self.deadline:g} s, is longer than the period")

    def wait(self, period: float) -> float:
        """How long a step of this period stays open at most."""
        return min(self.deadline or period, period)

    def of_learner(self) -> Settings:
        return Settings(**{name: getattr(self, name) for name in Settings.__struct_fields__})
