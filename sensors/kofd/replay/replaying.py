"""A replay from start to end."""

import os
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from kofd.errors import KofdError
from kofd.learner import Learner
from kofd.recording import Options
from kofd.replay import venues
from kofd.replay.hindsight import Unread, averaged_losses
from kofd.replay.pace import Pace
from kofd.replay.player import Player
from kofd.replay.script import Script, read, task_of
from kofd.replay.summary import Summary
from kofd.replay.venues import Served, Totals

if TYPE_CHECKING:
    from kofd.recording import Recording, Source


def replay(
    source: "Source | Recording",
    budget: float | None = None,
    *,
    target: str | None = None,
    stream: Served | None = None,
    history: "Source | Recording | None" = None,
    label_delay: int = 0,
    speed: float | None = None,
    out: str | os.PathLike[str] | None = None,
    options: Options | None = None,
    progress: Callable[[float], object] | None = None,
    **settings: Any,
) -> Summary:
    """Take a step for each row of a file, a frame or an array, reading only what is asked for.

    With a `target`, that column is the label; without one, the task is a field. `stream` is a
    client's stream, to play through a daemon. `speed` is in steps a second, `out` names a CSV file
    for the trace, and `progress` is told the share that is done. The rest goes to `kofd.Learner`.

    >>> from kofd.wind import Wind
    >>> summary = replay(Wind(8).take(500), 2)
    >>> summary.readings, summary.unread_loss < summary.unread_baseline_loss / 2
    (1000, True)
    """
    pace = None if speed is None else Pace(speed)
    settings = {name: x for name, x in {"budget": budget, **settings}.items() if x is not None}
    recording = read(source, options, target)

    if stream is not None:
        if history is not None:
            raise KofdError("a daemon's stream takes its history from the daemon's config")
        known = stream.describe()
        venues.check_served(stream.name, known, settings)
        script = Script(recording, target, task_of(target, known["task"]), known["sensors"])
        player = venues.served_player(stream, known, label_delay)
        unread = _play(script, player, pace, out, progress)
        totals = Totals.of(stream.describe()["totals"]).since(Totals.of(known["totals"]))
        return _summary(script, known, totals, unread)

    if budget is None:
        raise KofdError("say with --budget how many sensors to read at each step")
    settings["task"] = task_of(target, settings.get("task"))
    script = Script(recording, target, settings["task"], settings.pop("sensors", ()))
    local = venues.new_stream(label_delay, sensors=script.sensors, **settings)
    if history is not None:
        _study(local.learner, read(history, options, target), script)
    unread = _play(script, Player.of(local, label_delay), pace, out, progress)
    known = {"step": 0, **{name: getattr(local.settings, name) for name in venues.COMPARED}}
    summary = _summary(script, known, Totals.of(local.totals), unread)
    if model := local.learner.model:
        whole, scaled = averaged_losses(model, script, budget / len(script.sensors))
        summary = replace(summary, averaged_loss=whole, scaled_averaged_loss=scaled)
    return summary


def _study(learner: Learner, history: "Recording", script: Script) -> None:
    """A learner that has seen the rows on which it is scored would look better than it is."""
    from kofd.history import study

    theirs, ours = history.span, script.recording.span
    if theirs is not None and ours is not None and theirs[0] <= ours[1] and ours[0] <= theirs[1]:
        raise KofdError(
            f"the history, from {theirs[0].item()} to {theirs[1].item()}, overlaps the recording, "
            "which would flatter the scores; end it before the recording starts"
        )
    if (history.rows, history.summaries()) == (script.recording.rows, script.recording.summaries()):
        raise KofdError(
            "the history is the recording itself, which would flatter the scores; give earlier rows"
        )
    study(learner, history, script.target)


def _play(
    script: Script,
    player: Player,
    pace: Pace | None,
    out: str | os.PathLike[str] | None,
    progress: Callable[[float], object] | None,
) -> Unread:
    unread, done, trace = Unread(len(script.sensors)), 0, None
    with ExitStack() as stack:
        if out is not None:
            from kofd.replay.trace import tracing  # and with it polars, which few importers need

            trace = stack.enter_context(tracing(out, script.sensors))
        stride = min(player.stride, pace.stride) if pace else player.stride
        for rows in (part for chunk in script for part in chunk.parts(stride)):
            if pace:
                pace.wait(len(rows.values))
            played = player.play(rows.values, rows.labels, script.columns)
            if script.task == "field" and played.estimates.field is not None:
                readings = played.readings(len(script.sensors))
                unread.add(rows.values[:, script.columns], readings, played.estimates.field)
            if trace:
                trace.write(rows, played)
            done += len(rows.values)
            if progress:
                progress(done / script.recording.rows)
    player.finish()
    return unread


def _summary(script: Script, known: Mapping[str, Any], totals: Totals, unread: Unread) -> Summary:
    def mean(total: float, count: int) -> float | None:
        return total / count if count else None

    return Summary(
        **{name: known[name] for name in venues.COMPARED},
        sensors=len(script.sensors),
        target=script.target,
        unit=script.unit,
        first_step=known["step"],
        steps=script.recording.rows,
        asked=totals.asked,
        readings=totals.readings,
        scored=totals.count,
        loss=mean(totals.loss, totals.count),
        baseline_loss=mean(totals.baseline, totals.count),
        coverage=mean(totals.covered, totals.intervals),
        unread_scored=unread.count,
        unread_loss=mean(unread.loss, unread.count),
        unread_baseline_loss=mean(unread.baseline, unread.count),
    )
