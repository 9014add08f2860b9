"""What becomes of a message, and of a config, with no broker."""

import pytest

pytest.importorskip("line_protocol_parser", reason="the extra mqtt is not installed")

from daemons import Site, stream
from kofd.errors import KofdError
from kofd_daemon import config
from kofd_daemon.bridge.complaints import Complaints
from kofd_daemon.bridge.routes import Arrival, Bridged, Routes
from kofd_daemon.bridge.settings import Input, MqttConfig

NOW, THEN = 1_800_000_000, 1_799_999_900
METRIC = f'{{"fields": {{"v": 2}}, "name": "m", "tags": {{"at": "a"}}, "timestamp": {THEN}}}'


def requests(payload, asked=None, **source):
    inputs = (Input(topic="farm/{node}", stream="s", **source),)
    routes = Routes(MqttConfig(streams=("s",), inputs=inputs), Complaints())
    routes.streams["s"] = Bridged(frozenset(["a", "a.v"]), asked is not None, 10, asked or {})
    return routes.requests(Arrival("farm/a", payload.encode(), NOW, False))


@pytest.mark.parametrize(
    ("payload", "source", "sensor", "time"),
    [
        ("\ufeff +2.0\r\n\0", {"sensor": "{node}"}, "a", NOW),
        (f'{{"a": "2", "ts": {THEN}000}}', {}, "a", THEN),
        ('{"a": 2, "time": "2027-01-15T07:58:20Z"}', {}, "a", THEN),
        ('{"a": {"v": 2}, "Time": "2027-01-15T07:58:20"}', {}, "a.v", NOW),
        ('{"a": 2, "time": 31}', {}, "a", NOW),
        (f'{{"a": 2, "time": {THEN}}}', {"clock": "bridge"}, "a", NOW),
        (f'{{"metrics": [{METRIC}]}}', {"sensor": "{at}"}, "a", THEN),
        (
            f'a v=2u,s="x\ny" {THEN}000000000\nb v=1',
            {"sensor": "{measurement}.{field}"},
            "a.v",
            THEN,
        ),
    ],
)
def test_a_reading_however_it_is_spelt(payload, source, sensor, time):
    (push,) = requests(payload, **source)
    assert (push["readings"], push["time"]) == ({sensor: 2}, time)


@pytest.mark.parametrize(
    ("payload", "asked_at", "steps"),
    [
        ('{"a": 2}', NOW - 1, [7]),
        ('{"a": 2}', NOW - 21, []),
        ('{"a": 2, "step": 3}', NOW - 21, [3]),
        (f'{{"a": 2, "time": {THEN}}}', NOW - 1, []),
    ],
)
def test_a_polled_reading_answers_only_a_recent_query(payload, asked_at, steps):
    assert [report["step"] for report in requests(payload, {"a": (7, asked_at)})] == steps


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ({"password": "x"}, "unknown field `password`"),
        ({"broker": "mqtt://me:secret@host"}, "must not hold a login"),
        ({"broker": "host:1883"}, "not like mqtt://"),
        ({"broker": "mqtt://host", "username": "u", "password_file": "p"}, "in clear"),
        ({"ca_file": "ca.pem"}, "mqtts://"),
        ({"streams": ["other"]}, "not a stream with a period"),
        ({"sensors": {"wind": ["x"]}}, "no sensor 'x'"),
        ({"inputs": [{"topic": "a/#/b", "stream": "wind"}]}, "whole level"),
    ],
)
def test_a_bad_table_is_refused_with_its_cause(tmp_path, table, cause):
    site = Site(tmp_path, {"wind": stream(period=1)})
    site.tables["mqtt"] = table
    site.write()
    with pytest.raises(KofdError, match=cause):
        config.load(site.path)
