import json
import logging
import signal
import subprocess

from daemons import Site
from kofd_daemon.monitoring import logs


def record(message, at=0.0, line=1):
    return logging.makeLogRecord(
        {"msg": message, "created": at, "lineno": line, "levelname": "INFO"}
    )


def test_a_flood_of_bad_input_leaves_a_few_lines_of_json(tmp_path):
    site = Site(tmp_path)
    with (
        site.process(stderr=subprocess.PIPE) as process,
        site.client() as client,
        site.raw() as raw,
    ):
        client.streams()
        for i in range(2000):
            assert raw.call(f"op\n{i}") == "malformed"
            assert raw.call("ask", stream=f"\x1b[2J{i}") == "unknown_stream"
        lines = []
        while sum("reason" in line for line in lines) < 2:
            lines.append(json.loads(process.stderr.readline()))
        process.send_signal(signal.SIGTERM)
        lines += map(json.loads, process.stderr)
    assert len(lines) < 10
    assert {line.get("reason") for line in lines} == {None, "malformed", "unknown_stream"}
    assert all(line.keys() >= {"time", "level", "message"} for line in lines)


def test_refusals_that_were_not_logged_are_summed_up_later(caplog, monkeypatch):
    counts = {"malformed": 1}
    refusals = logs.Refusals(counts, {"malformed": "no map"})
    for now, count in [(0, 1), (1, 500), (logs.SUMMARY, 900), (3 * logs.SUMMARY, 900)]:
        monkeypatch.setattr(logs.time, "monotonic", lambda now=now: now)
        counts["malformed"] = count
        refusals.write()
    assert [each.fields["count"] for each in caplog.records] == [1, 899]


def test_one_statement_cannot_flood_the_log_or_silence_another():
    throttle = logs.Throttle()
    assert sum(throttle.filter(record("again")) for _ in range(1000)) == logs.BURST
    assert throttle.filter(record("other", line=2))
    assert throttle.filter(later := record("again", at=logs.WINDOW))
    assert json.loads(logs.Lines(False).format(later))["suppressed"] == 1000 - logs.BURST


def test_text_from_a_client_cannot_forge_a_line_or_steer_a_terminal():
    for as_text in (True, False):
        assert logs.Lines(as_text).format(record("a\nERROR \x1b[2J")).isprintable()
