"""How another program learns which node of which task it is: through its environment."""

import os
import sys
from pathlib import Path

from holdover.model import addresses
from holdover.model.errors import InputError
from holdover.ops import starting
from holdover.ops.active_task import ActiveTask
from holdover.ops.session import STORE_VARIABLE, Session
from holdover.ops.slot_handles import NodeStore

_VARIABLES = ("HOLDOVER_TASK", "HOLDOVER_SIGNATURE", "HOLDOVER_NODE")


def search_path() -> str:
    """Cron's PATH is bare, and a child has to find `holdover`, so its folder is added last."""
    import sysconfig

    started_as = Path(sys.argv[0]).absolute()
    home = started_as.parent if started_as.stem == "holdover" else sysconfig.get_path("scripts")
    return os.pathsep.join([*os.get_exec_path(), str(home)])


def for_child(task: ActiveTask, node: str) -> dict[str, str]:
    """This process's environment, plus the task's secrets and what `holdover slot` needs."""
    identity = dict(zip(_VARIABLES, (str(task.id), task.signature, node), strict=True))
    place = {STORE_VARIABLE: task.session.location, "PATH": search_path()}
    return {**os.environ, **task.secrets, **identity, **place}


def own_store(session: Session) -> NodeStore:
    """The store of the node that this process runs as."""
    task_id, signature, node = (os.environ.get(name, "") for name in _VARIABLES)
    if not (task_id and signature and node):
        raise InputError(
            "`holdover slot` works only inside a task.",
            "Run your program with `holdover exec ADDRESS -- COMMAND`, or use `holdover store`.",
        )
    task = starting.join(session, addresses.parse_number(task_id, "task"), signature, node)
    return task.store(node)
