"""Copy a GitHub repository's issues into the dataset issues/rows, and keep it up to date.

    python sync.py OWNER/REPOSITORY

Each page and the place to go on from are one commit, so it can be killed at any moment.
"""

import argparse
import http.client
import json
import os
import time
import urllib.error
import urllib.parse
import urllib.request

import holdover

ATTEMPTS = 8
FIELDS = ("number", "title", "state", "comments", "created_at", "updated_at")
START = {"since": "1970-01-01T00:00:01Z", "page": 1}


def sync(ctx, url, page_size):
    cursor = ctx.store.private("cursor", "taskTemplate")
    rows = ctx.dataset("rows")
    order = {"state": "all", "sort": "updated", "direction": "asc", "per_page": page_size}
    place = cursor.get() or START
    while issues := get(url, order | place, ctx.secrets.get("GITHUB_TOKEN")):
        is_full = len(issues) == page_size
        newest = issues[-1]["updated_at"]
        # Edits move issues between pages, so it goes on by time. It turns to the next page only
        # when a whole page has one time.
        is_stuck = is_full and newest == place["since"]
        place = {"since": newest, "page": place["page"] + 1 if is_stuck else 1}
        with ctx.transaction():
            rows.load([{name: one[name] for name in FIELDS} for one in issues], keys="number")
            cursor.set(place)
        if not is_full:
            break
    if place["page"] > 1:  # by the next run, edits may have shortened the earlier pages
        cursor.set(place | {"page": 1})


def get(url, query, token):
    """One page, after waiting out throttling, server errors and dropped connections."""
    request = urllib.request.Request(f"{url}?{urllib.parse.urlencode(query)}")
    if token:
        request.add_unredirected_header("Authorization", f"Bearer {token}")
    for attempt in range(ATTEMPTS):
        pause = 0.1 * 2**attempt
        try:
            with urllib.request.urlopen(request, timeout=30) as response:
                return json.load(response)
        except urllib.error.HTTPError as error:
            with error:
                if "Retry-After" in error.headers:
                    pause = float(error.headers["Retry-After"])
                elif error.headers.get("X-RateLimit-Remaining") == "0":
                    pause = max(float(error.headers["X-RateLimit-Reset"]) - time.time(), pause)
                elif error.code < 500:
                    raise
            problem = error
        except (OSError, http.client.HTTPException) as error:
            problem = error
        time.sleep(pause)
    raise problem


def main():
    parser = argparse.ArgumentParser(description="Copy a GitHub repository's issues.")
    parser.add_argument("repository", metavar="OWNER/REPOSITORY")
    parser.add_argument("--api", default="https://api.github.com")
    parser.add_argument("--page-size", type=int, choices=range(1, 101), default=100, metavar="N")
    arguments = parser.parse_args()
    url = f"{arguments.api}/repos/{arguments.repository}/issues"
    secrets = ["GITHUB_TOKEN"] if os.environ.get("GITHUB_TOKEN") else []
    # The cursor is one repository's, and so are the rows.
    with holdover.task("issues/sync", secrets=secrets, exclusive=True) as ctx:
        if ctx.store.private("url", "taskTemplate").update(lambda kept: kept or url) != url:
            parser.error("this store has another repository's issues; set HOLDOVER_STORE")
        sync(ctx, url, arguments.page_size)


if __name__ == "__main__":
    main()
