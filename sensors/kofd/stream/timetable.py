"""When each step of a clocked stream opens. Times are Unix seconds on the daemon's clock."""

import math

import msgspec

from kofd.errors import TooLate


class _Run(msgspec.Struct, frozen=True, array_like=True):
    """From `step` on, steps are evenly spaced, the first opening at `time`."""

    step: int
    time: float
    period: float


class Timetable(msgspec.Struct):
    runs: list[_Run] = []  # a new one starts after an outage, a jump of the clock or a new period

    def opens(self, step: int) -> float:
        run = self._run(step)
        return run.time + (step - run.step) * run.period

    def period(self, step: int) -> float:
        return self._run(step).period

    def step_at(self, time: float) -> int:
        """The step whose period holds a time."""
        end = math.inf
        for run in reversed(self.runs):
            if time >= run.time:
                step = run.step + math.floor((time - run.time) / run.period + 1e-6)
                if step < end:
                    return step
                break
            end = run.step
        raise TooLate(f"no recent step holds the time {time:.3f}; the stream was not running")

    def restart(self, step: int, time: float, period: float, *, oldest: int) -> None:
        """Let `step` open at `time`, and forget the runs that ended before step `oldest`."""
        self.runs = [run for run in self.runs if run.step < step] + [_Run(step, time, period)]
        while len(self.runs) > 1 and self.runs[1].step <= oldest:
            del self.runs[0]

    def _run(self, step: int) -> _Run:
        for run in reversed(self.runs):
            if run.step <= step:
                break
        return run
