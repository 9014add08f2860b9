"""The flags of every command that talks to a daemon."""

from collections.abc import Callable
from typing import Any

import click


def key_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add `key` and `server_key`, as `kofd_client.Client` takes them."""
    key_file = click.Path(exists=True, dir_okay=False)
    command = click.option("--server-key", metavar="KEY", help="The daemon's public key.")(command)
    return click.option("--key", type=key_file, help="This client's key file.")(command)
