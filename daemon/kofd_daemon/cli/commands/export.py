import sys
from pathlib import Path

import click

_FILE = click.Path(dir_okay=False, path_type=Path)


@click.command("export")
@click.argument("source", metavar="CONFIG", type=click.Path(exists=True, path_type=Path))
@click.option("--stream", metavar="NAME", help="Needed if there are several.")
@click.option("--out", "-o", type=_FILE, help="Write the readings and labels here.")
@click.option("--estimates", type=_FILE, help="Write what was estimated here.")
def command(source: Path, stream: str | None, out: Path | None, estimates: Path | None) -> None:
    """Write what a stream read, and what it estimated.

    CONFIG is the daemon's config file, or its state folder. The daemon may be running. A file's
    name ends in .csv, .csv.gz or .parquet. With no file, the readings go to standard output.
    """
    from kofd_daemon import config, export

    paths = [path for path in (out, estimates) if path]
    for path in paths:
        export.check_name(path)
    if out and estimates and out.resolve() == estimates.resolve():
        raise click.UsageError("Readings and estimates need a file each.")
    folder = source if source.is_dir() else config.load(source).daemon.folder
    scratch = paths[0].parent if paths else None  # the usual temporary folder may be memory
    with export.read(folder, stream, estimates=bool(estimates), scratch=scratch) as found:
        if out or not estimates:
            export.write(found.readings(), out or sys.stdout.buffer)
        if estimates:
            export.write(found.estimates(), estimates)
    steps = found.steps
    what = f"steps {steps[0]:,} to {steps[-1]:,}" if steps else "no steps"
    pruned = " Earlier ones are past retention_days or retention_mb." if steps.start else ""
    click.echo(f"Exported {what} of {found.stream!r}.{pruned}", err=True)
