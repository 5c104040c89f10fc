"""A running task's stored messages."""

from collections.abc import Container, Sequence

from holdover.catalog import messages
from holdover.catalog.messages import StoredMessage
from holdover.ops.active_task import ActiveTask


def exchange(task: ActiveTask, new: Sequence[StoredMessage], done: list[int]) -> list[int]:
    """Store some and drop others, all at once. Returns the ids of the new ones."""
    with task.session.db.write() as tx:
        task.require_active(tx)
        messages.delete(tx, done)
        return [messages.add(tx, task.id, message) for message in new]


def text_of(task: ActiveTask, message_id: int) -> str:
    with task.session.db.read() as tx:
        if message := messages.find(tx, task.id, message_id):
            return message.text
    raise task.over()


def unpaired(task: ActiveTask) -> list[tuple[int, str, str]]:
    with task.session.db.read() as tx:
        return messages.unpaired(tx, task.id)


def any_deferred(task: ActiveTask) -> bool:
    with task.session.db.read() as tx:
        return bool(messages.counts(tx, task.id).keys() - {"join"})


def take_due(task: ActiveTask, busy: Container[str], most: int) -> dict[str, list[StoredMessage]]:
    """By flight, what `task resume` has asked for, with all else that is stored of its flight."""
    with task.session.db.read() as tx:
        due = [key for key in messages.due_flights(tx, task.id, most) if key not in busy]
    if not due:
        return {}
    with task.session.db.write() as tx:
        task.require_active(tx)
        taken = {key: messages.of_flight(tx, task.id, key) for key in due}
        for key in due:
            messages.mark_resumed(tx, task.id, key)
    return taken
