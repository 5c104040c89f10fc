"""What a dataset remembers of a node's output, by which it knows one that has only grown."""

import secrets
from pathlib import Path
from typing import TYPE_CHECKING, Any

from holdover.datasets.inputs import Input
from holdover.datasets.skipping import digests
from holdover.datasets.skipping.taken_files import HASH_LENGTH, Extent, Taken
from holdover.model.read_options import ReadOptions
from holdover.ops.datasets import loading
from holdover.runner.nodes.node import LiveRun, Node

if TYPE_CHECKING:
    import polars as pl


def last_output(run: LiveRun, sender: str, dataset: str) -> Extent | None:
    """An output is recorded as a file would be that has no bytes, at a path of its sender's."""
    digest, path, _ = _new_name(sender)
    probe = Input([], sender, ReadOptions(), digest, is_file=True, path=path)
    [fresh] = loading.not_yet_taken(run.task, dataset, [probe])
    return next((file.extent for file in fresh.past.files if file.path == path), None)


def _new_name(sender: str) -> Taken:
    return Taken(secrets.token_hex(HASH_LENGTH // 2), Path(f">{sender}"))


class Output:
    """A frame or a list of objects that has come to a dataset's node, and the last before it."""

    def __init__(
        self, node: Node, sender: str, given: Input, fed: dict[str, int] | None = None
    ) -> None:
        self.given, self._fed, self._name = given, fed, _new_name(sender)
        self.last = last_output(node.run, sender, node.id)

    def old_rows(self) -> int | None:
        """How many rows the last output had, if this one starts with them."""
        last = self.last
        return last.rows if last and self._digest(last.rows) == last.cells else None

    def after_stale_row(self) -> Input | None:
        """The rows from the last output's last on, if no row before that has changed."""
        last = self.last
        if not last or last.position is None or len(self.given.data) < last.rows:
            return None
        if self._digest(last.rows - 1) != last.cells_but_last:
            return None
        return self.rows_from(last.rows - 1)._replace(replaces=last.position)

    def rows_from(self, start: int) -> Input:
        return self.given._replace(data=self.given.data[start:], output=self.taken())

    def taken(self) -> Taken:
        count = len(self.given.data)
        cells, but_last = self._digest(count), self._digest(count - 1)
        return self._name._replace(extent=Extent(0, count, count, cells, None, but_last, self._fed))

    def _digest(self, count: int) -> str | None:
        from holdover.datasets.skipping import frame_digests

        rows = self.given.data[: max(count, 0)]
        if isinstance(rows, list):
            return digests.of_rows([_plain(row) for row in rows])
        columns = by_value(rows.lazy()).collect().to_dict().items()
        return frame_digests.of_columns({name: cells for name, cells in columns if cells.count()})


def by_value(rows: "pl.LazyFrame") -> "pl.LazyFrame":
    """Later rows may widen a column from `1` to `1.00`, so numbers become their shortest text."""
    import polars as pl

    numbers = pl.selectors.numeric().cast(pl.String)
    return rows.with_columns(numbers.str.replace(r"(\.\d*[1-9])0+$|\.0+$", "$1"))


def _plain(row: Any) -> Any:
    if not isinstance(row, dict):
        return row
    return {
        name: int(value) if isinstance(value, float) and value.is_integer() else value
        for name, value in row.items()
        if value is not None
    }
