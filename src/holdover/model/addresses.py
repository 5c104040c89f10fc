"""Addresses: how people name a branch, a node, a box or a task."""

import re
from fnmatch import fnmatchcase
from typing import Literal, NamedTuple, TypeAlias

from holdover.model.errors import InputError

Scope: TypeAlias = Literal["private", "config", "shared"]
Binding: TypeAlias = Literal["task", "taskTemplate"]

MAIN = "main"
SHARED = "shared"
MAX_ID_LENGTH = 128

ID_PATTERN = rf"[A-Za-z0-9_-]{{1,{MAX_ID_LENGTH}}}"
_NUMBER = "[0-9]{1,18}"
_ID_OR_STARS = rf"[*A-Za-z0-9_-]{{1,{MAX_ID_LENGTH}}}"
_ADDRESS = re.compile(
    rf"(?:task:(?P<task>{_NUMBER})|(?P<template>{_ID_OR_STARS})(?:@(?P<branch>{ID_PATTERN}))?)"
    rf"(?:/(?P<node>{_ID_OR_STARS})(?P<config>:config)?)?"
)


class Address(NamedTuple):
    """A branch or a task, narrowed by `node`, which may be `shared`, and then by `config`.

    In a pattern, `*` stands for any part of the template's or the node's id.
    """

    template: str = ""
    branch: str = MAIN
    node: str | None = None
    config: bool = False
    task: int | None = None

    def __str__(self) -> str:
        if self.task is not None:
            owner = f"task:{self.task}"
        else:
            owner = self.template if self.branch == MAIN else f"{self.template}@{self.branch}"
        return owner + (f"/{self.node}" if self.node else "") + (":config" if self.config else "")

    @property
    def owner(self) -> "Address":
        """The branch or task alone."""
        return self._replace(node=None, config=False)

    @property
    def is_pattern(self) -> bool:
        return "*" in self.template or "*" in (self.node or "")

    @property
    def node_id(self) -> str:
        """`node`, of an address that is known to have one."""
        assert self.node is not None
        return self.node

    @property
    def scope(self) -> Scope:
        """Which box is meant where only one can be."""
        return "shared" if self.node == SHARED else "config" if self.config else "private"

    def box(self, node: str, scope: Scope) -> "Address":
        """The address of one box of the same branch or task."""
        return self._replace(node=node, config=scope == "config")

    def on_branch(self, name: str) -> "Address":
        """The same place on a branch that is given as `dev` or as `mail@dev`."""
        return self._replace(branch=check_id(name.removeprefix(f"{self.template}@"), "branch"))

    def covers(self, node: str, scope: Scope) -> bool:
        """Whether a listing of this address includes that box."""
        return self.covers_node(node) and (scope == "config" or not self.config)

    def covers_node(self, node: str) -> bool:
        """The shared box is no node's, so a `*` never stands for it."""
        return self.node in (None, node) or (node != SHARED and fnmatchcase(node, self.node_id))


def parse(text: str, *, pattern: bool = False) -> Address:
    """Any address, which with `pattern` may be one."""
    match = _ADDRESS.fullmatch(text)
    if not match or (match["node"] == SHARED and match["config"]):
        raise InputError(
            f"{text!r} is not an address.",
            "Write it like mail, mail@dev, mail/receiver, mail/receiver:config, mail/shared "
            "or task:17. Ids are letters, digits, _ and -.",
        )
    address = Address(
        template=match["template"] or "",
        branch=match["branch"] or MAIN,
        node=match["node"],
        config=bool(match["config"]),
        task=int(match["task"]) if match["task"] else None,
    )
    if address.is_pattern and not (pattern and address.task is None):
        raise InputError(
            f"{address} is a pattern, and this takes one address.",
            "A * stands for ids of templates and their nodes in `store ls`, `store log`, "
            "`store clear` and `template bump`.",
        )
    return address


def parse_box(text: str) -> Address:
    """The address of one box."""
    address = parse(text)
    if address.node is None:
        raise InputError(f"{address} is not one box.", f"Use {address}/NODE or {address}/shared.")
    return address


def parse_node(text: str, *, pattern: bool = False) -> Address:
    """The address of a template's node."""
    address = parse(text, pattern=pattern)
    if address.task is not None or address.node is None or address.scope != "private":
        raise InputError(f"{address} is not a node.", "Write it like mail/receiver.")
    return address


def parse_branch(text: str) -> Address:
    """The address of a template's branch."""
    address = parse(text)
    if address.task is not None or address.node is not None:
        raise InputError(
            f"{address} is not a template or branch.", "Write it like mail or mail@dev."
        )
    return address


def parse_number(given: int | str, noun: str) -> int:
    """The id of a task, change or token: `17`, or `task:17` as listings print it."""
    digits = str(given).removeprefix(f"{noun}:")
    if not re.fullmatch(_NUMBER, digits):
        raise InputError(f"{given!r} is not the id of a {noun}.", "An id is a number, such as 17.")
    return int(digits)


def check_id(text: str, noun: str) -> str:
    """Refuse a template, branch or node id that an address could not hold."""
    if not re.fullmatch(ID_PATTERN, text) or (noun, text) == ("node", SHARED):
        raise InputError(
            f"{text!r} cannot be a {noun}'s id.",
            f"Use up to {MAX_ID_LENGTH} letters, digits, _ and -; no node is called {SHARED}.",
        )
    return text
