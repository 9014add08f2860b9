import gzip
import json
import subprocess
import sys

from click.testing import CliRunner

from kofd.recording import Account
from kofd_daemon.cli import main

LOG = "date,a [m/s],b,note\n2024-01-02,1.5,NA,calm\n2024-01-01,2.5,7,windy\n"


def inspect(content, *flags):
    return CliRunner().invoke(main, ["inspect", "-", *flags], input=content)


def test_json_from_compressed_standard_input():
    facts = json.loads(inspect(gzip.compress(LOG.encode()), "--json").stdout)
    assert (facts["rows"], facts["sensors"], facts["missing"]) == (2, ["a [m/s]", "b"], 1)
    assert (facts["start"], facts["end"]) == ("2024-01-01T00:00:00", "2024-01-02T00:00:00")
    assert facts["columns"][0] == {
        "name": "a [m/s]",
        "unit": "m/s",
        "missing": 0,
        "low": 1.5,
        "high": 2.5,
    }
    assert [item["what"] for item in facts["left_out"]] == ["note", "1 cell of 'NA'"]


def test_the_report_for_people():
    report = " ".join(inspect(LOG.replace(",b,", ",b\x1b[2J,")).stdout.split())
    assert report.startswith("standard input: 2 rows of 2 sensors, 1 cell missing (25.0%)")
    for part in ("order: newest first", "note it holds text", r"b\x1b[2J 1 7 7"):
        assert part in report


def test_a_name_that_the_terminal_cannot_spell():
    log = LOG.replace(",b,", ",Łódź,").encode()
    assert r"\u0141ód\u017a" in CliRunner("latin-1").invoke(main, ["inspect", "-"], log).stdout


def test_flags_reach_the_reader():
    flags = ["--time", "1,2,3", "--names", 'x,"y, z"', "--missing", "-1", "--header", "0"]
    facts = json.loads(inspect("72 1 1 -1 2\n72 1 2 3 4\n", "--json", *flags).stdout)
    assert (facts["sensors"], facts["missing"]) == (["x", "y, z"], 1)


def test_a_mistake_gets_one_line():
    result = inspect("", "--json")
    assert (result.exit_code, result.stdout) == (1, "")
    assert result.stderr == "Error: standard input: it is empty\n"


def test_a_remark_names_only_the_first_columns():
    account = Account("log.csv")
    for number in range(10):
        account.leave_column(f"s{number}", "it has no readings")
    [remark] = account.remarks()
    assert remark.endswith("'s7' and 2 more: it has no readings")


def test_the_flags_import_nothing_slow():
    code = "import sys, kofd_daemon.cli.commands.inspect; sys.exit('numpy' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
