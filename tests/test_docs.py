"""The manual is true: its examples run, its links lead somewhere, and its tables are current."""

import re
import runpy
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from daemons import Site

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


# The planning page mixes Python with commands, and has a test of its own.
EXAMPLES = [page for page in PAGES if blocks(page, "python") and page.name != "planning.md"]


@pytest.mark.parametrize("page", EXAMPLES, ids=lambda page: page.name)
def test_a_pages_examples_run_in_order_against_a_daemon_with_its_streams(page, tmp_path):
    configs = [tomllib.loads(block).get("streams", {}) for block in blocks(page, "toml")]
    code = "\n".join(blocks(page, "python"))
    streams = {name: table for config in configs for name, table in config.items()}
    site = Site(tmp_path, streams if "kofd_client" in code else None)
    (tmp_path / "example.py").write_text(
        code.replace("tcp://127.0.0.1:5570", site.endpoint), "utf-8"
    )
    with site.thread():
        done = subprocess.run([sys.executable, "example.py"], cwd=tmp_path, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-").lower() for h in headings]


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text("utf-8")
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in readme] == []


def test_the_settings_tables_are_current():
    reference = runpy.run_path(str(ROOT / "docs" / "reference.py"))
    assert reference["PAGE"].read_text("utf-8") == reference["rendered"](), "run docs/reference.py"
