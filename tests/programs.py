"""Programs from outside Python. A test that needs one is skipped where it is absent."""

import shutil
import subprocess

import pytest


def find(name):
    return shutil.which(name) or pytest.skip(f"needs {name} on the PATH")


def output(name, *arguments, **options):
    """All that a program prints. It must succeed."""
    command = [find(name), *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr
