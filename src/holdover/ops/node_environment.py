"""How another program learns which node of which task it is: through its environment."""

import os

from holdover.model import addresses
from holdover.model.errors import InputError
from holdover.ops import starting
from holdover.ops.active_task import ActiveTask
from holdover.ops.session import STORE_VARIABLE, Session
from holdover.ops.slot_handles import NodeStore

_VARIABLES = ("HOLDOVER_TASK", "HOLDOVER_SIGNATURE", "HOLDOVER_NODE")


def for_child(task: ActiveTask, node: str) -> dict[str, str]:
    """This process's environment, plus what `holdover slot` needs."""
    import sysconfig

    # Cron's PATH is bare, and the child has to find `holdover`.
    path = os.pathsep.join([*os.get_exec_path(), sysconfig.get_path("scripts")])
    identity = dict(zip(_VARIABLES, (str(task.id), task.signature, node), strict=True))
    return {**os.environ, **identity, STORE_VARIABLE: task.session.location, "PATH": path}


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
