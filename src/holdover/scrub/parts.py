"""What programs take a secret apart into: its lines, JSON's strings, and the credentials in it."""

import json
import re
from base64 import b64decode
from collections.abc import Iterator
from contextlib import suppress
from typing import Any
from urllib.parse import unquote, unquote_plus

SHORTEST = 8
_SHORTEST_PASSWORD = 6  # if it is neither a word nor a number

_QUOTED = r"""(?:"((?:[^"\\]|\\.|"")*)"|'((?:[^'\\]|\\.|'')*)'|\{((?:[^}]|\}\})*)\})"""
_QUOTE_ESCAPE = r"""\\(.)|(["'}])\2"""
_NAME = r"(?:pass(?:word|wd|phrase)?|pwd|secret|token|key|sig(?:nature)?|credentials?|auth)"
# Password=…; as for ODBC, password=… as for libpq, ?token=…, X-Api-Key: … and --password …
_NAMED = rf"""(?i)(?:{_NAME}["']? *(?:=>?|:(?!//))|(?<!\w)password ) *(?={_QUOTED}|([^;\n]+))"""
_SCHEME = r"(?i)(?<![\w-])(?:bearer|basic|token|oauth|bot|api-?key|ssws|splunk) +(\S+)"
_URL = r"(?i)(?<![a-z0-9+.-])([a-z][a-z0-9+.-]*)://([^/?#\s]*)([^?#\s]*)(\S*)"
# user:password@host, alone or in a URL, and Oracle's user/password@host
_LOGINS = (
    r"://[^:/@\s]*:(\S+)@",
    r"://[^:/@\s]*:([^/\s]+)@",
    r"^[\w.$-]+:(?!//)(\S+)@",
    r"(?:^|:)[\w.$-]+/([^\s/]+)@",
)


def parts_of(secret: str) -> set[str]:
    found = {secret}
    for _ in range(3):  # as for a password in a URL in quotes
        found |= {part for whole in found for part in _pieces(whole) if len(part) >= SHORTEST}
    passwords = {part for whole in found for part in _credentials(whole) if _is_distinctive(part)}
    return (found | passwords) - {secret}


def _pieces(secret: str) -> Iterator[str]:
    # A variable that has to be one line spells a key's line breaks out.
    for text in {secret, secret.replace("\\n", "\n")}:
        yield from (line.strip() for line in text.splitlines())
    if quoted := re.fullmatch(r"""(["'`])(.*)\1""", secret.strip(), re.DOTALL):
        yield quoted[2]
    if secret.lstrip().startswith(("{", "[", '"')):
        with suppress(ValueError, RecursionError):
            parsed = json.loads(secret)
            yield json.dumps(parsed, ensure_ascii=False, separators=(",", ":"))
            yield from _strings(parsed)


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, (dict, list)):
        for member in value.values() if isinstance(value, dict) else value:
            yield from _strings(member)


def _credentials(secret: str) -> Iterator[str]:
    said_to_be = [*_named(secret), *_after_scheme(secret)]
    said_to_be += (login[1] for pattern in _LOGINS for login in re.finditer(pattern, secret))
    for part in (*said_to_be, *_in_urls(secret, has_password=bool(said_to_be))):
        yield from (part, unquote(part), unquote_plus(part), part.strip("\"'"))
    # Any other scheme word, a bare user:token, and NAME=token
    if pair := re.fullmatch(r"[\w.@/-]+[ :=] *([\w.+/~-]+=*)", secret):
        yield from filter(_looks_random, [pair[1]])


def _named(secret: str) -> Iterator[str]:
    for *quoted, bare in re.findall(_NAMED, secret):
        if inside := "".join(quoted):
            yield from (inside, re.sub(_QUOTE_ESCAPE, r"\1\2", inside))
        elif not re.match(_SCHEME, bare):
            # Where it ends depends on the syntax, so each place counts.
            yield from (re.split(end, bare)[0].strip() for end in (";", r"\s", "[&#]", ","))


def _after_scheme(secret: str) -> Iterator[str]:
    for token in re.findall(_SCHEME, secret):
        yield token
        with suppress(ValueError):  # Basic is user:password
            login = b64decode(token, validate=True).decode()
            yield from (login, login.partition(":")[2])


def _in_urls(secret: str, *, has_password: bool) -> Iterator[str]:
    for scheme, authority, path, query in re.findall(_URL, secret):
        user = authority.rpartition("@")[0].partition(":")[0]
        members = [user, *path.split("/"), *re.findall(r"[?&#;](?:[^=&#;]*=)?([^&#;]*)", query)]
        tokens = [member for member in members if _looks_random(member)]
        yield from tokens
        yield from (p for token in tokens for p in re.split("[:@;=]", token) if _looks_random(p))
        if not (tokens or has_password) and scheme.lower() in ("http", "https"):
            yield path + query  # nothing else in it can be what is secret


def _is_distinctive(part: str) -> bool:
    is_ordinary = part.isalpha() or part.isdigit() or part.startswith("/")
    return len(part) >= (SHORTEST if is_ordinary else _SHORTEST_PASSWORD)


def _looks_random(text: str) -> bool:
    """Unlike `webhooks`, `sendMessage`, `reports2024` or `eu-west-1`."""
    for run in re.findall("[A-Za-z0-9]{8,}", text):
        words = re.findall("[A-Z]?[a-z]+|[A-Z]+|[0-9]+", run)
        if run.isalpha():
            is_random = len(run) < 3 * len(words) or max(map(len, words)) >= 16
        else:
            is_random = len(words) > 3 or len(run) >= 12 or len(text) >= 20
        if is_random and not re.fullmatch("[A-Za-z]{,15}[0-9]{1,4}", run):
            return True
    return len(text) >= 16 and len(re.findall("[A-Za-z][0-9]|[0-9][A-Za-z]", text)) > 3
