import json

import pandas as pd
import pytest
from click.testing import CliRunner

from kofd.wind import Wind
from kofd_daemon.cli import main


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    wind = Wind(5)
    pd.DataFrame(wind.take(300), columns=wind.names).to_csv("wind.csv", index=False)
    return lambda flags: CliRunner().invoke(main, ["sweep", "wind.csv", *flags.split()])


def test_the_text_the_json_and_the_report_agree(run, tmp_path):
    flags = "--budgets 1,3 --target mast1 --max-error 9 --unit m/s --label-delay 3 --jobs 1"
    found = json.loads(run(f"{flags} --json --report r.html").stdout)
    assert (found["smallest_budget"], found["conditions"]["label_delay"]) == (1, 3)
    answer = "Read 1 of 4 sensors at each step to keep the error within 9 m/s."
    text, report = run(flags).stdout, (tmp_path / "r.html").read_text("utf-8")
    assert text.startswith(answer)
    assert answer in report
    assert len(found["results"]) == 13
    for result in found["results"]:
        assert f"{result['error']:#.3g}" in text
        assert f"{result['error']:#.3g}" in report


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--budgets 1,two", "'two' is not a valid integer"),
        ("--task regresion", "there is no task 'regresion'"),
        ("--budgets 9", "from 1 to 5"),
        ("--packet-loss 10", "0.1 means 10%"),
        ("--outage-steps 5", "needs --outages"),
        ("--report wind.csv", "is being read"),
        ("--report nowhere/r.html", "a folder that exists"),
    ],
)
def test_a_mistake_gets_a_message(run, flags, message):
    result = run(flags)
    assert result.exit_code
    assert message in result.stderr
