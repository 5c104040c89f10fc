"""What may come next in a command line. A parameter's name or placeholder says what it takes."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

from holdover.cli import app, command_tree, invocation, parser
from holdover.cli.invocation import session
from holdover.model.addresses import MAIN, SHARED
from holdover.ops import config
from holdover.ops.admin import completing
from holdover.template.definition import DATA_STORAGE

Words: TypeAlias = dict[str, str]
"""Each word with its description, which may be empty."""

_PATHS = {"FILE", "PATH", "FOLDER", "SOURCE", "DEST", "CMD"}


class Candidates(NamedTuple):
    words: Words
    files: bool = False


@dataclass
class Position:
    """Where in a command line the cursor is."""

    command: Any = field(default_factory=app.root)
    words: tuple[str, ...] = ()
    """Those that name the command."""
    operands: list[str] = field(default_factory=list)
    option_values: dict[str, str] = field(default_factory=dict)
    open_option: Any = None
    """The option whose value comes next."""
    values_left: int = 0
    takes_options: bool = True

    @property
    def parameter(self) -> Any:
        """What the next word is a value of, if anything."""
        if self.open_option:
            return self.open_option
        arguments = command_tree.arguments(self.command)
        left = arguments[len(self.operands) :] or [a for a in arguments if a.nargs == -1]
        return left[0] if left else None

    def option(self, flag: str) -> Any:
        known = command_tree.options(self.command) if self.takes_options else []
        return next((option for option in known if flag in option.opts), None)

    def advance(self, word: str) -> bool:
        """Move past a word. False if it is no command, so that nothing can follow."""
        flag, equals, value = word.partition("=")
        if self.open_option:
            self.option_values[self.open_option.name] = word
            self.values_left -= 1
            if not self.values_left:
                self.open_option = None
        elif word == "--" and self.takes_options:
            self.takes_options = False
        elif option := self.option(flag):
            if equals:
                self.option_values[option.name] = value
            elif not option.is_flag:
                self.open_option = option
                self.values_left = 2 if option.metavar == parser.PAIR else 1
        elif not isinstance(self.command, parser.Group):
            self.operands.append(word)
        elif member := self.command.get_command(None, word):
            self.command, self.words = member, (*self.words, word)
        else:
            return False
        return True


def commands(group: Any) -> Words:
    members = command_tree.members(group).items()
    return {name: _brief(command_tree.paragraphs(member)[0]) for name, member in members}


def options(command: Any) -> Words:
    known = command_tree.options(command)
    flags = {flag: _brief(o.help or "") for o in known for flag in o.opts if flag.startswith("--")}
    return flags | {"--help": "Show help"}


def after(before: list[str], current: str) -> Candidates:
    """The shell narrows them to those that match `current`, in its own way."""
    at = Position()
    if not all(map(at.advance, before)):
        return Candidates({})
    if store := at.option_values.get("store"):
        invocation.choose_store(os.path.expandvars(store))
    flag, equals, value = current.partition("=")
    if equals and not at.open_option and (option := at.option(flag)):
        words, files = _values(at, option, value)
        return Candidates({f"{flag}={word}": about for word, about in words.items()}, files)
    if current.startswith("-") and at.takes_options and not at.open_option:
        return Candidates(options(at.command))
    if at.parameter:
        return _values(at, at.parameter, current)
    return Candidates(commands(at.command))


def _values(at: Position, parameter: Any, current: str) -> Candidates:
    if parameter.name == "as_of" and at.operands:
        return Candidates(_numbered("{}", completing.dataset_changes(session(), at.operands[0])))
    placeholder = set(re.findall("[A-Z]+", command_tree.placeholder(parameter)))
    return Candidates(_words(at, parameter, placeholder, current), bool(placeholder & _PATHS))


def _words(at: Position, parameter: Any, placeholder: set[str], current: str) -> Words:
    if choices := command_tree.choices(parameter):
        return _bare(choices)
    if parameter.param_type_name == "option":
        return _bare(_of_the_template(at, parameter.name))
    if "ADDRESS" in placeholder:
        return _addresses(at, current)
    if "TEMPLATE" in placeholder:
        return _bare(_branches(at))
    match at.words[0], parameter.name:
        case "store", "name" | "names":
            return _bare(_slot_names(at))
        case "store", "change" if current.startswith("t"):
            return _numbered("task:{}", completing.recent_tasks(session()))
        case "store" | "template", "change":
            return _numbered("{}", completing.recent_changes(session()))
        case _, "task":
            return _numbered("{}", completing.recent_tasks(session()))
        case "config", "key":
            return _bare(config.KEYS)
    return {}


def _of_the_template(at: Position, option: str) -> list[str]:
    if not at.operands or option not in ("carry", "branch", "parent"):
        return []
    template = completing.template_in(at.operands[0])
    if option == "carry":
        return completing.node_ids(session(), f"{template}@{at.option_values.get('branch', MAIN)}")
    return [address.branch for address in completing.branch_addresses(session(), template)]


def _slot_names(at: Position) -> list[str]:
    address, *given = at.operands
    return [
        name
        for name in completing.slot_names(session(), address)
        # Before `--`, a name such as --purge would be taken for the option.
        if name not in given and not (name.startswith("-") and at.takes_options)
    ]


def _branches(at: Position) -> list[str]:
    found = completing.branch_addresses(session())
    match at.words:
        case "branch", "create":
            return [f"{address}@" for address in found if address.branch == MAIN]
        case "branch", "merge" | "discard":
            return [str(address) for address in found if address.branch != MAIN]
        case "template", "rm":
            return [str(address) for address in found if address.branch == MAIN]
    return list(map(str, found))


def _addresses(at: Position, current: str) -> Words:
    """An owner first, and after its slash its nodes, as with folders and files."""
    owner, slash, node = current.partition("/")
    if slash:
        return _bare(f"{owner}/{box}" for box in _boxes(at, owner, node))
    if current.startswith("task:"):
        owners = _numbered("task:{}", completing.recent_tasks(session()))
    else:
        owners = _bare(map(str, completing.branch_addresses(session())))
    needs_node = at.words[0] != "store" or at.words[1] in ("get", "set", "rm")
    return ({} if needs_node else owners) | {f"{word}/": about for word, about in owners.items()}


def _boxes(at: Position, owner: str, typed: str) -> list[str]:
    if not re.fullmatch(r"[\w:@-]+", owner):
        return []  # a path, where a file would do too
    if at.words[0] == "dataset":
        return completing.node_ids(session(), owner, lambda node: node.kind == DATA_STORAGE)
    nodes = completing.node_ids(session(), owner)
    if at.words[0] != "store":
        return nodes
    # Offered only after the colon, so that a node's id completes in one go.
    return [f"{node}:config" for node in nodes] if ":" in typed else [*nodes, SHARED]


def _numbered(pattern: str, found: dict[int, str]) -> Words:
    return {pattern.format(number): about for number, about in found.items()}


def _bare(words: Iterable[str]) -> Words:
    return dict.fromkeys(words, "")


def _brief(description: str) -> str:
    return description.partition(". ")[0].removesuffix(".").replace("`", "")
