"""examples/sync, against its own server."""

import runpy
import sys
from pathlib import Path

EXAMPLE = Path(__file__).parents[2] / "examples" / "sync"


def test_it_gets_every_issue_once_through_faults_ties_and_edits(hold, spawn, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", "dummy-token")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    api = runpy.run_path(str(EXAMPLE / "flaky_api.py"))
    issues = {n: api["issue"](n, minute=min(n, 4) if n < 17 else n) for n in range(1, 21)}

    def sync(url, repository="a/b"):
        job = spawn(sys.executable, EXAMPLE / "sync.py", repository, "--api", url, "--page-size", 5)
        job.communicate()
        rows = hold.dataset("issues/rows").scan().collect()
        return job.returncode, sorted(rows.select("number", "state").rows())

    with api["serving"](issues) as url:
        assert sync(url) == (0, [(n, "open") for n in range(1, 21)])
        issues |= {3: api["issue"](3, 30, "closed"), 21: api["issue"](21, 31)}
        wanted = [(n, "closed" if n == 3 else "open") for n in range(1, 22)]
        assert sync(url) == (0, wanted)
        assert sync(url, "c/d") == (2, wanted)
