"""What a gateway does by itself. Its work with a daemon is in `kofd_daemon/test_networks.py`."""

import sys
import threading
import time
from contextlib import contextmanager

import pytest

from daemons import Site, stream, until
from kofd_client import Gateway
from playing import names


@contextmanager
def running(gateway):
    thread = threading.Thread(target=gateway.run)
    thread.start()
    try:
        yield
    finally:
        gateway.stop()
        thread.join()


@pytest.mark.skipif(sys.platform != "linux", reason="the clocks are Linux's")
def test_after_a_suspend_it_reads_for_the_step_that_is_due_and_not_for_one_that_passed(
    tmp_path, monkeypatch, caplog
):
    year, boottime = 365 * 86400, time.clock_gettime
    site = Site(tmp_path, {"wind": stream(period=year)})
    gateway = Gateway(site.endpoint, "wind", names(6), lambda _: {}, ahead=20, sleeps=True)
    with running(gateway):
        with site.thread():
            until(lambda: gateway.unsent)
        monkeypatch.setattr(time, "clock_gettime", lambda clock: boottime(clock) + 5 * year)
        until(lambda: len(gateway.unsent) == 2, 10)
    assert [step.step for step in gateway.unsent] == [0, 5]
    assert "2 step(s) undelivered" in caplog.text


def test_it_says_once_that_the_daemon_does_not_answer(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr("kofd_client.gateway.REDIAL", 0.15)
    gateway, dials = Gateway(Site(tmp_path).endpoint, "wind", ["a"], dict), []
    monkeypatch.setattr(gateway._connection, "redial", lambda: dials.append(None))
    with running(gateway):
        until(lambda: len(dials) >= 3)
    assert caplog.text.count("no answer from") == 1
