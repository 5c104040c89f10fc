"""Each kind of work at one size and at ten times that, to show that the cost of an item stays."""

import itertools

import holdover
from benchmarks import large_store
from benchmarks.harness import medians, within

_numbers = itertools.count()


def template(folder, nodes):
    (folder / "t.toml").write_text('name = "t"\n' + "".join(nodes))
    return folder / "t.toml"


def logic(name, code="return 1", *inputs):
    return f'[nodes.{name}]\nkind = "logic"\ninputs = {list(inputs)}\ncode = "{code}"\n'


def ran(hold, status, *arguments, **options):
    outcome = hold.run(*arguments, **options)
    assert outcome["status"] == status, outcome["error"]
    return outcome["task"]


def templates(hold, folder, count):
    large_store.large(hold.info()["store"], folder, count, count * 100)
    yield "listing the store", hold.list_branches
    yield "`check`", hold.check
    yield "`copy`", lambda: hold.copy(folder / f"{next(_numbers)}.db")


def nodes(hold, folder, count):
    chain = [logic("n0"), *(logic(f"n{n}", "return 1", f"n{n - 1}") for n in range(1, count))]
    file = template(folder, chain)
    yield "a first save", lambda: (hold.save_template(file), hold.delete_template("t"))
    hold.save_template(file)
    yield "a run", lambda: ran(hold, "successful", "t")
    yield "`ls`", lambda: hold.ls("t")
    yield "a branch and merge", lambda: (hold.create_branch("t@b"), hold.merge_branch("t@b"))


def changes(hold, folder, count):
    for n in range(count):
        hold.set("t/n", f"name {n % 50}", n, create=True)
    yield "the whole log", lambda: hold.log("t", limit=count)


def deferred_messages(hold, folder, count):
    file = template(folder, [logic("n", "return 1 if context.resumed else context.defer()")])
    yield (
        "a run and its resumption",
        lambda: hold.resume_task(ran(hold, "pending", file, messages=range(count))),
    )


def joined_messages(hold, folder, count):
    file = template(folder, [logic("a"), logic("b"), logic("j", "return 1", "a", "b")])
    yield "a run", lambda: ran(hold, "successful", file, messages=range(count))


def files(hold, folder, count):
    paths = [folder / f"{n}.csv" for n in range(count)]
    for n, path in enumerate(paths):
        path.write_text(f"id,price\n{n},1.5\n")
    yield "one load", lambda: hold.dataset("t/rows").load(*paths, force=True)
    yield "a skipped load", lambda: hold.dataset("t/rows").load(*paths)


USUAL_SIZES = {
    templates: 100,
    nodes: 500,
    changes: 500,
    deferred_messages: 500,
    joined_messages: 2000,
    files: 100,
}


def run(scratch, quick):
    for things, usual in USUAL_SIZES.items():
        sizes = [usual // 10, usual] if quick else [usual, usual * 10]
        folders = [scratch / f"{things.__name__}-{size}" for size in sizes]
        for folder in folders:
            folder.mkdir()
        with holdover.open(folders[0] / "s.db") as few, holdover.open(folders[1] / "s.db") as many:
            works = map(things, (few, many), folders, sizes)
            for (work, on_few), (_, on_many) in zip(*works, strict=True):
                small, large = medians(on_few, on_many, rounds=3)
                name = f"{sizes[1]:,} {things.__name__.replace('_', ' ')}: {work}"
                yield within(name, large, f"{sizes[0]:,} of them", small, 15)
