"""Gateways, subscribers and keys, against a daemon that keeps its own time."""

import shutil
import threading
import time
from contextlib import ExitStack, contextmanager

import pytest

from daemons import Site, stream, until
from kofd_client import Client, ClientError, Gateway, Refused, Unreachable, keys
from playing import names

PERIOD = 0.1
EAST, WEST = names(6)[:3], names(6)[3:]


@contextmanager
def running(site, sensors, **options):
    """A gateway in a thread. Its `taken` lists the readings that it has made."""

    def read(asked):
        gateway.taken += asked
        return dict.fromkeys(asked, time.time())

    gateway = Gateway(site.endpoint, "wind", sensors, options.pop("read", read), **options)
    gateway.taken = []
    thread = threading.Thread(target=gateway.run)
    thread.start()
    try:
        yield gateway
    finally:
        gateway.stop()
        thread.join()


def wait_for(updates, condition):
    return next(update for update in updates if condition(update))


def test_gateways_share_the_budget_and_a_dead_one_gives_its_share_up(tmp_path):
    site = Site(tmp_path, {"wind": stream(period=PERIOD, method="adaptive", task="field")})
    with site.thread(), site.client() as client, running(site, EAST):
        updates = client.subscribe("wind", timeout=60)
        for _ in range(2):  # the second time under its old name
            with running(site, WEST, name="west"):
                update = wait_for(updates, lambda u: len(u.read) == 3 and u.read.keys() & set(WEST))
                assert sorted([*update.read, *update.estimated]) == names(6)
                assert update.estimated.keys() == update.estimated_std.keys()
            left = client.stream("wind").ask().step
            wait_for(updates, lambda u, left=left: u.step > left and sorted(u.read) == EAST)


def test_a_gateway_and_a_subscriber_come_back_after_a_restart(tmp_path):
    site = Site(tmp_path, {"wind": stream(period=PERIOD)})
    with site.client() as client, running(site, names(6)):
        with site.thread():
            updates = client.subscribe("wind", timeout=60)
            step = wait_for(updates, lambda update: update.read).step
            assert client.stream("wind").label_at(next(updates).time + 0.01, 1.0) == step + 1
            last = client.stream("wind").ask().step
        with site.thread():
            wait_for(updates, lambda update: update.read and update.step > last + 3)


@pytest.mark.parametrize("sleeps", [False, True])
def test_a_gateway_keeps_to_its_schedule_while_the_daemon_is_away(tmp_path, sleeps):
    site = Site(tmp_path, {"wind": stream(period=PERIOD)})
    with ExitStack() as stack:
        with site.thread():
            gateway = stack.enter_context(running(site, names(6), ahead=40, sleeps=sleeps))
            until(lambda: gateway.taken)
        until(lambda: len(gateway.unsent) >= 10)
        with site.thread():
            backlog = set(gateway.unsent)
            until(lambda: not backlog & set(gateway.unsent))
            stack.close()
            assert site.metric("kofd_readings_total") in (
                len(gateway.taken),
                len(gateway.taken) - 3,
            )


def test_a_gateway_whose_function_fails_carries_on(tmp_path, caplog):
    site, calls = Site(tmp_path, {"wind": stream(period=PERIOD)}), []

    def read(asked):
        calls.append(asked)
        return dict.fromkeys(asked, 1 / (len(calls) > 2))

    with site.thread(), running(site, names(6), read=read):
        until(lambda: site.metric("kofd_readings_total"))
    assert "ZeroDivisionError" in caplog.text


def test_a_gateway_that_may_not_join_says_why(tmp_path):
    site = Site(tmp_path, {"wind": stream(period=PERIOD)})
    with site.thread(), pytest.raises(Refused, match="such as 'typo'"):
        Gateway(site.endpoint, "wind", ["typo"], dict).run()


def test_pushed_readings_reach_a_subscriber(tmp_path):
    site = Site(tmp_path, {"wind": stream(period=PERIOD, mode="push")})
    with site.thread(), site.client() as client:
        updates = client.subscribe("wind", timeout=60)
        assert client.stream("wind").push({"s0": 4.0, "s1": "?"}, time=5.0) == {
            "s1": "not a number"
        }
        assert wait_for(updates, lambda update: update.read).read == {"s0": 4.0}


def test_pushes_and_labels_just_after_a_boundary_join_the_step_of_their_time(tmp_path):
    site = Site(tmp_path, {"wind": stream(period=PERIOD, mode="push")})
    with site.thread(), site.raw() as raw:
        offsets = set()
        for _ in range(20):
            time.sleep(PERIOD - time.time() % PERIOD)
            now = time.time()
            pushed = raw.call("push", stream="wind", readings={"s0": 1.0}, time=now)
            assert raw.call("label", stream="wind", label=1.0, time=now)["step"] == pushed["step"]
            offsets.add(pushed["step"] - int(now / PERIOD))
        assert len(offsets) == 1


def test_a_stamped_label_of_the_present_is_applied_once(tmp_path):
    site = Site(tmp_path, {"wind": stream(period=PERIOD, mode="push")})
    with site.thread(), site.raw() as raw:
        first = raw.call("label", stream="wind", label=1.0, stamp="a")
        time.sleep(2 * PERIOD)
        assert raw.call("label", stream="wind", label=1.0, stamp="a") == first


def test_a_gateway_outlives_the_removal_of_one_of_its_sensors(tmp_path, caplog):
    site = Site(tmp_path, {"wind": stream(period=PERIOD)})
    with site.thread(), site.client() as client, running(site, names(6)) as gateway:
        until(lambda: gateway.taken)
        site.tables["streams"]["wind"]["sensors"] = names(5)
        site.write()
        client.reload()
        until(lambda: "has no sensor 's5'" in caplog.text)
        wait_for(client.subscribe("wind", timeout=60), lambda update: update.read)


def test_readings_for_a_stream_that_was_since_made_anew_are_not_applied_to_it(tmp_path):
    site = Site(tmp_path, {"wind": stream(period=PERIOD)})
    with ExitStack() as stack:
        with site.thread():
            gateway = stack.enter_context(running(site, names(6), ahead=200))
            until(lambda: gateway.taken)
        until(lambda: len(gateway.unsent) >= 5)
        shutil.rmtree(site.state)
        old = set(gateway.unsent)
        with site.thread(), site.client() as client:
            wait_for(client.subscribe("wind", timeout=60), lambda update: update.read)
            until(lambda: not old & set(gateway.unsent))
            assert site.metric("kofd_refusals_total", reason="too_late") >= len(old)


@pytest.fixture
def keyed(tmp_path):
    site = Site(tmp_path, {"wind": stream(period=PERIOD), "other": stream()}, key="daemon.key")
    site.public = keys.generate(tmp_path / "daemon.key")
    rights = {
        "admin": {"role": "admin"},
        "reader": {"streams": ["*"]},
        "east": {"role": "write", "streams": ["wind"], "sensors": EAST},
        "other": {"role": "write", "streams": ["other"]},
    }
    site.tables["keys"] = {
        name: {"public": keys.generate(tmp_path / name), **table} for name, table in rights.items()
    }
    site.write()
    site.key = lambda name: {"key": tmp_path / name, "server_key": site.public}
    with site.thread():
        yield site


def forbidden(call, *args):
    with pytest.raises(Refused) as refusal:
        call(*args)
    return refusal.value.code == "forbidden"


def test_no_key_or_an_unknown_key_gets_nothing(keyed):
    keys.generate(keyed.folder / "stranger")
    for options in ({}, keyed.key("stranger")):
        with keyed.client(timeout=1, **options) as client, pytest.raises(Unreachable):
            client.connection.request(
                {"op": "tell", "stream": "other", "step": 0, "readings": {}}, 1
            )
    assert keyed.metric("kofd_steps_total", stream="other") == 0


def test_a_key_has_only_its_rights(keyed):
    with keyed.client(**keyed.key("reader")) as reader:
        assert reader.stream("other").ask().step == 0
        assert forbidden(reader.stream("other").tell, {})
        assert forbidden(reader.stream("other").schedule, 5)
    with keyed.client(**keyed.key("other")) as other:
        assert other.streams() == ["other"]
        assert other.stream("other").tell({"s0": 1.0}, 1.0).step == 0
        assert forbidden(other.stream("wind").ask)
        assert forbidden(other.stream("no such").ask)
        assert forbidden(other.subscribe, "wind")
        assert forbidden(other.reload)
    with keyed.client(**keyed.key("east")) as east:
        assert forbidden(east.stream("wind").label, 0, 1.0)
        report = {"op": "report", "stream": "wind", "gateway": "g", "step": 0}
        assert forbidden(east.connection.request, {**report, "readings": {"s0": 1, "s5": 1}}, 60)
    assert forbidden(Gateway(keyed.endpoint, "wind", WEST, dict, **keyed.key("east")).run)
    assert keyed.metric("kofd_readings_total", stream="wind") == 0
    with running(keyed, EAST, **keyed.key("east")):
        until(lambda: keyed.metric("kofd_readings_total", stream="wind"))


def test_a_revoked_key_loses_its_open_connection_and_its_subscription(keyed):
    with keyed.client(**keyed.key("reader")) as reader, keyed.client(**keyed.key("admin")) as admin:
        connection = reader.connection
        connection.request({"op": "subscribe", "stream": "wind"}, 60)
        assert "estimate" in connection.receive(60)
        del keyed.tables["keys"]["reader"]
        keyed.write()
        admin.reload()
        assert forbidden(reader.stream("wind").ask)
        assert connection.receive(5 * PERIOD) is None
    with keyed.client(timeout=1, **keyed.key("reader")) as reader, pytest.raises(Unreachable):
        reader.streams()


def test_a_connection_with_a_routing_id_of_its_own_gets_no_notices(keyed):
    public, secret = keys.read(keyed.folder / "reader")
    curve = {"curve_publickey": public, "curve_secretkey": secret}
    with keyed.raw(**curve, curve_serverkey=keyed.public.encode(), routing_id=b"me") as raw:
        assert raw.call("subscribe", stream="wind") == "forbidden"


def test_key_files_are_private(tmp_path):
    public = keys.generate(path := tmp_path / "key")
    assert path.stat().st_mode & 0o777 == 0o600
    with pytest.raises(ClientError, match="never overwritten"):
        keys.generate(path)
    path.chmod(0o644)
    with pytest.raises(ClientError, match="chmod 600"):
        Client(key=path, server_key=public)
