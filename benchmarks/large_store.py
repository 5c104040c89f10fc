"""A store far larger than a usual one, with one template in it that is full in every way."""

import os
import random
from contextlib import closing

import holdover
from holdover.catalog import branches, tasks
from holdover.model import authors
from holdover.model.addresses import Address
from holdover.ops.session import Session

TEMPLATE = """
name = "mail"
[nodes.receiver]
kind = "service"
version = "1.0.0"
handler = "receiver.py:handler"
[nodes.forward]
kind = "logic"
inputs = ["receiver"]
code = "return await context.store.shared('sent', 'taskTemplate').increment()"
"""
HANDLER = "def handler(ctx):\n    return ctx.store.private('uid', 'taskTemplate').increment()\n"


def small(store, folder):
    """One template from a file and one made on first use, each with a little data."""
    (folder / "mail.toml").write_text(TEMPLATE)
    (folder / "receiver.py").write_text(HANDLER)
    (folder / "rows.csv").write_text("id,name\n" + "".join(f"{n},row {n}\n" for n in range(1000)))
    with holdover.open(store) as hold:
        hold.save_template(folder / "mail.toml")
        hold.set("mail/receiver", "uid", 41)
    with holdover.task("heavy/node", store=store, version="1") as ctx:
        ctx.store.private("name 0", "taskTemplate").set("small")


def large(store, folder, templates, finished_tasks):
    """The same, among templates of 100 slots each. `heavy` gets 50 secrets and full values."""
    small(store, folder)
    chance = random.Random(8)
    with holdover.open(store) as hold:
        for number in range(templates):
            for node in ("poller", "writer"):
                values = {f"cursor {n}": chance.randrange(10**12) for n in range(50)}
                hold.import_slots(f"job-{number}/{node}", values, create=True)
    secrets = {f"TOKEN_{n}": os.urandom(20).hex() for n in range(50)}
    with holdover.task("heavy/node", store=store, secrets=secrets) as ctx:
        for number in range(64):
            ctx.store.private(f"name {number}", "taskTemplate").set(chance.randbytes(32_767).hex())
    _add_finished_tasks(store, finished_tasks)


def _add_finished_tasks(store, count):
    """All of them in the template that is timed, and in one transaction to save minutes."""
    with closing(Session(store)) as session, session.db.write() as tx:
        branch = branches.get(tx, Address("mail"))
        for _ in range(count):
            task = tasks.create(
                tx,
                branch,
                status="running",
                origin="run",
                temporary=False,
                exclusive=False,
                has_process=False,
                signature_digest=os.urandom(32).hex(),
                definition=None,
                author=authors.current(),
            )
            tasks.end(tx, task.id, "successful", None)
