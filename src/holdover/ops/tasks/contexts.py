"""What `ctx` has both in `holdover.task` and in a run. Its imports wait until they are used."""

from collections.abc import MutableMapping
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING

from holdover.ops.python_calls import from_python
from holdover.ops.tasks.active_task import ActiveTask

if TYPE_CHECKING:
    from holdover.ops.datasets.handles import Dataset


class InTask:
    def __init__(self, task: ActiveTask) -> None:
        self._task = task
        self.task_id: int = task.id
        self.secrets: MutableMapping[str, str] = task.secrets
        """Assign to it to declare a secret that the task has obtained."""

    def dataset(self, node: str) -> "Dataset":
        """The dataset of a node of this template, working as this task. Its first load makes it."""
        from holdover.ops.datasets.handles import Dataset

        return Dataset(self._task.session, f"{self._task.branch.address}/{node}", self._task)

    def transaction(self) -> AbstractContextManager[None]:
        """The block's slot writes and loads land in one commit as it ends, or not at all.

        It belongs to the thread or asyncio task that enters it, and locks nothing until it ends.
        If another writer has changed what an atomic operation in it read, that is a
        `ConflictError`.
        """
        from holdover.ops.tasks import committing

        return committing.transaction(self._task, from_python(self._task.session))
