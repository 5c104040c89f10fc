"""Rows on a wire, and a node's wires as rows."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from holdover.datasets import inputs
from holdover.datasets.inputs import Input
from holdover.model.errors import InputError
from holdover.model.read_options import ReadOptions
from holdover.runner.context import Context
from holdover.runner.node import Node
from holdover.runner.payloads import Opaque
from holdover.template.definition import sender_of

if TYPE_CHECKING:
    import polars as pl

RESULT_ROWS = 100


class Table(Opaque):
    """Rows that have their types."""

    def __init__(self, label: str, rows: Callable[[], "pl.LazyFrame"], *, is_message: bool) -> None:
        self.label = label
        self.rows = rows
        self.is_message = is_message
        """Whether some node's code sent them, rather than a file or the template."""

    def inputs(self) -> Sequence[Input]:
        """As a load takes them."""
        return [inputs.of(self.rows(), ReadOptions(), self.label)]

    def as_json(self) -> Any:
        from holdover.datasets import writing

        return writing.json_rows(self.rows().collect())

    def summary(self) -> Any:
        import polars as pl

        from holdover.datasets import writing

        rows = self.rows()
        return {
            "rows": rows.select(pl.len()).collect().item(),
            "data": writing.json_rows(rows.head(RESULT_ROWS).collect()),
        }


class Unread(Table):
    """Files or objects. A dataset takes them as they are, so that its own types can guide it."""

    def __init__(self, node: Node, label: str, given: Sequence[Input], *, is_message: bool) -> None:
        super().__init__(label, self._read, is_message=is_message)
        self._node, self._given = node, given
        self._typed: pl.LazyFrame | None = None

    def inputs(self) -> Sequence[Input]:
        return self._given

    def summary(self) -> Any:
        """Reading them may be what has just failed, so it is not done here."""
        return {"from": self.label} if self._typed is None else super().summary()

    def _read(self) -> "pl.LazyFrame":
        if self._typed is None:
            self._typed = _typed(self._node, self._given)
        return self._typed


def takers(node: Node) -> set[str]:
    """The kinds of the nodes that this one is wired to."""
    return {
        other["kind"]
        for other in node.run.definition["nodes"].values()
        if node.id in map(sender_of, other.get("inputs", []))
    }


def tables_of(node: Node, context: Context) -> dict[str, Table]:
    """What came down each wire, by node id. A node with no wire takes the run's input."""
    wires = node.definition.get("inputs", [])
    if len(wires) > 1:
        outputs = context.input
    elif wires:
        outputs = {sender_of(wires[0]): context.input}
    else:
        outputs = {} if context.input is None else {"input": context.input}
    return {
        name: as_table(node, output, f"the output of {name}" if wires else "the input")
        for name, output in outputs.items()
    }


def as_table(node: Node, output: object, label: str, *, is_message: bool = True) -> Table:
    """A list of objects is rows, one object is one row, and null is none."""
    if isinstance(output, Table):
        return output
    objects = [] if output is None else [output] if isinstance(output, dict) else output
    if not isinstance(objects, list):
        raise InputError(
            f"{node.id} takes rows, but {label} is of type {type(output).__name__}.",
            "Give it a list of objects, or one object for one row.",
        )
    return Unread(node, label, [inputs.of(objects, ReadOptions(), label)], is_message=is_message)


def consolidated(node: Node, tables: Sequence[Table]) -> "pl.LazyFrame":
    """All their rows in wire order, with columns matched by name."""
    if len(tables) == 1:
        return tables[0].rows()
    return _typed(node, [given for table in tables for given in table.inputs()])


def _typed(node: Node, given: Sequence[Input]) -> "pl.LazyFrame":
    from holdover.datasets import merging
    from holdover.datasets.modes import Rule

    incoming = merging.admit(given, Rule()).incoming
    for notice in incoming.notices:
        node.note(notice)
    return incoming.rows
