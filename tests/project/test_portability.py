"""CI also runs mypy as if on Windows, which finds POSIX-only calls outside a platform check."""

import ast
from pathlib import Path

import holdover

POSIX_ONLY = {
    "fcntl",
    "grp",
    "posix",
    "pty",
    "pwd",
    "readline",
    "resource",
    "syslog",
    "termios",
    "tty",
}


def always_imported(source):
    for statement in ast.parse(source).body:
        if isinstance(statement, ast.Import):
            yield from (alias.name for alias in statement.names)
        elif isinstance(statement, ast.ImportFrom):
            yield statement.module


def test_no_module_imports_what_windows_lacks():
    imported = {
        name
        for path in Path(holdover.__file__).parent.rglob("*.py")
        for name in always_imported(path.read_bytes())
    }
    assert "os" in imported
    assert imported & POSIX_ONLY == set()
