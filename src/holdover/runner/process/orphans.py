"""Ending a program whose task is killed. Its lock is free, so the next job would overlap it."""

import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

# Its input ends only when this process does. Each parent is halted before its children are listed,
# so that it starts no more. Linux's parent-death signal would leave a shell's children running.
_WATCHER = """
PATH=$PATH:/usr/bin:/bin
end() {
    kill -s STOP "$1" || return
    for child in $(cat /proc/"$1"/task/*/children || pgrep -P "$1"); do end "$child"; done
    kill -s KILL "$1"
}
read -r _
end "$1"
kill -s KILL -- "-$1"
"""


@contextmanager
def prevented(pid: int) -> Iterator[None]:
    """If this process dies in the block, so does that one, with its descendants and its group."""
    with ExitStack() as stack:
        with suppress(FileNotFoundError):  # Windows, or an image with no shell
            watcher = subprocess.Popen(
                ["/bin/sh", "-c", _WATCHER, "holdover-watcher", str(pid)],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
            stack.callback(stack.enter_context(watcher).kill)
        yield
