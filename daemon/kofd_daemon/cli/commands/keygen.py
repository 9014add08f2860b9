from pathlib import Path

import click


@click.command("keygen")
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--show", is_flag=True, help="Print the public key of a file that exists.")
def command(file: Path, show: bool) -> None:
    """Write a private key file, and print its public key."""
    from kofd_client import keys

    click.echo(keys.read(file)[0].decode() if show else keys.generate(file))
