# The receiver's `start_after` field, computed when it starts and whenever it reconnects.
# Each mailbox has a cursor of its own.
from pathlib import Path

if context.input is None:
    mailbox = context.configuration["mailbox"]
elif isinstance(context.input, str):
    mailbox = str(Path(context.input).expanduser().resolve())
else:
    context.abort("""Give the mailbox's path as a JSON string: --input '"~/Maildir"'""")

name = f"cursor:{mailbox[-120:]}"
cursor: StoreSlot[dict] = context.store.shared(name, "taskTemplate")
return {"mailbox": mailbox, "slot": name, "cursor": await cursor.get()}
