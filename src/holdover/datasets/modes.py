"""How a load consumes its rows: the mode and the keys. Nothing here imports polars."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from holdover.model.errors import InputError, suggestion
from holdover.model.options import Blank, option
from holdover.model.tabular import MODES


class Rule(NamedTuple):
    mode: str = "append"
    keys: tuple[str, ...] = ()

    @classmethod
    def of(cls, node: Mapping[str, Any]) -> "Rule":
        """A node's own. It may keep keys that its mode does not use."""
        return cls(node.get("mode", "append"), tuple(node.get("keys", ())))

    def as_settings(self) -> dict[str, Any]:
        """As a saved node has it, with defaults left out."""
        settings = {"mode": self.mode, "keys": list(self.keys)}
        return {key: value for key, value in settings.items() if value not in ("append", [])}

    def overridden(self, mode: str | None, keys: str | Iterable[str] | None) -> "Rule":
        """The rule for one load that was given this mode and these keys."""
        given = tuple(dict.fromkeys([keys] if isinstance(keys, str) else keys or ()))
        mode = mode.strip().lower() if mode is not None else "upsert" if given else self.mode
        if mode not in MODES:
            raise InputError(
                f"{mode!r} is not a mode.",
                f"{suggestion(mode, MODES)}Choose from {', '.join(MODES)}.",
            )
        if mode != "upsert":
            if given:
                raise InputError(
                    f"Only an upsert has keys, and the mode is {mode}.",
                    f"Leave out {option('keys')}, or give {option('mode', 'upsert')}.",
                )
            return Rule(mode)
        if not (given or self.keys):
            raise InputError(
                "An upsert needs at least one key column.",
                f"Name each with {option('keys', [Blank('COLUMN')])}.",
            )
        return Rule(mode, given or self.keys)
