"""The short form of `python -m benchmarks.stress.syncing`."""

import os
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.skipif(os.name != "posix", reason="sends SIGKILL")
def test_an_appending_sync_that_is_killed_leaves_every_row_once(store):
    command = [sys.executable, "-m", "benchmarks.stress.syncing", "--kills", "25", "--store", store]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)

    assert done.returncode == 0, done.stderr
    assert "once after 25 kills" in done.stdout
