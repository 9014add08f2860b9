"""What the commands say on standard error about a file."""

import json
import subprocess
import sys

import pytest
from click.testing import CliRunner

from kofd_daemon.cli import main

ROWS = [f"2024-05-01 10:{n:02},{n % 7}.5,{n % 11}.25,{n % 5}.5\n" for n in range(60)]
COMMANDS = [
    "replay - --target a --budget 1 --method algorithm1",
    "sweep - --target a --budgets 1 --methods algorithm1 --seeds 1 --jobs 1",
    "plan --history - --budget 1",
]


def run(command, rows):
    return CliRunner().invoke(main, [*command.split(), "--json"], "time,a,b,c\n" + "".join(rows))


@pytest.mark.parametrize("command", COMMANDS)
def test_what_the_reader_assumed_or_dropped_is_said(command):
    result = run(command, [*ROWS[30:], *ROWS[:30], "2024-05-01 11:00,1.5"])
    assert json.loads(result.stdout)
    assert "standard input: sorted: the time went back at 1 row\n" in result.stderr
    assert "standard input: left out " in result.stderr
    assert ": cut short\n" in result.stderr


def test_a_plain_file_earns_no_remark():
    result = run(COMMANDS[0], ROWS)
    assert result.exit_code == 0
    assert "standard input" not in result.stderr


def test_an_undated_recording_is_not_its_own_history(tmp_path):
    path = tmp_path / "log.csv"
    path.write_text("a,b,c\n" + "".join(row.partition(",")[2] for row in ROWS))
    result = CliRunner().invoke(main, ["replay", str(path), "--budget=1", f"--history={path}"])
    assert "the history is the recording itself" in result.stderr


def test_a_sweeps_worker_loads_neither_the_reader_nor_the_planner():
    slow = "{'polars', 'kofd.planning', 'kofd.design'}"
    code = f"import sys, kofd.sweep.scoring; sys.exit(bool({slow} & sys.modules.keys()))"
    subprocess.run([sys.executable, "-c", code], check=True)
