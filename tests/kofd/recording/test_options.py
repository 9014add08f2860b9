from dataclasses import fields
from pathlib import Path

import pytest

from kofd import KofdError
from kofd.recording import Options


def test_the_manual_gives_each_flag_as_it_is_declared():
    manual = (Path(__file__).parents[3] / "docs/recordings.md").read_text(encoding="utf-8")
    for option in fields(Options):
        assert f"| `--{option.name.replace('_', '-')} " in manual
        assert option.metadata["help"] in manual


def test_a_choice_that_does_not_exist():
    with pytest.raises(KofdError, match="date_order is 'ydm'"):
        Options(date_order="ydm")
