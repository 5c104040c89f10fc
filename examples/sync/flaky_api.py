"""A stand-in for GitHub's list of issues, on loopback. It throttles and drops connections.

    python flaky_api.py COMMAND...

serves 250 made-up issues while it runs COMMAND with `--api URL` added.
"""

import itertools
import json
import subprocess
import sys
import threading
from contextlib import contextmanager
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qsl, urlsplit


def issue(number, minute, state="open"):
    def time(minutes):
        return datetime.fromtimestamp(1_700_000_000 + 60 * minutes, UTC).strftime("%FT%TZ")

    return {
        "number": number,
        "title": f"Issue {number}",
        "state": state,
        "comments": number % 7,
        "created_at": time(0),
        "updated_at": time(minute),
    }


class Handler(BaseHTTPRequestHandler):
    """Of every five requests, it throttles one, hangs up on one and cuts one short."""

    def do_GET(self):
        fault = next(self.server.faults)
        if fault == "hang up":
            return
        query = dict(parse_qsl(urlsplit(self.path).query))
        found = [one for one in self.server.issues.values() if one["updated_at"] >= query["since"]]
        found.sort(key=lambda one: (one["updated_at"], one["number"]))
        size, page = int(query["per_page"]), int(query["page"])
        body = json.dumps(found[(page - 1) * size : page * size]).encode()
        if fault == "throttle":
            self.send_response(429)
            self.send_header("Retry-After", "0")
            body = b"{}"
        else:
            self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[: len(body) // 2] if fault == "cut short" else body)

    def log_message(self, *_):
        pass


@contextmanager
def serving(issues):
    """Gives the URL. `issues` is by number, and may be changed meanwhile."""
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.issues = issues
        server.faults = itertools.cycle([None, "throttle", "hang up", None, "cut short"])
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


if __name__ == "__main__":
    with serving({number: issue(number, number) for number in range(1, 251)}) as url:
        sys.exit(subprocess.call([*sys.argv[1:], "--api", url]))
