"""`kofd replay`: a recording through one stream."""

import json
from contextlib import ExitStack
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import click

from kofd.recording import Options
from kofd_daemon.cli.connecting import key_options
from kofd_daemon.cli.progress import progress_bar
from kofd_daemon.cli.reading import read_aloud, reading_options
from kofd_daemon.cli.writing import check_outputs, show

if TYPE_CHECKING:
    from kofd.replay import Summary


@click.command("replay", short_help="Play a recording under a budget, and score it.")
@click.argument("file")
@click.option("--budget", type=float, metavar="K", help="Sensors to read at each step.")
@click.option("--target", metavar="COLUMN", help="Predict this column; else estimate every sensor.")
@click.option("--task", metavar="TASK", help="regression (with a target), classification or field.")
@click.option("--method", metavar="NAME", help="adaptive (the default), algorithm1, aerr or aelr.")
@click.option("--seed", type=int, metavar="N", help="Fixes every random draw; 0 by default.")
@click.option("--history", metavar="FILE", help="Whole rows to learn from first.")
@click.option("--label-delay", type=int, default=0, metavar="STEPS", help="How late labels come.")
@click.option("--speed", type=float, metavar="N", help="Play N steps a second, not at full speed.")
@click.option("--out", metavar="FILE", help="Write a CSV row for each step.")
@click.option("--connect", metavar="ENDPOINT", help="Play through this daemon.")
@click.option("--stream", "name", metavar="NAME", help="The daemon's stream that learns from it.")
@key_options
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@reading_options
def command(
    file: str,
    connect: str | None,
    name: str | None,
    key: str | None,
    server_key: str | None,
    as_json: bool,
    options: Options,
    **flags: Any,
) -> None:
    """Play FILE ('-' for standard input) a row to a step, reading only the sensors asked for."""
    if bool(connect) != bool(name) or (not connect and (key or server_key)):
        raise click.UsageError("To play through a daemon, give both --connect and --stream.")
    if not connect and flags["budget"] is None:
        raise click.UsageError("Say with --budget how many sensors to read at each step.")
    check_outputs([flags["out"]], [file, flags["history"]])
    from kofd.replay import replay

    options = options.including(flags["target"])
    recording = read_aloud(file, options)
    if flags["history"]:
        flags["history"] = read_aloud(flags["history"], options)
    with ExitStack() as stack:
        if connect and name:
            from kofd_client import Client

            client = stack.enter_context(Client(connect, key=key, server_key=server_key))
            flags["stream"] = client.stream(name)
        summary = replay(recording, progress=stack.enter_context(progress_bar("Playing")), **flags)
    if as_json:
        click.echo(json.dumps(asdict(summary)))
    else:
        show(_lines(summary))


def _lines(found: "Summary") -> list[str]:
    aim = "estimated every sensor" if found.target is None else f"predicted {found.target}"
    lines = [
        f"{found.method} {aim} from {found.budget:g} of {found.sensors:,} sensors a step: "
        f"{found.steps:,} steps, {found.readings:,} readings."
    ]
    if table := _table(found):
        unit = f" ({found.unit})" if found.unit else ""
        lines += ["", f"{'':<42}{'Loss':>10}{'Of baseline':>13}   RMS error{unit}", *table]
    if notes := _notes(found):
        lines += ["", *notes]
    return lines


def _table(found: "Summary") -> list[str]:
    served = "Each sensor, just before it was read" if found.target is None else "Predictions"
    scaled = found.scaled_averaged_loss if found.method == "algorithm1" else None
    baseline, unread_baseline = found.baseline_loss, found.unread_baseline_loss
    rows = [
        ("The sensors that were not read", found.unread_loss, unread_baseline),
        ("  baseline: the running mean", unread_baseline, unread_baseline),
        (served, found.loss, baseline),
        ("  baseline: the running mean", baseline, baseline),
        ("The final averaged model, on whole rows", found.averaged_loss, baseline),
        ("  with its weights scaled by k/d", scaled, baseline),
    ]
    return [
        f"{name:<42}{loss:>10.4g}{f'{loss / base:.3f}' if base else '':>13}{loss**0.5:>12.4g}"
        for name, loss, base in rows
        if loss is not None
    ]


def _notes(found: "Summary") -> list[str]:
    notes = []
    if not found.scored:
        notes.append("Nothing could be scored: too few readings or labels came.")
    if found.coverage is not None:
        notes.append(f"The 90% intervals held {found.coverage:.1%} of the true values.")
    if unanswered := found.asked - found.readings:
        notes.append(
            f"{unanswered:,} of the {found.asked:,} readings asked for were not there. Gaps are "
            "neither learned from nor scored."
        )
    if found.first_step:
        notes.append(
            f"The replay began at step {found.first_step:,}. Earlier ones are not counted."
        )
    return notes
