"""Running a program on a pseudo-terminal, as a person would."""

import os
import select
import signal
import subprocess
import time
from contextlib import suppress

PATIENCE_SECONDS = 60


class Terminal:
    """Keywords other than the size are environment variables."""

    def __init__(self, *command, rows=50, columns=80, **variables):
        import fcntl
        import termios

        self._screen, far_end = os.openpty()
        termios.tcsetwinsize(far_end, (rows, columns))
        self.process = subprocess.Popen(
            list(map(str, command)),
            **dict.fromkeys(("stdin", "stdout", "stderr"), far_end),
            env={**os.environ, "TERM": "vt100", "LC_ALL": "C.UTF-8", **variables},
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )
        os.close(far_end)
        self._shown, self._read_to = b"", 0

    def type(self, keys):
        os.write(self._screen, keys.encode())

    def read_until(self, text):
        """What was shown since the last call, up to and including that text."""
        wanted, start = text.encode(), self._read_to
        deadline = time.monotonic() + PATIENCE_SECONDS
        while (found := self._shown.find(wanted, start)) < 0:
            assert self._shows_more(deadline), f"{text!r} never came after {self._shown[-2000:]!r}"
        self._read_to = found + len(wanted)
        return self._shown[start : self._read_to].decode(errors="replace")

    def read(self):
        """All that the program showed, once it has ended."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while self._shows_more(deadline):
            pass
        return self._shown.decode(errors="replace").replace("\r\n", "\n")

    def close(self):
        if self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        os.close(self._screen)

    def _shows_more(self, deadline):
        left = deadline - time.monotonic()  # a screen that keeps redrawing is never silent
        is_ready = left > 0 and select.select([self._screen], [], [], left)[0]
        assert is_ready, f"Gave up waiting after {self._shown[-2000:]!r}"
        more = b""
        with suppress(OSError):  # the program has ended
            more = os.read(self._screen, 65_536)
        self._shown += more
        return bool(more)
