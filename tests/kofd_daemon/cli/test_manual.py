"""The commands of the README and of docs/replay.md run as written, and print what is shown."""

import os
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[3]


def block(page, language, holding):
    found = re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)
    return next(text for text in found if holding in text)


def test_the_analysts_commands_run_from_an_empty_folder(tmp_path):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"

    def run(script):
        return subprocess.check_output(
            ["sh", "-ec", script], cwd=tmp_path, env={**os.environ, "PATH": path}, text=True
        )

    assert run(block("README.md", "sh", "kofd sweep")).startswith("Read ")
    assert run(block("docs/replay.md", "sh", "--report")).startswith("Read ")
    command, _, shown = block("docs/replay.md", "console", "kofd replay").partition("\n")
    assert run(command.removeprefix("$ ")) == shown
