"""What every command that reads a user's file shares: the reader's flags, and its remarks."""

import csv
import functools
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import Field, fields
from typing import Any

import click

from kofd.recording import Account, Options

MOST_NAMED = 8  # columns for each reason; `kofd inspect` lists them all


def reading_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add a flag for each field of `Options`, and pass them to `command` as one `options`."""

    @functools.wraps(command)
    def with_options(*args: Any, **flags: Any) -> Any:
        given = {option.name: flags.pop(f"reader_{option.name}") for option in fields(Options)}
        return command(*args, options=Options(**given), **flags)

    for option in reversed(fields(Options)):
        _flag(option)(with_options)
    return with_options


def _flag(option: Field[Any]) -> Callable[..., Any]:
    metavar = option.metadata["metavar"]
    kind: dict[str, Any] = {"metavar": metavar, "type": int if metavar == "LINE" else str}
    if isinstance(metavar, tuple):
        kind = {"type": click.Choice(metavar)}
    elif option.default == ():
        kind |= {"multiple": True, "callback": _split}
    flag = "--" + option.name.replace("_", "-")
    return click.option(flag, f"reader_{option.name}", help=option.metadata["help"], **kind)


def _split(_context: click.Context, _flag: click.Parameter, lists: tuple[str, ...]) -> list[str]:
    return [item for items in csv.reader(lists, skipinitialspace=True) for item in items]


@contextmanager
def reading_progress() -> Iterator[Callable[[float], None]]:
    """A `progress` for `read`. It draws on a terminal only, and not for a file of one block."""
    drawn = False

    def show(share: float) -> None:
        nonlocal drawn
        if share < 1 and sys.stderr.isatty():
            drawn = True
            click.echo(f"\rReading {share:4.0%}", nl=False, err=True)

    try:
        yield show
    finally:
        if drawn:
            click.echo("\r" + " " * len("Reading 100%") + "\r", nl=False, err=True)


def report_left_out(account: Account) -> None:
    """Say on standard error what the reader left out, in one line for each reason."""
    by_reason: dict[str, list[str]] = {}
    for item in account.left_out:
        what = repr(item.what) if item.kind == "column" else item.what
        by_reason.setdefault(item.why, []).append(what)
    for why, things in by_reason.items():
        more = f" and {len(things) - MOST_NAMED:,} more" if len(things) > MOST_NAMED else ""
        click.echo(f"Left out {', '.join(things[:MOST_NAMED])}{more}: {why}.", err=True)
