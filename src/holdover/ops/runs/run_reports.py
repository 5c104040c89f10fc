"""What each node of a run did: counted while it runs, kept with its task, and shown later."""

from dataclasses import dataclass, field
from typing import Any, TypedDict

from holdover.model import jsontext, values
from holdover.scrub.scrubber import SafeJSON, SafeText, Scrubber

_MOST_NOTES = 20
_LONGEST_NOTE = 2000
_TOO_LARGE = "(too large to keep)"
_MORE = "Further notes were left out."


@dataclass
class Tally:
    kind: str
    received: int = 0
    sent: int = 0
    errors: int = 0
    store_errors: int = 0
    retries: int = 0
    reconnects: int = 0
    deferred: int = 0
    notes: dict[str, int] = field(default_factory=dict)

    def note(self, text: SafeText) -> None:
        """Only the first few texts are kept, so that an endless run has a report of fixed size."""
        line = text[:_LONGEST_NOTE]
        if line not in self.notes and len(self.notes) >= _MOST_NOTES:
            line = _MORE
        self.notes[line] = self.notes.get(line, 0) + 1

    def as_json(self) -> dict[str, Any]:
        return {**vars(self), "notes": self.notes.copy()}


class Report(TypedDict):
    """As it is stored."""

    nodes: dict[str, dict[str, Any]]
    outputs: dict[str, Any]  # the last one of each final node
    ends: list[str]  # the final nodes, less those that only errors reach


class NoteView(TypedDict):
    text: SafeText
    count: int


class NodeView(TypedDict):
    node: str
    kind: str
    received: int
    sent: int
    errors: int
    store_errors: int
    retries: int
    reconnects: int
    deferred: int
    notes: list[NoteView]


class ReportView(TypedDict):
    nodes: list[NodeView]
    result: SafeJSON
    masked: bool


def empty() -> Report:
    return {"nodes": {}, "outputs": {}, "ends": []}


def storable(report: Report) -> Report:
    """Without outputs that are too large to keep with every task."""
    outputs = {
        node: value if len(jsontext.dumps(value)) <= values.MAX_VALUE_BYTES else _TOO_LARGE
        for node, value in report["outputs"].items()
    }
    return {**report, "outputs": outputs}


def view(report: Report, scrubber: Scrubber | None) -> ReportView:
    """With no scrubber, the counts alone."""
    outputs, ends = report["outputs"], report["ends"]
    if len(ends) == 1 and ends[0] in outputs:  # a handled error must not change the result's shape
        outputs = {ends[0]: outputs[ends[0]]}
    plain = outputs if len(ends) > 1 or len(outputs) > 1 else next(iter(outputs.values()), None)
    result, masked = scrubber.value(plain) if scrubber else (SafeJSON(None), True)
    nodes: list[Any] = []
    for node, tally in report["nodes"].items():
        notes = tally["notes"].items()
        shown = [{"text": scrubber.text(text), "count": n} for text, n in notes] if scrubber else []
        nodes.append({"node": node, **tally, "notes": shown})
    return {"nodes": nodes, "result": result, "masked": masked}
