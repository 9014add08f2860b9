"""A daemon in a process of its own, for the benchmarks that need one."""

import socket
import subprocess
import sys
from contextlib import contextmanager, suppress
from types import SimpleNamespace
from urllib.request import ProxyHandler, build_opener

import tomli_w

from kofd_client import Client, Unreachable


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def daemon(folder, streams, **settings):
    """Yields once it answers. Its `start` starts it again after a kill."""
    folder.mkdir(exist_ok=True)
    served = SimpleNamespace(
        endpoint=f"tcp://127.0.0.1:{free_port()}", metrics=f"127.0.0.1:{free_port()}"
    )
    tables = {"daemon": {"bind": served.endpoint, "metrics": served.metrics, **settings}}
    (folder / "kofd.toml").write_text(tomli_w.dumps({**tables, "streams": streams}))

    def start():
        command = [sys.executable, "-m", "kofd_daemon", "serve", folder / "kofd.toml"]
        served.process = subprocess.Popen(command, stderr=subprocess.DEVNULL)
        with Client(served.endpoint, timeout=2) as client:
            while served.process.poll() is None:
                with suppress(Unreachable):
                    return client.streams()
        raise SystemExit(f"the daemon did not start; try {' '.join(map(str, command))}")

    served.start = start
    try:
        start()
        yield served
    finally:
        served.process.kill()
        served.process.wait()


def scrape(served):
    with build_opener(ProxyHandler({})).open(f"http://{served.metrics}/metrics") as page:
        return page.read().decode()


def metric(page, name):
    """The sum of a metric over its labels, from a scrape."""
    lines = [line for line in page.splitlines() if line.startswith((f"{name} ", f"{name}{{"))]
    assert lines, f"there is no metric {name}"
    return sum(float(line.rpartition(" ")[2]) for line in lines)
