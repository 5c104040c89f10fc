"""Who is changing the store, with which command and why.

A front end says so once, around a call. Each change and task that the call makes records it.
"""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import NamedTuple

from holdover.model.errors import InputError
from holdover.model.options import option

MAX_REASON_LENGTH = 1000

# The variable by which each service announces a run, and how that run is named.
_CI_RUNS = {
    "GITHUB_RUN_ID": "github:{GITHUB_REPOSITORY}/runs/{GITHUB_RUN_ID}",
    "CI_JOB_ID": "gitlab:{CI_PROJECT_PATH}/jobs/{CI_JOB_ID}",
    "BUILDKITE_BUILD_NUMBER": "buildkite:{BUILDKITE_PIPELINE_SLUG}/{BUILDKITE_BUILD_NUMBER}",
    "CIRCLE_BUILD_NUM": "circleci:{CIRCLE_PROJECT_REPONAME}/{CIRCLE_BUILD_NUM}",
    "BUILD_BUILDID": "azure:{SYSTEM_TEAMPROJECT}/{BUILD_BUILDID}",
    "JENKINS_URL": "jenkins:{JOB_NAME}/{BUILD_NUMBER}",
}


class Author(NamedTuple):
    """All None in what format 1 stored."""

    actor: str | None = None
    command: str | None = None
    reason: str | None = None


_stated: ContextVar[Author] = ContextVar("author", default=Author())  # noqa: B039 (immutable)


@contextmanager
def acting(
    command: str | None = None, *, reason: str | None = None, actor: str | None = None
) -> Iterator[None]:
    """What is left out stays as the enclosing block has it."""
    if reason is not None and not (isinstance(reason, str) and len(reason) <= MAX_REASON_LENGTH):
        raise InputError(
            f"{option('reason')} takes text of at most {MAX_REASON_LENGTH:,} characters.",
            "Say why in a sentence, or give a link.",
        )
    outer = _stated.get()
    token = _stated.set(
        Author(actor or outer.actor, command or outer.command, reason or outer.reason)
    )
    try:
        yield
    finally:
        _stated.reset(token)


def current() -> Author:
    actor, command, reason = _stated.get()
    return Author(*(text and _storable(text) for text in (actor or _actor(), command, reason)))


def with_program(verb: str, path: str | os.PathLike[str]) -> str:
    """A command as it is recorded. It has no arguments, since they may hold anything."""
    return f"{verb} {os.path.basename(path)}"  # noqa: PTH119 (pathlib is slow to import)


def in_python(verb: str) -> str:
    script = sys.argv[0] if sys.argv else ""
    return with_program(verb, "python" if script in ("", "-", "-c", "-m") else script)


class _Environment(dict[str, str]):
    def __missing__(self, name: str) -> str:
        return os.environ.get(name, "")


def _actor() -> str:
    if named := os.environ.get("HOLDOVER_ACTOR", "").strip():
        return named
    for variable, run in _CI_RUNS.items():
        if os.environ.get(variable):
            return run.format_map(_Environment())
    return _user_at_host()


@cache
def _user_at_host() -> str:
    if sys.platform == "win32":
        return "{USERNAME}@{COMPUTERNAME}".format_map(_Environment())
    import pwd

    try:
        user = pwd.getpwuid(os.getuid()).pw_name
    except KeyError:  # a container may run as a user that has no name
        user = str(os.getuid())
    return f"{user}@{os.uname().nodename}"


def _storable(text: str) -> str:
    """Neither database takes a lone surrogate, and PostgreSQL takes no NUL."""
    return text.encode(errors="replace").decode().replace("\0", "?")
