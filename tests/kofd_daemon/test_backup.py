"""`kofd backup` and `kofd restore`."""

import gzip
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing
from itertools import count

import numpy as np
import pytest
from click.testing import CliRunner

from daemons import Site, stream, until
from kofd import Learner
from kofd_daemon.cli import main
from playing import correlated, names, play

ROWS, LABELS = correlated(5000, 6)
METHODS = ["algorithm1", "adaptive"]


def kofd(*arguments, **options):
    return CliRunner().invoke(main, list(map(str, arguments)), **options)


def advance(learner, start, stop):
    at = np.arange(start, stop) % len(ROWS)
    return play(learner, ROWS[at], LABELS[at]).tolist()


def new_site(folder):
    folder.mkdir()
    return Site(folder, {method: stream(method=method) for method in METHODS})


@pytest.fixture
def saved(tmp_path):
    """A stopped daemon's site, and its backup."""
    site = new_site(tmp_path / "old")
    with site.thread(), site.client() as client:
        advance(client.stream("adaptive"), 0, 50)
    assert kofd("backup", site.path, tmp_path / "backup").exit_code == 0
    return site, tmp_path / "backup"


def test_a_backup_under_load_restores_to_a_daemon_that_carries_on_as_the_first_did(tmp_path):
    old, new = new_site(tmp_path / "old"), new_site(tmp_path / "new")
    served, done = {method: [] for method in METHODS}, threading.Event()

    def load(method):
        with old.client() as client:
            wind = client.stream(method)
            for step in count():
                served[method] += advance(wind, step, step + 1)
                if done.is_set():
                    return

    threads = [threading.Thread(target=load, args=(method,)) for method in METHODS]
    with old.process():
        for thread in threads:
            thread.start()
        try:
            until(lambda: min(map(len, served.values())) > 100)
            before = {method: len(served[method]) for method in METHODS}
            command = [sys.executable, "-m", "kofd_daemon", "backup", old.path, "-"]
            backup = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout
            after = max(map(len, served.values()))
            until(lambda: min(map(len, served.values())) > min(before.values()) + 100)
        finally:
            done.set()
            for thread in threads:
                thread.join()
    assert kofd("restore", new.path, "-", input=backup).exit_code == 0
    with closing(sqlite3.connect(new.state / "kofd.db")) as db:
        assert db.execute("PRAGMA journal_mode").fetchone() == ("wal",)
    with new.thread(), new.client() as client:
        for method in METHODS:
            step = client.stream(method).ask().step
            assert before[method] < step <= after + 1
            unbroken = advance(Learner(names(6), 3, method=method), 0, step + 100)
            assert served[method][:step] == unbroken[: len(served[method])][:step]
            assert advance(client.stream(method), step, step + 100) == unbroken[step:]


def test_a_backup_is_one_private_file_and_overwrites_nothing(saved):
    site, backup = saved
    assert sorted(path.name for path in backup.parent.iterdir()) == ["backup", "old"]
    assert backup.stat().st_mode & 0o077 == 0
    for target in (backup, site.state / "kofd.db"):
        before = target.read_bytes()
        assert "never overwrites" in kofd("backup", site.path, target).stderr
        assert target.read_bytes() == before
    assert "no folder" in kofd("backup", site.path, backup.parent / "no/such").stderr


def test_a_restore_neither_overwrites_a_state_nor_runs_beside_a_daemon(saved):
    site, backup = saved
    with site.thread(), site.client() as client:
        advance(client.stream("adaptive"), 50, 60)
        assert "another kofd is using" in kofd("restore", site.path, backup).stderr
    assert "never overwrites" in kofd("restore", site.path, backup).stderr
    with site.thread(), site.client() as client:
        assert client.stream("adaptive").ask().step == 60


def flipped(data):
    at = data.index(b"label_window")
    return data[:at] + b"X" + data[at + 1 :]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: data[: len(data) // 2], "the backup is damaged"),
        (flipped, "fails its checksum"),
        (gzip.compress, "unpack it"),
        (lambda data: b"", "not a file from `kofd backup`"),
        (lambda data: data[:63] + b"\x09" + data[64:], "upgrade kofd"),
    ],
)
def test_a_bad_backup_is_refused_and_leaves_nothing(saved, tmp_path, damage, message):
    new = new_site(tmp_path / "new")
    assert message in kofd("restore", new.path, "-", input=damage(saved[1].read_bytes())).stderr
    assert [path.name for path in new.state.iterdir()] == ["kofd.lock"]
    assert "50 steps" in kofd("restore", new.path, saved[1]).stdout


def test_a_damaged_state_gives_no_backup(saved, tmp_path):
    state = saved[0].state / "kofd.db"
    with closing(sqlite3.connect(state)) as db, db:
        db.execute("UPDATE snapshots SET head = zeroblob(20)")
    assert f"{state} is damaged" in kofd("backup", saved[0].path, tmp_path / "second").stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == ["backup", "old"]
