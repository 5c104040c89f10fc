"""The ways in which a secret can be written."""

import json
import re
from base64 import b64encode
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple
from urllib.parse import quote, quote_plus

WHOLE_WORD_BELOW = 6
ENCODED_FROM = 8

_URL_SAFE_BASE64 = str.maketrans("+/", "-_")
_URL_UNESCAPED = ("", "/", "!*'()", "!#$&'()*+,/:;=?@")  # those of the common encoders


class Form(NamedTuple):
    """Text to look for. Base64 also has a character at each end that is only partly the secret."""

    text: str
    whole_word: bool = False
    ragged_start: bool = False
    ragged_end: bool = False


def forms_of(secret: str) -> set[Form]:
    found = set(_forms(secret))
    for part in _parts(secret):
        if len(part) >= ENCODED_FROM and part != secret:
            found.update(_forms(part))
    if trimmed := secret.strip():
        found.add(Form(trimmed, whole_word=len(trimmed) < WHOLE_WORD_BELOW))
    return found


def _parts(secret: str) -> Iterator[str]:
    """Logs split a key into lines, and programs parse a JSON credential into its strings."""
    yield from (line.strip() for line in secret.splitlines())
    if secret.lstrip().startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            yield from _strings(json.loads(secret))


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, (dict, list)):
        for member in value.values() if isinstance(value, dict) else value:
            yield from _strings(member)


def _forms(secret: str) -> Iterator[Form]:
    for text in _escaped(secret):
        yield Form(text, whole_word=len(secret) < WHOLE_WORD_BELOW)
    if len(secret) >= ENCODED_FROM:
        data = secret.encode(errors="surrogateescape")
        yield from map(Form, (data.hex(), data.hex().upper(), *_url_escaped(data)))
        yield from _base64(data)


def _escaped(secret: str) -> Iterator[str]:
    yield secret
    for ensure_ascii in (True, False):
        escaped = json.dumps(secret, ensure_ascii=ensure_ascii)[1:-1]
        yield from (escaped, escaped.replace("/", "\\/"))
    # As tracebacks show it, between either kind of quote.
    yield from (repr(secret)[1:-1], repr(f'"{secret}')[2:-1])
    yield repr(secret.encode(errors="surrogateescape"))[2:-1]


def _url_escaped(data: bytes) -> Iterator[str]:
    for text in {quote_plus(data), *(quote(data, safe) for safe in _URL_UNESCAPED)}:
        yield from (text, re.sub("%..", lambda escape: escape[0].lower(), text))


def _base64(data: bytes) -> Iterator[Form]:
    for offset in range(3):
        first_bit, last_bit = offset * 8, (offset + len(data)) * 8
        core = b64encode(bytes(offset) + data).decode()[-(-first_bit // 6) : last_bit // 6]
        for text in (core, core.translate(_URL_SAFE_BASE64)):
            yield Form(text, ragged_start=offset > 0, ragged_end=last_bit % 6 > 0)
