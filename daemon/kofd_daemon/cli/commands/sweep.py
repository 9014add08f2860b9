"""`kofd sweep`: error against budget."""

import json
import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from kofd.recording import Options
from kofd_daemon.cli.progress import progress_bar
from kofd_daemon.cli.reading import read_aloud, reading_options
from kofd_daemon.cli.writing import aligned, check_outputs, remark, show

if TYPE_CHECKING:
    from kofd.sweep import Sweep

CONDITIONS = ("label_delay", "label_every", "packet_loss", "outages", "outage_steps")
LINE = 100


def _words(_context: click.Context, _flag: click.Parameter, text: str | None) -> list[str] | None:
    return None if text is None else text.replace(",", " ").split()


def _numbers(context: click.Context, flag: click.Parameter, text: str | None) -> list[int] | None:
    words = _words(context, flag, text)
    return None if words is None else [click.INT(word, flag, context) for word in words]


@click.command("sweep", short_help="Find how many sensors a recording needs.")
@click.argument("file")
@click.option("--budgets", callback=_numbers, metavar="2,4,8", help="Sensors to read at each step.")
@click.option("--target", metavar="COLUMN", help="Predict this column; else estimate every sensor.")
@click.option("--task", metavar="TASK", help="regression (with a target), classification or field.")
@click.option("--max-error", type=float, metavar="X", help="The largest RMS error that will do.")
@click.option("--report", metavar="OUT.html", help="Write a page with the answer and its charts.")
@click.option("--unit", metavar="UNIT", help="The unit of all that is estimated, such as knots.")
@click.option("--methods", callback=_words, metavar="A,B", help="All that suit, by default.")
@click.option("--seeds", default=3, metavar="N", help="Runs of each method; 3 by default.")
@click.option("--steps", type=int, metavar="N", help="Use only the first N rows.")
@click.option("--label-delay", type=int, metavar="STEPS", help="How late labels come.")
@click.option("--label-every", type=int, metavar="N", help="Label one step in N.")
@click.option("--packet-loss", type=float, metavar="SHARE", help="Lose this share of readings.")
@click.option("--outages", type=float, metavar="SHARE", help="Lose whole spells of steps.")
@click.option("--outage-steps", type=int, metavar="N", help="An outage's length; 24 by default.")
@click.option("--jobs", type=int, metavar="N", help="Local processes; one for each core if unset.")
@click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@reading_options
def command(file: str, report: str | None, as_json: bool, options: Options, **flags: Any) -> None:
    """Replay FILE ('-' for standard input) at several budgets, beside simple baselines."""
    check_outputs([report], [file])
    from kofd.sweep import Conditions, sweep

    given = {name: value for name in CONDITIONS if (value := flags.pop(name)) is not None}
    if "outage_steps" in given and "outages" not in given:
        raise click.UsageError("--outage-steps needs --outages, their share of the time.")
    conditions = Conditions(**given)
    recording = read_aloud(file, options.including(flags["target"]))
    with progress_bar("Sweeping") as bar:
        bar(0)  # the first run takes seconds to report
        found = sweep(recording, conditions=conditions, progress=bar, **flags)
    if as_json:
        click.echo(json.dumps(found.to_dict()))
    else:
        show(_lines(found))
    if report:
        from kofd.sweep.report import page

        Path(report).write_text(page(found), "utf-8")
        remark(f"Wrote {report}")


def _lines(found: "Sweep") -> list[str]:
    from kofd.sweep import wording

    lines = [wording.headline(found), *textwrap.wrap(" ".join(wording.explanation(found)), LINE)]
    lines += ["", *aligned(wording.table(found))]
    if caveats := wording.caveats(found):
        lines += ["", *textwrap.wrap(" ".join(caveats), LINE)]
    return lines
