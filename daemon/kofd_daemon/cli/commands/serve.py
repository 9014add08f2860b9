import logging
from pathlib import Path

import click


@click.command("serve")
@click.argument("config", type=click.Path(exists=True, dir_okay=False, path_type=Path))
def command(config: Path) -> None:
    """Run the daemon that a config file describes.

    SIGTERM stops it, and SIGHUP reloads the config.
    """
    from kofd_daemon import config as configs
    from kofd_daemon import server

    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("kofd_daemon").setLevel(logging.INFO)
    server.serve(configs.load(config))
