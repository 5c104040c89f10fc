"""The one family of errors. Each says what happened and what to do next."""

from collections.abc import Iterable
from typing import Any


class HoldoverError(Exception):
    """The root of every error that Holdover raises."""

    def __init__(self, message: str, remedy: str = "") -> None:
        super().__init__(message, remedy)

    @property
    def message(self) -> str:
        """What happened."""
        return str(self.args[0])

    @property
    def remedy(self) -> str:
        """What to do next."""
        return str(self.args[1])

    def __str__(self) -> str:
        return f"{self.message} {self.remedy}".rstrip()


class InputError(HoldoverError, ValueError):
    """Bad usage or input, or a limit passed."""

    def at(self, place: str) -> "InputError":
        """The same error, saying where in a larger input it was found."""
        return type(self)(f"{place}: {self.message}", self.remedy)


class NotStorableError(InputError):
    """The value would not come back as it went in."""


class TooLargeError(InputError):
    """The input is past a size limit."""


class BoxFullError(InputError):
    """The box has no room for another name."""


class ConfirmationError(HoldoverError):
    """The change was not made because nobody agreed to it. Repeat the call with `yes=True`."""

    preview: Any = None
    """The scrubbed view that the call would have returned."""


class NotFoundError(HoldoverError):
    """There is no such template, branch, node, task or change."""


class BlockedError(HoldoverError):
    """Active tasks stand in the way."""


class MergeConflictError(HoldoverError):
    """A branch and its parent changed the same thing in different ways."""


class ConflictError(HoldoverError):
    """Another writer changed a value that a transaction relied on. Nothing was stored."""


class TaskOverError(HoldoverError):
    """The task has ended, so its slots are closed."""


class UnauthorizedError(HoldoverError):
    """The signature or token is missing or is not one that this store gave out."""


class ForbiddenError(HoldoverError):
    """The token is good, but its rights do not reach this far."""


class SecretError(HoldoverError):
    """A secret stands in the way: the data holds one, or cannot be checked for them."""


class StoreError(HoldoverError):
    """The store is unreachable, full, damaged or of a newer format."""


class DamagedError(StoreError):
    """The store can be reached, but does not hold what Holdover wrote."""


class ShortageError(StoreError):
    """The machine lacks memory, file descriptors or a time zone database."""


def suggestion(wanted: str, known: Iterable[str]) -> str:
    """`Did you mean …? ` for the nearest known word, or nothing if none is near."""
    from difflib import get_close_matches

    by_folded = {word.casefold(): word for word in known}
    nearest = get_close_matches(wanted.casefold(), by_folded, n=1, cutoff=0.5)
    return f"Did you mean {by_folded[nearest[0]]}? " if nearest else ""
