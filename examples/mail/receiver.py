"""The service: yields each mail that the cursor does not cover, with the cursor that does."""

from datetime import UTC, datetime
from pathlib import Path

import mail_cursor
import mail_sources


def handler(ctx):
    start = ctx.configuration["start_after"]
    path = Path(__file__).parent / Path(start["mailbox"]).expanduser()
    cursor = start["cursor"]
    # This node's own memory, which a new version starts without.
    last_checked = ctx.store.private("last_checked", "taskTemplate")

    while True:
        if not mail_sources.is_mailbox(path):
            ctx.abort(f"There is no mbox file or Maildir folder at {path}.")
        new = 0
        with mail_sources.listed(path) as mails:
            for mail, next_cursor in mail_cursor.after(cursor, mails):
                if headers := mail.read():  # unless it has just been deleted
                    new, cursor = new + 1, next_cursor
                    yield {"mail": headers, "slot": start["slot"], "cursor": cursor}
        # A write waits until all that was yielded has been forwarded.
        last_checked.set(datetime.now(UTC).isoformat(timespec="seconds"))

        seconds = ctx.configuration["poll_seconds"]
        if new or not seconds:
            print(f"{new:,} new of {len(mails):,} in {path.name}")
        if not seconds or ctx.terminated.wait(seconds):
            return
