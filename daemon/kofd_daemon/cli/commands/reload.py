import click

from kofd_daemon.cli.connecting import key_options


@click.command("reload", short_help="Have a running daemon read its config again.")
@click.option("--connect", default="tcp://127.0.0.1:5570", show_default=True, metavar="ENDPOINT")
@key_options
def command(connect: str, key: str | None, server_key: str | None) -> None:
    """Have a running daemon read its config again, and say if it took it."""
    from kofd_client import Client

    with Client(connect, key=key, server_key=server_key) as client:
        streams = client.reload()
    click.echo(f"Reloaded: {len(streams)} stream(s).")
