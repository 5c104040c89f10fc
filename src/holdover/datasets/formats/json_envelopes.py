"""Finding the rows in a JSON object, such as a page from an API."""

import re
from collections.abc import Collection
from typing import Any

from holdover.datasets.formats.raw_tables import Doubt
from holdover.datasets.storage.columns import folded
from holdover.model import wording
from holdover.model.errors import InputError
from holdover.model.options import Blank, option
from holdover.model.read_options import ReadOptions

# Only its names tell `{"data": [{…}], "errors": []}` from `{"data": [], "errors": [{…}]}`.
_ROWS = re.compile(r"(?i)data|items|results|rows|records|features|values?")
_FAULTS = re.compile(r"(?i)errors?|warnings?")


def rows_of(
    document: Any, label: str, options: ReadOptions, named: str | None, known: Collection[str]
) -> tuple[Any, list[str]]:
    """What should be the list of rows, and what to tell the user about it."""
    if options.rows_under is not None:
        return _under(document, options.rows_under, label), []
    if not isinstance(document, dict):
        return document, []
    lists = {key: value for key, value in document.items() if _may_be_rows(value)}
    stored = {key for key in document if folded(key) in known}
    may_be_row = named != "json"  # JSON Lines of one row look the same
    if may_be_row and (options.format or not lists or len(stored) == len(document) > 1):
        return [document], []
    if not lists:
        return document, []

    key = _clearest(lists, is_page=not may_be_row or bool(known and not stored))
    if key is None or (may_be_row and key in stored):
        places = wording.listed(f'"{name}"' for name in lists)
        likely = next(filter(_ROWS.fullmatch, lists), Blank("KEY"))
        raise InputError(
            f"{label} is ambiguous: nothing says that its rows are those of a list ({places}).",
            f"Name the list, as in {option('rows_under', likely)}, or give "
            f"{option('format', 'jsonl')} if the object is one row.",
        )
    if may_be_row:
        advice = f"{option('format', 'jsonl')} reads the object as one row."
        return lists[key], [Doubt(f'{label}: the rows are those under "{key}". {advice}')]
    return lists[key], [f'{label}: the rows are those under "{key}".'] if lists[key] else []


def _clearest(lists: dict[str, list[Any]], *, is_page: bool) -> str | None:
    """The key of the rows, if it is beyond doubt. An empty list may be a page with none."""
    filled = [key for key in lists if lists[key]]
    rivals = [key for key in lists if not _FAULTS.fullmatch(key)]
    usual = list(filter(_ROWS.fullmatch, rivals))
    if not filled:
        return next(iter(usual or (lists if is_page else ())), None)
    return filled[0] if len(filled) == 1 and (filled == rivals or filled[0] in usual) else None


def _may_be_rows(value: object) -> bool:
    return isinstance(value, list) and (not value or isinstance(value[0], dict))


def _under(document: Any, path: str, label: str) -> Any:
    for key in [path] if isinstance(document, dict) and path in document else path.split("."):
        if not (isinstance(document, dict) and key in document):
            raise InputError(
                f'{label} has nothing under "{path}".', f"Check {option('rows_under')}."
            )
        document = document[key]
    return document
