"""One migration of many templates, as a whole command."""

import itertools

import holdover
from benchmarks.harness import HOLDOVER, medians, process, within

MIGRATION = """
def migrate(node, old_version, new_version, slots):
    return {"uid": slots["uid"] + 1}
"""


def _fleet(folder, count):
    """Commands that read one value, and that migrate every template to a new version."""
    store, migration = folder / f"{count}.db", folder / "migrate.py"
    migration.write_text(MIGRATION)
    with holdover.open(store) as hold:
        for number in range(count):
            hold.set(f"job-{number}/fetch", "uid", number, create=True)
    versions = itertools.count(1)
    command = (HOLDOVER, "--store", store)

    def bump():
        words = ("template", "bump", "*/fetch", next(versions), "--migrate", migration, "--yes")
        process(*command, *words)()

    return process(*command, "store", "get", "job-0/fetch", "uid"), bump


def run(scratch, quick):
    count = 100 if quick else 1000
    get, bump = _fleet(scratch, count)
    _, larger = _fleet(scratch, count * 10)
    one, few, many = medians(get, bump, larger, rounds=3 if quick else 5)
    yield within(f"`template bump --migrate`, {count:,} templates", few, "`store get`", one, 10)
    yield within(f"The same, {count * 10:,} templates", many, f"{count:,} templates", few, 10)
