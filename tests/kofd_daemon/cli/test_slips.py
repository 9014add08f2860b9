"""A slip at the keyboard ends in a short message."""

import signal
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from daemons import PATIENCE, until
from kofd_daemon.cli import main


def test_the_help_cuts_no_command_short():
    page = CliRunner().invoke(main, ["--help"], terminal_width=78).stdout  # click's, of 80 columns
    commands = page.partition("Commands:")[2]
    assert "reload" in commands
    assert "..." not in commands


def test_a_missing_file_is_named_without_an_error_number(tmp_path):
    result = CliRunner().invoke(main, ["keygen", "--show", str(tmp_path / "roof.key")])
    assert result.stderr == f"Error: {tmp_path / 'roof.key'}: No such file or directory\n"


@pytest.mark.parametrize("command", ["inspect -", "plan --history - --budget 1"])
def test_ctrl_c_ends_a_wait_for_standard_input(command):
    with subprocess.Popen(
        [sys.executable, "-m", "kofd_daemon", *command.split()],
        stdin=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a shell's & ignores it
    ) as process:
        process.stdin.write(b"1,2\n" * 50_000)  # more than a pipe holds, so it is being read
        process.stdin.flush()
        stat = Path(f"/proc/{process.pid}/stat")
        until(lambda: stat.read_text().rpartition(")")[2].split()[0] == "S")  # asleep in read
        process.send_signal(signal.SIGINT)
        assert process.wait(PATIENCE) == 1
        assert process.stderr.read().split() == [b"Aborted!"]
