"""Write docs/index.svg: what `holdover store ls mail` prints after the mail example has run."""

import io
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from rich.console import Console
from rich.terminal_theme import MONOKAI
from rich.text import Text

ROOT = Path(__file__).resolve().parent.parent
COLUMNS = 80


def holdover(store, *arguments):
    command = [sys.executable, "-m", "holdover", "--store", store, *arguments]
    as_on_a_terminal = {**os.environ, "FORCE_COLOR": "1", "TERM": "xterm", "COLUMNS": str(COLUMNS)}
    done = subprocess.run(command, env=as_on_a_terminal, capture_output=True, check=True)
    return done.stdout.decode()


def main():
    with tempfile.TemporaryDirectory() as folder:
        store = Path(folder) / "store.db"
        for _ in range(2):
            holdover(store, "run", ROOT / "examples" / "mail" / "mail.toml")
        printed = holdover(store, "store", "ls", "mail")
    console = Console(record=True, width=COLUMNS, file=io.StringIO())
    console.print(Text.from_ansi(printed.rstrip()))
    svg = console.export_svg(title="holdover store ls mail", theme=MONOKAI)
    # Without its web fonts, showing the picture fetches nothing.
    svg = re.sub(r"\s*@font-face \{.*?\}", "", svg, flags=re.DOTALL)
    (ROOT / "docs" / "index.svg").write_text(svg, encoding="utf-8")


if __name__ == "__main__":
    main()
