"""Node code in another process, which names its task and node with a capability.

A capability is `<signature>.<unpadded base64url of {"taskId", "nodeId"[, "configuration"]}>`.
"""

import base64
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import NamedTuple

from holdover.catalog import tasks
from holdover.model import addresses, jsontext
from holdover.model.errors import InputError, NotFoundError, UnauthorizedError
from holdover.ops.secrets import masking
from holdover.ops.session import Session
from holdover.ops.slots.handles import NodeStore
from holdover.ops.tasks import starting

_SHAPE = re.compile(r"([A-Za-z0-9_-]{1,256})\.([A-Za-z0-9_-]{1,1024})")
_TASK_ID = re.compile("[0-9]{1,18}")
_NODE_ID = re.compile(addresses.ID_PATTERN)


class Capability(NamedTuple):
    signature: str
    task: int
    node: str
    configuration: bool


def parse_capability(text: str) -> Capability:
    """Take a capability apart. Whether its signature is good is for the store to say."""
    parts = _SHAPE.fullmatch(text)
    claims = _decode(parts[2]) if parts else None
    match claims:
        case {"taskId": int() | str() as task, "nodeId": str(node), **rest} if (
            parts and _TASK_ID.fullmatch(str(task)) and _NODE_ID.fullmatch(node)
        ):
            # Guessing at a flag of another type would put the data in the wrong box.
            if isinstance(configuration := rest.get("configuration", False), bool):
                return Capability(parts[1], int(task), node, configuration)
    raise UnauthorizedError(
        "This is not a capability.",
        'Send the signature, a dot, and the unpadded base64url of {"taskId": …, "nodeId": …}.',
    )


def _decode(encoded: str) -> object:
    try:
        return jsontext.parse(base64.urlsafe_b64decode(encoded + "==").decode())
    except ValueError:
        return None


class _JoinedNode:
    """A node whose capability was good when this was made. It remembers where its boxes are."""

    def __init__(self, session: Session, capability: str) -> None:
        signature, task_id, node, configuration = parse_capability(capability)
        try:
            self.task = starting.join(session, task_id, signature, node)
        except NotFoundError:
            raise UnauthorizedError(
                f"The capability names a node that task {task_id} does not have.",
                "Check its nodeId against `holdover store ls TEMPLATE`.",
            ) from None
        self.store = self.task.store(node, configuration=configuration)
        self._find = session.db.reader(tasks.FIND_OPEN_BY_HAND)

    def is_surely_valid(self) -> bool:
        """One statement can tell, unless the task has a process, which may have died."""
        return bool(self._find((self.task.id, self.task.task.signature_digest)))


_remembered = lru_cache(maxsize=1024)(_JoinedNode)


@contextmanager
def node_store(session: Session, capability: str) -> Iterator[NodeStore]:
    """The `ctx.store` of the node that a capability names. Its values are raw."""
    joined = _remembered(session, capability)
    if not joined.is_surely_valid():
        joined = _JoinedNode(session, capability)
    try:
        yield joined.store
    except InputError as error:
        masking.mask_error(error, joined.task.scrubber)
        raise
