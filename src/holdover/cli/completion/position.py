"""Where in a command line the cursor is."""

from dataclasses import dataclass, field
from typing import Any

from holdover.cli import app, command_tree, parser


@dataclass
class Position:
    command: Any = field(default_factory=app.root)
    words: tuple[str, ...] = ()
    """Those that name the command."""
    operands: list[str] = field(default_factory=list)
    option_values: dict[str, str] = field(default_factory=dict)
    open_option: Any = None
    """The option whose value comes next."""
    takes_options: bool = True

    @property
    def is_group(self) -> bool:
        return isinstance(self.command, parser.Group)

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
            self.option_values[self.open_option.name], self.open_option = word, None
        elif word == "--" and self.takes_options:
            self.takes_options = False
        elif option := self.option(flag):
            if equals:
                self.option_values[option.name] = value
            elif not option.is_flag:
                self.open_option = option
        elif not self.is_group:
            self.operands.append(word)
        elif member := self.command.get_command(None, word):
            self.command, self.words = member, (*self.words, word)
        else:
            return False
        return True
