"""Saying what a command found, and what a change did or would do."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from holdover.cli import invocation, rendering
from holdover.cli.terminal import output
from holdover.model import wording

if TYPE_CHECKING:
    from rich.console import RenderableType

    from holdover.ops.views import Deletion, Outcome, Plan


def result(
    data: object,
    as_json: bool,
    tables: Callable[[], Iterable[RenderableType]] | None = None,
    *,
    lines: Iterable[str] = (),
) -> None:
    """Print the data as JSON, or else whatever form it has for a person."""
    if as_json:
        output.json(data)
    elif tables:
        rendering.tables.show(tables())
    else:
        for line in lines:
            output.line(line)


def report(outcome: Outcome, *, as_json: bool, quiet: bool = False, undo: bool = True) -> None:
    """`quiet` says nothing unless something was overwritten."""
    has_preview = outcome["dry_run"] or "nodes" in outcome
    result(
        outcome,
        as_json,
        (lambda: rendering.change_tables.preview(outcome)) if has_preview else None,
    )
    did = effects(outcome)
    if outcome["dry_run"]:
        end_dry_run([did or "no name changed", *_deleted_by(outcome)], outcome["blocked_by"])
    elif did and not (quiet and not outcome["changed"]):
        change = undo and outcome["change"]
        hint = f" To undo: {invocation.session().undo_command(change)}" if change else ""
        output.notice(f"{_subject(outcome)}: {did}.{hint}")
    elif not (did or quiet):
        output.notice(f"{_subject(outcome)}: no name changed.")


def effects(outcome: Outcome, but: str | None = None) -> str:
    """`1 name changed, shop/orders from 9 to 4 rows`."""
    counts = {kind: outcome[kind] for kind in ("added", "changed", "removed")}
    did = [f"{wording.count(n, 'name')} {kind}" for kind, n in counts.items() if n]
    did += [
        f"{one['address']} from {one['rows_before']:,} to {wording.count(one['rows'], 'row')}"
        for one in outcome.get("datasets", [])
        if one["address"] != but
    ]
    if others := outcome.get("also_undone"):
        did.append(f"{wording.count(len(others), 'other change')} undone too")
    return ", ".join(did)


def report_save(plan: Plan, *, as_json: bool) -> None:
    """An undo would give old data to the new program, which suits a cold start alone."""
    actions = {step["action"] for step in plan["nodes"]}
    is_reshaped = bool(actions & {"migrated", "restored"} or plan["added"])
    report(plan, as_json=as_json, quiet=not plan["removed"], undo=not is_reshaped)
    if not plan["dry_run"]:
        output.notice(". ".join([f"Saved {_subject(plan)}", *_deleted_by(plan)]) + ".")
    if plan["change"] and (is_reshaped or "carried" in actions):
        command = invocation.session().command(f"template rollback {plan['change']}")
        output.notice(f"To take it back: {command}")


def _subject(outcome: Outcome) -> str:
    matched = outcome.get("matched")
    return wording.count(len(matched), "template") if matched else outcome["address"]


def report_creation(address: str, *, as_json: bool) -> None:
    result({"address": address}, as_json)
    output.notice(f"Created {address}, with no data.")


def report_deletion(deletion: Deletion, *, as_json: bool) -> None:
    result(deletion, as_json)
    if deletion["dry_run"]:
        end_dry_run([_deleted(deletion)], deletion["blocked_by"])
    else:
        output.notice(f"{_deleted(deletion)}.")


def mention_limit(shown: int, limit: int) -> None:
    if shown == limit:
        output.notice(f"These are the newest {limit:,}. For more, raise --limit.")


def _deleted(deletion: Deletion) -> str:
    from holdover.ops.templates.deleting import holdings

    return f"{deletion['address']} deleted, with {holdings(deletion)}"


def _deleted_by(outcome: Any) -> list[str]:
    """The branch that a merge takes with it."""
    return [_deleted(outcome["deleted"])] if "deleted" in outcome else []


def end_dry_run(effects: list[str], blocked_by: list[int]) -> None:
    output.notice(f"Dry run, so nothing was changed. For real: {'; '.join(effects)}.")
    if blocked_by:
        output.notice(f"Right now it would be refused: {wording.active(blocked_by)}.")
