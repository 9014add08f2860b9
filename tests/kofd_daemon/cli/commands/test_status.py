import json

import numpy as np
import pytest
from click.testing import CliRunner

from daemons import Site, stream, until
from kofd_client import keys
from kofd_daemon.cli import main
from playing import METHODS, correlated, names, play


def status(site, *arguments):
    return CliRunner().invoke(main, ["status", "--connect", site.endpoint, *map(str, arguments)])


@pytest.mark.parametrize("method", METHODS)
def test_it_names_the_sensor_that_the_label_follows_whatever_its_unit(tmp_path, method):
    rows = np.random.default_rng(0).standard_normal((1000, 6))
    labels = rows[:, 4] + 0.3 * rows[:, 1]
    site = Site(tmp_path, {"wind": stream(k=4, method=method)}, sync="os")
    with site.thread(), site.client() as client:
        assert json.loads(status(site, "--json").stdout)["streams"]["wind"]["relies_on"] == []
        play(client.stream("wind"), rows * [1, 1, 1e-3, 1, 1e3, 1], labels)
        wind = json.loads(status(site, "--json").stdout)["streams"]["wind"]
        assert wind["loss"] == site.metric("kofd_running_loss")
    assert [each["sensor"] for each in wind["relies_on"][:2]] == ["s4", "s1"]
    assert wind["relies_on"][0]["weight"] > 0.5


def test_it_names_a_silent_gateway_and_a_stuck_sensor_without_steering_the_terminal(tmp_path):
    field = stream(k=6, method="adaptive", task="field")
    site = Site(tmp_path, {"wind": field, "net": stream(period=0.05)}, sync="os")
    rows = correlated(150, 6)[0]
    rows[:, 2] = 14.62
    with site.thread(), site.client() as client, site.raw() as raw:
        raw.call("join", stream="net", gateway="north\x1b[2J", sensors=names(6))
        play(client.stream("wind"), rows)
        until(lambda: site.metric("kofd_silent_gateways"))
        text = status(site).stdout
        assert "north" not in status(site, "wind").stdout
    assert "Silent gateways:  north\\x1b[2J\n" in text
    assert "Look wrong:       s2 (stuck)\n" in text


def test_a_key_sees_only_its_streams(tmp_path):
    site = Site(tmp_path, {"wind": stream(), "secret": stream()}, key="daemon.key")
    public = keys.generate(tmp_path / "key")
    site.tables["keys"] = {"reader": {"public": public, "streams": ["wind"]}}
    site.write()
    flags = "--key", tmp_path / "key", "--server-key", keys.generate(tmp_path / "daemon.key")
    with site.thread():
        assert list(json.loads(status(site, *flags, "--json").stdout)["streams"]) == ["wind"]
        assert "no right" in status(site, *flags, "secret").stderr
