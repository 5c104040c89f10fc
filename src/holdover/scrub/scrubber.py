"""Replacing secrets with masks. `SafeText` and `SafeJSON` are made here and nowhere else."""

import re
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any, NewType

from holdover.model import jsontext
from holdover.model.errors import InputError
from holdover.model.values import SECRET_NAME_PATTERN

if TYPE_CHECKING:
    from holdover.scrub.forms import Form

SafeText = NewType("SafeText", str)
SafeJSON = NewType("SafeJSON", object)

_MASK = rf"\[secret:{SECRET_NAME_PATTERN}\]"
_BASE64_CHARACTER = r"[A-Za-z0-9+/_-]"


def refuse_mask(text: str) -> None:
    """Keep a scrubbed view from being written back over the real value."""
    if "[secret:" in text and (mask := re.search(_MASK, text)):
        raise InputError(
            f"{mask[0]} is a mask, not the real value, so nothing was written.",
            "Get the real value with --reveal.",
        )


class Scrubber:
    """Masks a set of secrets, given as (name, value) pairs."""

    def __init__(self, secrets: Iterable[tuple[str, str]] = ()) -> None:
        self.secrets = sorted({(name, value) for name, value in secrets if value})
        self._targets: list[tuple[str, Form, str]] = []
        if self.secrets:
            from holdover.scrub.forms import forms_of

            self._targets = [
                (name, form, jsontext.dumps(form.text)[1:-1])
                for name, value in self.secrets
                for form in forms_of(value)
            ]

    def within(self, json_texts: Iterable[str]) -> "Scrubber":
        """A quicker scrubber that is good for those JSON texts, and their strings, alone."""
        if not self._targets:
            return self
        haystack = "\n".join(json_texts)
        narrowed = Scrubber()
        narrowed.secrets = self.secrets
        narrowed._targets = [target for target in self._targets if target[2] in haystack]
        return narrowed

    def within_plain(self, texts: Iterable[str]) -> "Scrubber":
        """As `within`, for texts that are not JSON."""
        return self.within(map(jsontext.dumps, texts))

    def text(self, text: str) -> SafeText:
        spans = sorted(
            (start, -end, name)
            for name, form, _ in self._targets
            if form.text in text
            for start, end in _occurrences(form, text)
        )
        pieces, shown_from = [], 0
        for start, negated_end, name in spans:
            if -negated_end > shown_from:
                pieces += [text[shown_from:start], f"[secret:{name}]"]
                shown_from = -negated_end
        return SafeText("".join(pieces) + text[shown_from:])

    def optional(self, text: str | None) -> SafeText | None:
        return None if text is None else self.text(text)

    def stored(self, json_text: str | None) -> tuple[SafeJSON, bool]:
        """A stored value, None if unset, and whether anything in it was masked."""
        if json_text is None:
            return SafeJSON(None), False
        value = jsontext.loads(json_text)
        narrowed = self.within([json_text])
        if not narrowed._targets:
            return SafeJSON(value), False
        scrubbed = narrowed._walk(value)
        if scrubbed == value and (flat := narrowed.text(json_text)) != json_text:
            scrubbed = flat  # the secret spans several parts, as in a list of numbers
        return SafeJSON(scrubbed), scrubbed != value

    def value(self, value: object) -> tuple[SafeJSON, bool]:
        """Any JSON value, and whether anything in it was masked."""
        return self.stored(jsontext.dumps(value))

    def found_in(self, json_texts: list[str]) -> list[tuple[str, str]]:
        """The secrets that those JSON texts hold."""
        suspects = {name for name, _, _ in self.within(json_texts)._targets}
        return [
            secret
            for secret in self.secrets
            if secret[0] in suspects and Scrubber([secret])._masks_any(json_texts)
        ]

    def _masks_any(self, json_texts: list[str]) -> bool:
        narrowed = self.within(json_texts)
        return any(narrowed.stored(text)[1] for text in json_texts)

    def _walk(self, value: Any) -> Any:
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, list):
            return [self._walk(member) for member in value]
        if isinstance(value, dict):
            scrubbed: dict[str, Any] = {}
            for key, member in value.items():
                shown: str = self.text(key)
                if shown in scrubbed:
                    shown += f" ({len(scrubbed) + 1})"
                scrubbed[shown] = self._walk(member)
            return scrubbed
        written = jsontext.dumps(value)
        return value if (masked := self.text(written)) == written else masked


def _occurrences(form: "Form", text: str) -> Iterator[tuple[int, int]]:
    found = text.find(form.text)
    while found >= 0:
        start, end = found, found + len(form.text)
        if form.ragged_start and re.match(_BASE64_CHARACTER, text[start - 1 : start]):
            start -= 1
        if form.ragged_end and (tail := re.match(_BASE64_CHARACTER + "=*", text[end : end + 3])):
            end += tail.end()
        if not (form.whole_word and (_joins(text, start) or _joins(text, end))):
            yield start, end
        found = text.find(form.text, found + 1)


def _joins(text: str, position: int) -> bool:
    """Whether a word runs through this position."""
    return 0 < position < len(text) and text[position - 1 : position + 1].isalnum()
