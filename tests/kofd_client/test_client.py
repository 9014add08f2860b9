"""The client over a link that misbehaves, and on a machine with nothing else installed."""

import subprocess
import sys
import threading
from decimal import Decimal

import msgpack
import numpy as np
import pandas as pd
import pytest
import zmq

from daemons import Site, free_port
from kofd import Learner
from kofd_client import Client, Refused, Unreachable, wire
from links import BadLink
from playing import correlated, names, play

ROWS, LABELS = correlated(70_000, 6)


def test_a_reply_that_comes_after_its_request_was_repeated_is_not_taken_for_the_next():
    def answer_twice(router):
        for step in range(2):
            address, request = router.recv_multipart()
            for _ in range(2):
                ok = {"step": step, "sensors": []}
                reply = {"v": 1, "id": msgpack.unpackb(request)["id"], "ok": ok}
                router.send_multipart([address, msgpack.packb(reply)])

    with zmq.Context() as context, context.socket(zmq.ROUTER) as router:
        router.bind(endpoint := f"tcp://127.0.0.1:{free_port()}")
        thread = threading.Thread(target=answer_twice, args=[router])
        thread.start()
        with Client(endpoint) as client:
            assert [client.stream(name).ask().step for name in "ab"] == [0, 1]
        thread.join()


def test_steps_and_blocks_survive_a_link_that_drops_repeats_and_reorders(tmp_path, monkeypatch):
    monkeypatch.setattr("kofd_client.connection.RESEND", 0.05)
    site, learner = Site(tmp_path), Learner(names(6), 3, method="algorithm1")
    with site.thread(), BadLink(site.endpoint, 0, 0.15) as link, Client(link.endpoint) as client:
        wind = client.stream("wind")
        assert np.array_equal(play(wind, ROWS[:100], LABELS), play(learner, ROWS[:100], LABELS))
        for _ in range(4):
            schedule = learner.schedule(len(ROWS))
            assert np.array_equal(wind.schedule(len(ROWS)).indices, schedule.indices)
            values = np.take_along_axis(ROWS, schedule.indices, axis=1)
            served = wind.tell_block(values, LABELS).prediction
            assert np.array_equal(served, learner.tell_block(values, LABELS).prediction)


def test_it_gives_up_in_time_and_nothing_is_delivered_afterwards(tmp_path):
    site = Site(tmp_path)
    with site.client(timeout=0.3) as hasty, site.client() as patient:
        with pytest.raises(Unreachable, match="is the daemon running"):
            hasty.connection.request(
                {"op": "tell", "stream": "wind", "step": 0, "readings": {}}, 0.3
            )
        with site.thread():
            assert hasty.connection.receive(0.5) is None
            assert patient.stream("wind").ask().step == 0


def test_it_takes_the_values_that_a_learner_takes(tmp_path):
    site = Site(tmp_path)
    readings = {"s0": np.float32(1), "s1": Decimal(2), "s2": np.True_, "s3": 10**400, "s4": {1}}
    with site.thread(), site.client() as client:
        wind = client.stream("wind")
        assert wind.tell(readings, np.int64(1)).rejected.keys() == {"s2", "s3", "s4"}
        assert not wind.tell(pd.Series({"s0": 1.0, "s1": 2.0})).rejected
        first = wind.schedule(2)[0]
        estimates = wind.tell_block([["7", 1, None], [1.0]], [None, 2])
        assert estimates.rejected == ((2, first.sensors[0]),)
        with pytest.raises(Refused, match="too_large"):
            wind.tell({"s0": "x" * wire.MAX_MESSAGE})
        assert site.metric("kofd_readings_total") == 6


def test_it_loads_no_numeric_stack():
    code = "import sys; from kofd_client import Client, Gateway; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
