"""`kofd plan`: where to build, and how good that will be."""

import json
import math
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from kofd.errors import KofdError
from kofd_daemon.cli.reading import _split, reading_options, reading_progress, report_left_out

if TYPE_CHECKING:
    from kofd.planning import Model, Plan, Stage
    from kofd.recording import Options, Table

INPUT = click.Path(exists=True, dir_okay=False, allow_dash=True)
OUTPUT = click.Path(dir_okay=False, writable=True, path_type=Path)
POSITIVE = click.FloatRange(0, 1e30, min_open=True)
INPUTS = ("history", "sites", "matrix", "edges", "predict_at")
OUTPUTS = ("csv", "geojson", "map", "config")
METHODS = ("auto", "relax-greedy", "greedy-removal", "sample-without-replacement")
NEEDS = {  # a flag that would have no effect is refused
    "--history": ("holdout",),
    "--matrix": ("prior_std", "predict_at", "family", "beta"),
    "--sites without a history or a matrix": ("edges", "kernel", "length_scale", "field_std"),
    "--config": ("stream",),
}
MOST_LISTED = 60


def _list(flag: str, text: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    return click.option(flag, metavar="A,B", multiple=True, callback=_split, help=text)


@click.command()
@click.option("--history", type=INPUT, help="A recording with a column for each candidate.")
@click.option("--sites", type=INPUT, help="The candidates: site, lat, lon (or x, y), cost, ...")
@click.option("--matrix", type=INPUT, help="A design matrix with a row for each candidate.")
@click.option("--budget", type=POSITIVE, metavar="K", help="Sites to build, or with costs the sum.")
@click.option(
    "--read", type=click.IntRange(1), metavar="K", help="Readings per step in the config."
)
@_list("--built", "Sites that stand already, outside the budget.")
@_list("--rule-out", "Sites never to choose.")
@click.option(
    "--min-distance",
    type=click.FloatRange(0, 1e30),
    default=0,
    metavar="KM",
    help="The least distance between sites.",
)
@_list("--score", "Say how these sites would do, beside the best.")
@click.option("--noise", type=POSITIVE, metavar="STD", help="The error of one reading.")
@click.option(
    "--holdout", default=0.2, metavar="SHARE", help="History: last rows to validate on [0.2]."
)
@click.option("--edges", type=INPUT, help="Sites: a graph (from, to) along which they correlate.")
@click.option(
    "--kernel",
    type=click.Choice(["matern", "exponential", "gaussian"]),
    default="matern",
    help="Sites: how correlation falls with distance.",
)
@click.option(
    "--length-scale", type=POSITIVE, metavar="KM", help="Sites: where correlation is about 0.5."
)
@click.option(
    "--field-std",
    type=POSITIVE,
    default=1,
    metavar="STD",
    help="Sites: how much the field varies [1].",
)
@click.option("--prior-std", type=POSITIVE, metavar="STD", help="Matrix: each parameter's prior.")
@click.option("--predict-at", type=INPUT, help="Matrix: rows at which predictions matter.")
@click.option(
    "--family",
    type=click.Choice(["logistic", "poisson"]),
    help="Matrix: a generalised linear model.",
)
@_list("--beta", "Matrix: a guess of that model's parameters.")
@click.option("--method", type=click.Choice(METHODS), default="auto", help="How to choose.")
@click.option(
    "--seed",
    type=click.IntRange(0),
    default=0,
    metavar="N",
    help="Fixes the result, without a time limit.",
)
@click.option("--time-limit", type=POSITIVE, metavar="SECONDS", help="How long to search.")
@click.option("--csv", type=OUTPUT, help="Write the sites as CSV.")
@click.option("--geojson", type=OUTPUT, help="Write the sites as GeoJSON.")
@click.option(
    "--map", type=OUTPUT, help="Draw the sites and what stays uncertain: .png, .svg, .pdf."
)
@click.option("--config", type=OUTPUT, help="Write a config for `kofd serve`.")
@click.option("--stream", default="field", metavar="NAME", help="The config's stream [field].")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@reading_options
def command(options: "Options", as_json: bool, **flags: Any) -> None:
    """Choose where to build sensors, and say how good that will be.

    Plan from a --history, from --sites alone, or from a --matrix. With the first or the last,
    --sites adds positions, costs and noise. The flags from --columns on say how to read the
    history, the matrix, or else the sites.
    """
    _check(flags)
    from kofd import planning
    from kofd.planning import outputs, picture

    budget = flags["budget"] or len(set(flags["score"]) - set(flags["built"]))
    model = _model(flags, budget, options)
    for note in (*model.sites.notes, *model.notes):
        click.echo(note, err=True)
    kind = flags["map"] and flags["map"].suffix[1:].lower()
    if flags["map"]:
        picture.require_drawable(model.sites, kind)
    if flags["geojson"]:
        outputs.require_globe(model.sites)
    if not flags["budget"] and model.sites.costs is not None:
        raise KofdError("these sites have costs, so --score needs a --budget to compare with")
    passed = {key: flags[key] for key in ("built", "min_distance", "method", "seed", "time_limit")}
    plan = planning.plan(model, budget, ruled_out=flags["rule_out"], **passed)
    scored = plan.assess(flags["score"]) if flags["score"] else None

    config = (
        planning.config_text(plan, flags["read"], flags["stream"])
        if flags["config"] or flags["read"]
        else ""
    )
    contents = {  # all are made before any is written, so a refusal leaves no file half done
        "csv": flags["csv"] and planning.csv_text(plan).encode("utf-8-sig"),
        "geojson": flags["geojson"] and planning.geojson_text(plan).encode(),
        "map": flags["map"] and planning.draw_map(plan, kind),
        "config": flags["config"] and config.encode(),
    }
    for output, content in contents.items():
        if content:
            flags[output].write_bytes(content)
            click.echo(f"Wrote {flags[output]}", err=True)
    if flags["read"] and not flags["config"]:
        click.echo("--read goes into a config: add --config FILE to write one.", err=True)
    if as_json:
        click.echo(json.dumps(planning.summary(plan, scored)))
    else:
        _show(plan, scored)


def _check(flags: dict[str, Any]) -> None:
    if flags["history"] and flags["matrix"]:
        raise click.UsageError("give --history or --matrix, not both")
    if not (flags["history"] or flags["matrix"] or flags["sites"]):
        raise click.UsageError("give the candidates as --history, --sites or --matrix")
    if not (flags["budget"] or flags["score"]):
        raise click.UsageError("give --budget: how many sites to build")
    if math.isnan(flags["budget"] or 0):
        raise click.UsageError("--budget is nan, but must be a number")
    source = click.get_current_context().get_parameter_source
    for needed, dependants in NEEDS.items():
        present = flags.get(needed[2:], not (flags["history"] or flags["matrix"]))
        for flag in dependants:
            if not present and source(flag) is not ParameterSource.DEFAULT:
                raise click.UsageError(f"--{flag.replace('_', '-')} needs {needed}")
    if not 1 <= len(flags["stream"]) <= 200:
        raise click.UsageError("--stream needs a name of 1 to 200 characters")
    taken = {_identity(Path(flags[flag])): flag for flag in INPUTS if flags[flag]}
    for flag, path in ((flag, flags[flag]) for flag in OUTPUTS if flags[flag]):
        if not path.parent.is_dir():
            raise KofdError(f"cannot write {path}: there is no folder {path.parent}")
        if (other := taken.setdefault(_identity(path), flag)) != flag:
            raise KofdError(f"--{flag} would overwrite {path}, the file of --{other}")


def _identity(path: Path) -> object:
    """The same for every name of one file."""
    return (path.stat().st_dev, path.stat().st_ino) if path.exists() else path.resolve()


def _model(flags: dict[str, Any], budget: float, options: "Options") -> "Model":
    from kofd import planning, recording

    main = next(flag for flag in ("history", "matrix", "sites") if flags[flag])

    def table(flag: str) -> "Table":
        read = recording.read_table(flags[flag], options if flag == main else None)
        report_left_out(read.account)
        return read

    def given(*keys: str) -> dict[str, Any]:
        return {key: table(key) if key in INPUTS else flags[key] for key in keys if flags[key]}

    sites = planning.sites_from(table("sites")) if flags["sites"] else None
    size = sites.affordable(budget) if sites else math.ceil(budget)
    size += len(flags["built"])
    if main == "history":
        with reading_progress() as progress:
            history = recording.read(flags["history"], options, progress=progress)
        report_left_out(history.account)
        return planning.from_history(
            history, sites, holdout=flags["holdout"], size=size, **given("noise")
        )
    if main == "matrix":
        beta = [click.FLOAT.convert(value, None, None) for value in flags["beta"]]
        known = given("noise", "prior_std", "predict_at", "family")
        return planning.from_matrix(table("matrix"), sites, beta=beta, **known)
    assert sites is not None
    known = given("edges", "kernel", "length_scale", "field_std", "noise")
    return planning.from_coordinates(sites, size=size, **known)


def _show(plan: "Plan", scored: "Stage | None") -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table

    def figure(value: float | None) -> str:
        return "" if value is None else f"{value:.4g}" if math.isfinite(value) else "unbounded"

    def printable(text: str) -> str:
        return text if text.isprintable() else ascii(text)

    model, validated = plan.model, plan.model.validate is not None
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    table.add_column("k", justify="right")
    table.add_column("Site", overflow="fold")
    for heading in ("Expected error", "Held-out error")[: 1 + validated]:
        table.add_column(heading, justify="right")
    start = f"({len(plan.built)} built)" if len(plan.built) else "(none)"
    names = [start, *map(printable, plan.names(plan.chosen))]
    step = math.ceil(len(plan.chosen) / MOST_LISTED)
    for stage in plan.stages[::-step][::-1]:
        errors = [figure(stage.expected), figure(stage.held_out)][: 1 + validated]
        table.add_row(str(stage.k), names[stage.k], *errors)

    click.echo(f"Model: {printable(model.assumes)}.\nError: {printable(model.measure)}.")
    Console(markup=False, highlight=False, emoji=False).print(table)
    cost = "" if plan.cost is None else f" for {plan.cost:,.10g}"
    click.echo(
        f"Build {len(plan.chosen):,} of {len(model.sites.names):,} sites{cost}: "
        + ", ".join(names[1:])
    )
    than = f" than {plan.lower_bound:.4g}" * (plan.gap > 0)
    click.echo(
        f"Expected error {plan.objective:.4g}. No choice can do better{than} (gap {plan.gap:.1%})."
    )
    if scored:
        held_out = f", held-out error {figure(scored.held_out)}" * validated
        click.echo(
            f"The {scored.k} sites to score: expected error {figure(scored.expected)}{held_out}."
        )
