"""docs/cli.md and completions/ are what the commands would make today."""

import subprocess
import sys
from pathlib import Path

from holdover.cli import app, command_tree

GENERATE = Path(__file__).parents[2] / "scripts" / "generate.py"


def generate(*arguments):
    return subprocess.run([sys.executable, GENERATE, *arguments], capture_output=True, text=True)


def test_nothing_is_stale():
    result = generate("--check")
    assert result.returncode == 0, result.stderr


def test_a_stale_file_is_found(tmp_path):
    assert generate("--root", tmp_path).returncode == 0
    page = tmp_path / "docs" / "cli.md"
    page.write_text(page.read_text(encoding="utf-8").replace("--purge", "--gone"), encoding="utf-8")
    result = generate("--root", tmp_path, "--check")
    assert (result.returncode, result.stderr.split(". ")[0]) == (1, "Stale: docs/cli.md")


def test_every_command_argument_and_option_has_help():
    lacking = [
        " ".join(["holdover", *words, term])
        for words, command in command_tree.walk(app.root())
        for term, about in (
            ("", command.help),
            *command_tree.described_arguments(command),
            *((option.name, option.help) for option in command_tree.options(command)),
        )
        if not (about or "").strip()
    ]
    assert lacking == []
