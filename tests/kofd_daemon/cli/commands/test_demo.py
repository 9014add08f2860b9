import io
import os
import re
import signal
import socket
import subprocess
import sys
import tomllib
from contextlib import contextmanager

import pytest
from click.testing import CliRunner
from rich.console import Console

from daemons import PATIENCE, Site
from kofd import KofdError
from kofd_daemon.cli import main
from kofd_daemon.demo import view
from kofd_daemon.demo.farm import Farm
from kofd_daemon.demo.gateway import DemoGateway


@contextmanager
def demo(folder, *flags):
    command = [sys.executable, "-m", "kofd_daemon", "demo", *map(str, flags)]
    env = {**os.environ, "TMPDIR": str(folder)}
    with subprocess.Popen(command, cwd=folder, env=env, stdout=subprocess.PIPE, text=True) as run:
        try:
            yield run
        finally:
            run.kill()


def test_it_ends_by_itself_when_its_ports_are_taken(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        flags = "--port", port, "--http-port", port, "--steps", 600, "--speed", 1000
        with demo(tmp_path, *flags) as run:
            text = run.communicate(timeout=PATIENCE)[0]
    assert run.returncode == 0
    assert int(re.search(r"http://127.0.0.1:(\d+)/", text)[1]) != port
    assert "\x1b" not in text
    last = text.splitlines()[-1]
    algorithm1, adaptive, spread = map(float, re.findall(r"\d+\.\d+", last))
    assert last.startswith("Step 600:")
    assert adaptive < algorithm1 < spread
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_it_serves_metrics_until_a_signal_and_leaves_nothing(tmp_path, number):
    (folder := tmp_path / "demo").mkdir()
    site = Site(tmp_path)
    with demo(folder, "--port", 0, "--http-port", 0, "--speed", 50) as run:
        lines = iter(run.stdout)
        site.address = next(m[1] for line in lines if (m := re.search("http://(.*?)/", line)))
        assert next(lines).startswith("Step 50:")
        assert site.metric("kofd_steps_total", stream="wind-adaptive") >= 50
        assert list(folder.iterdir())
        run.send_signal(number)
        assert run.wait(PATIENCE) == 0
    assert not list(folder.iterdir())


def test_as_a_gateway_it_goes_on_with_the_wind_where_it_was(tmp_path):
    printed = CliRunner().invoke(main, ["demo", "--print-config"]).stdout
    site = Site(tmp_path, tomllib.loads(printed)["streams"], sync="os")
    assert site.tables["streams"]["wind-adaptive"]["sensor"]["mast01"].keys() >= {"lat", "lon"}
    with site.thread(), site.client() as client:
        with demo(tmp_path, "--connect", site.endpoint, "--steps", 30, "--speed", 500) as run:
            assert run.wait(PATIENCE) == 0
        gateway = DemoGateway(client, Farm())
        gateway.advance(20)
        assert site.metric("kofd_steps_total") == 2 * 50
    assert gateway.truths[-1] == Farm().take(50)[1][-1]

    console = Console(file=io.StringIO(), width=80)
    console.print(view.picture(gateway))
    picture = console.file.getvalue()
    assert len(picture.splitlines()) <= 20
    assert "…" not in picture
    assert picture.count("·") == 24 - 3 + 1  # Algorithm 1's unread masts, and the key


def test_it_feeds_no_stream_but_the_demos(tmp_path):
    streams = Farm().streams()
    streams["wind-adaptive"]["budget"] = 2
    site = Site(tmp_path, streams)
    with site.thread(), site.client() as client, pytest.raises(KofdError, match="--print-config"):
        DemoGateway(client, Farm())
