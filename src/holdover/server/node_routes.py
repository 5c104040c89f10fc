"""`/node`: a node's own slots, in the store protocol of Requence's SDK."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal, TypeVar

from holdover.model.addresses import Binding
from holdover.ops.access.remote_nodes import node_store
from holdover.ops.session import Session
from holdover.ops.slots.handles import StoreSlot
from holdover.server.calls import Arguments, Call


class _Slot(Arguments):
    ownership: Literal["private", "shared"]
    binding: Binding = "task"
    key: str


class _SlotAndValue(_Slot):
    value: Any


S = TypeVar("S", bound=_Slot)


@contextmanager
def _opened(session: Session, call: Call, shape: type[S]) -> Iterator[tuple[StoreSlot[Any], S]]:
    with node_store(session, call.credential) as store:
        given = call.arguments(shape)
        verb = store.private if given.ownership == "private" else store.shared
        yield verb(given.key, given.binding), given


def get(session: Session, call: Call) -> object:
    with _opened(session, call, _Slot) as (slot, _):
        return {"value": slot.get()}


def set_(session: Session, call: Call) -> None:
    with _opened(session, call, _SlotAndValue) as (slot, given):
        slot.set(given.value)


def delete(session: Session, call: Call) -> None:
    with _opened(session, call, _Slot) as (slot, _):
        slot.delete()
