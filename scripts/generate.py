"""Write the files that are made from the commands: docs/cli.md and completions/.

With --check, write nothing, and fail if one of them is stale.
"""

import argparse
import inspect
import sys
from pathlib import Path

from holdover.cli import app, command_tree
from holdover.cli.completion import scripts

ROOT = Path(__file__).resolve().parent.parent

INTRODUCTION = """\
# Command reference

<!-- `python scripts/generate.py` writes this page from the commands' own help. -->

Data goes to standard output; notices and errors go to standard error. Every command takes `--help`,
and `--store PATH|URL` on either side of its name. `holdover --version` prints the version.

| Exit code | Meaning |
|---|---|
| 0 | Done |
| 1 | The task failed, `check` found damage, a conditional write did not apply, or you answered no |
| 2 | Bad usage or input, a limit passed, or a question with no terminal to ask on |
| 3 | No such template, branch, node, task or change |
| 4 | Blocked by active tasks or by a merge conflict |
| 5 | A secret stands in the way: the output was masked, or could not be scrubbed |
| 6 | The store is unreachable, full, damaged or of a newer format |
| 70 | A bug in Holdover |

`exec` exits with its program's code."""


def reference():
    root = app.root()
    index = [
        (f"[`{name}`](#{name})", command_tree.paragraphs(command)[0])
        for name, command in command_tree.members(root).items()
    ]
    blocks = [INTRODUCTION, table("Command", index)]
    for words, command in command_tree.walk(root):
        blocks += section(words, command) if words else []
    return "\n\n".join(blocks) + "\n"


def section(words, command):
    yield f"{'#' * (len(words) + 1)} {' '.join(words)}"
    yield from command_tree.paragraphs(command)
    if not command_tree.members(command):
        terms = command_tree.described_arguments(command)
        yield fenced(" ".join(["holdover", *words, "[OPTIONS]", *(term for term, _ in terms)]))
        terms += [
            command_tree.described(o) for o in command_tree.options(command) if o.name != "store"
        ]
        if terms:
            yield table("Argument or option", [(f"`{term}`", about) for term, about in terms])
    if command.epilog:
        yield fenced(inspect.cleandoc(command.epilog))


def table(title, rows):
    cells = [(title, "What it is for"), ("---", "---"), *rows]
    return "\n".join(f"| {' | '.join(map(escaped, row))} |" for row in cells)


def escaped(cell):
    return (cell or "").replace("|", "\\|")


def fenced(text):
    return f"```text\n{text}\n```"


def wanted():
    return {
        "docs/cli.md": reference(),
        "completions/holdover.bash": scripts.script("bash"),
        "completions/_holdover": scripts.script("zsh"),
        "completions/holdover.fish": scripts.script("fish"),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="fail if a file is stale")
    parser.add_argument("--root", type=Path, default=ROOT, help="by default, this checkout")
    arguments = parser.parse_args()
    stale = []
    for name, text in wanted().items():
        path = arguments.root / name
        if not path.exists() or path.read_text(encoding="utf-8") != text:
            stale.append(name)
            if not arguments.check:
                path.parent.mkdir(exist_ok=True)
                path.write_text(text, encoding="utf-8", newline="\n")
                print(f"Wrote {name}.")
    if stale and arguments.check:
        sys.exit(f"Stale: {', '.join(stale)}. Run `python scripts/generate.py`.")


if __name__ == "__main__":
    main()
