"""What goes around every call from Python."""

from collections.abc import Iterator
from contextlib import contextmanager

from holdover.model import options
from holdover.model.files import StrPath
from holdover.ops.secrets import masking
from holdover.ops.session import Session


def open_session(store: StrPath | None) -> Session:
    with options.spelled(options.as_keyword):
        return Session(store)


@contextmanager
def from_python(session: Session) -> Iterator[None]:
    """Errors are masked, and they and notices name keywords rather than flags."""
    with options.spelled(options.as_keyword), masking.masked_errors(session):
        yield
