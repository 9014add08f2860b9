"""Care with what a command writes, to the terminal and to files."""

from pathlib import Path

import click


def printable(line: str) -> str:
    """A name from a file must not steer the terminal."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in line)


def check_output(output: str | None, *inputs: str | None) -> None:
    """Before the work starts: the output can be made, and would not replace an input."""
    if output is None:
        return
    path = Path(output)
    if output == "-" or path.is_dir() or not path.parent.is_dir():
        raise click.ClickException(f"cannot write {output}: name a file in a folder that exists")
    sources = [Path("/dev/stdin" if name == "-" else name) for name in inputs if name]
    if path.is_file() and any(source.exists() and path.samefile(source) for source in sources):
        raise click.ClickException(f"{output} is being read, so write to another file")
