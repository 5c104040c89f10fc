"""Being told to stop while a file is half written."""

import sys
from contextlib import AbstractContextManager

from holdover.runner.process import signals


def tidily() -> AbstractContextManager[object]:
    """Exit by unwinding, as on Ctrl-C, so that drafts are deleted on the way."""
    return signals.handled(("SIGTERM", "SIGHUP"), lambda number, _: sys.exit(128 + number))
