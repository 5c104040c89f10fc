"""The mails of an mbox or a Maildir, in order of delivery. The mailbox is only read."""

import base64
import hashlib
import mailbox
import re
import time
from collections import Counter
from collections.abc import Callable
from contextlib import closing, contextmanager, suppress
from email import policy
from email.parser import BytesHeaderParser
from email.utils import mktime_tz, parsedate_tz
from functools import partial
from typing import NamedTuple

# Mail readers add headers, such as Status, so only these say which mail it is.
_LASTING_HEADER = re.compile(rb"^(?:message-id|date|from|to|subject):.*(?:\n[ \t].*)*", re.I | re.M)


class Mail(NamedTuple):
    id: str  # stays the same when the mail is read, flagged or moved
    delivered: int  # not its Date header, which is whatever the sender says
    read: Callable[[], dict | None]


def is_mailbox(path):
    if not path.is_file():
        return (path / "new").is_dir() or (path / "cur").is_dir()
    with path.open("rb") as file:
        start = file.read(1024).lstrip()
    return not start or start.startswith(b"From ")


@contextmanager
def listed(path):
    if path.is_dir():
        yield _in_maildir(path)
    else:
        with closing(mailbox.mbox(path, create=False)) as box:
            yield list(_in_mbox(box))


def _in_mbox(box):
    copies = Counter()
    for key in box.iterkeys():
        envelope, _, data = box.get_bytes(key, from_=True).partition(b"\n")
        head, body = _split(data)
        lasting = sorted(b"".join(header.split()) for header in _LASTING_HEADER.findall(head))
        digest = hashlib.sha256(b"\n".join([*lasting, body.strip()])).digest()
        copies[digest] += 1  # the very same mail can be delivered twice
        date = parsedate_tz(envelope.split(maxsplit=2)[-1].decode("latin-1"))
        yield Mail(
            _short_id(b"%d %s" % (copies[digest], digest)),
            _not_in_the_future(mktime_tz(date) if date and date[0] <= 9999 else 0),
            lambda key=key: _headers(box.get_bytes(key)),
        )


def _in_maildir(folder):
    found = {}
    for file in _files(folder):
        name = _unique_part(file)
        seconds = re.match(r"\d{9,10}(?=[._])", name)
        with suppress(FileNotFoundError):
            found[name] = int(seconds[0] if seconds else file.stat().st_mtime), file
    return [
        Mail(
            _short_id(name.encode(errors="surrogateescape")),
            _not_in_the_future(seconds),
            partial(_read_file, file),
        )
        for name, (seconds, file) in sorted(found.items(), key=lambda item: (item[1][0], item[0]))
    ]


def _files(folder):
    # In this order, a mail that is moved meanwhile is seen twice rather than not at all.
    for part in (folder / "new", folder / "cur"):
        yield from (file for file in part.glob("[!.]*") if not file.is_dir())


def _unique_part(file):
    """What follows it are flags and sizes, which mail readers change."""
    return re.split("[:;!,]", file.name)[0]


def _read_file(file):
    with suppress(FileNotFoundError):
        return _headers(file.read_bytes())
    moved = (f for f in _files(file.parents[1]) if _unique_part(f) == _unique_part(file))
    return next((_headers(each.read_bytes()) for each in moved), None)


def _split(data):
    head, _, body = data.replace(b"\r\n", b"\n").partition(b"\n\n")
    return head, body


def _headers(data):
    message = BytesHeaderParser(policy=policy.default).parsebytes(_split(data)[0])
    raw = {name.lower(): value for name, value in message.raw_items()}
    # Read as plain text: a malformed address or date must not hold up all the mail behind it.
    return {
        name: str(policy.default.header_fetch_parse("subject", raw.get(name, "")))
        for name in ("subject", "from", "date")
    }


def _short_id(data):
    return base64.urlsafe_b64encode(hashlib.sha256(data).digest()[:6]).decode()


def _not_in_the_future(seconds):
    return min(seconds, int(time.time()))
