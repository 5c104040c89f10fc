"""A service that sends each mail once, however often it is run."""

import json
from pathlib import Path

import holdover


def fetch_since(mailbox, uid):
    """Stands in for an IMAP server: the mailbox is a JSON file."""
    return [mail for mail in json.loads(Path(mailbox).read_text()) if mail["uid"] > uid]


def handler(ctx: holdover.Context):
    cursor: holdover.StoreSlot[int] = ctx.store.private("lastUid", "taskTemplate")
    for mail in fetch_since(ctx.configuration["mailbox"], cursor.get() or 0):
        yield mail["subject"]
        cursor.set(mail["uid"])  # after the yield: a repeat can be survived, a loss cannot
