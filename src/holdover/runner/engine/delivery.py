"""The delivery promise: a write that outlives the task waits for the messages that it passes.

It lands once each of them is finished. One that cannot move until the write has landed is stored
instead, and one that is lost refuses the write. Every kind of node comes through a `Turn`.
"""

import asyncio
import math
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import takewhile
from queue import SimpleQueue
from typing import TYPE_CHECKING, TypeAlias

from holdover.model.errors import HoldoverError
from holdover.ops.slots.watched_store import SlotCall
from holdover.runner.context import Interrupted
from holdover.runner.engine.backlog import Backlog
from holdover.runner.engine.messages import Message, MessageGroup

if TYPE_CHECKING:
    from holdover.runner.engine.node_runners import NodeRunner
    from holdover.runner.nodes.node import LiveRun

PATIENCE_SECONDS = 10
"""How long a write waits for an activation that may never end, or may be waiting for the writer."""

Slot: TypeAlias = tuple[str, str]
"""A `taskTemplate` slot: its node, or "" if it is shared, and its name."""
Answer: TypeAlias = Callable[[BaseException | None], None]


class Turn:
    """One activation's dealings with slots that outlive the task."""

    has_written = has_written_configuration = has_yielded = False
    generating_since = 0.0
    """When it turned out to be a generator, if it is one."""
    is_overdue = False
    """Whether writes have given up waiting for it."""
    waiting_writes = 0
    let_go: Callable[[], None] | None = None
    """While a generator is held until its messages move: lets it go on regardless."""
    watchers: tuple["_Write", ...] = ()
    read: frozenset[Slot] = frozenset()

    def __init__(self, delivery: "Delivery", message: Message) -> None:
        self.delivery = delivery
        self.message = message
        self.cleared: set[Slot] = set()
        """The slots that it may write at once. Sending a message starts a new set."""

    @cached_property
    def order(self) -> tuple[float, ...]:
        """Of two writes that pass each other's message, the lesser goes first."""
        return (*self.message.group.path, math.inf, self.message.runner.bit, id(self))

    def ask(self, call: SlotCall) -> "asyncio.Future[None] | None":
        """On the event loop: None if the call may be made now, or else what to wait for."""
        if (slot := self._held_slot(call)) is None:
            return None
        write = _Write(self, slot, self.cleared)
        if self.delivery.clear(write):
            return None
        future = self.delivery.loop.create_future()
        self.delivery.hold(write, partial(_resolve, future))
        return future

    def wait(self, call: SlotCall) -> None:
        """From a thread, or after `ask`: return once the call may be made."""
        if (slot := self._held_slot(call)) is not None:
            self.delivery.wait_in_thread(_Write(self, slot, self.cleared))

    def _held_slot(self, call: SlotCall) -> Slot | None:
        if call.binding != "taskTemplate":
            return None
        runner, is_shared = self.message.runner, call.scope == "shared"
        slot = ("" if is_shared else runner.node.id, str(call.name))
        if call.operation in ("get", "update") and slot not in self.read:
            self.read |= {slot}
            runner.reads_shared |= is_shared
        return None if call.operation == "get" or slot in self.cleared else slot


def _resolve(future: "asyncio.Future[None]", error: BaseException | None) -> None:
    if not future.done():
        future.set_exception(error) if error else future.set_result(None)


@dataclass(eq=False, slots=True)
class _Write:
    turn: Turn
    slot: Slot
    cleared: set[Slot]
    held_by: Message | None = None
    since: float = field(default_factory=time.monotonic)


class Delivery:
    loop: asyncio.AbstractEventLoop  # once the run has begun

    def __init__(self, run: "LiveRun", backlog: Backlog) -> None:
        self._run = run
        self._backlog = backlog
        self._waiting: dict[_Write, Answer] = {}
        self._behind_a_queue: list[_Write] = []
        self._threads: set[SimpleQueue[BaseException | None]] = set()
        self._impatient: set[NodeRunner] = set()
        """Nodes whose activations have held up each other's writes, perhaps on a lock."""
        self._announced: set[NodeRunner] = set()
        self.is_closed = False

    def clear(self, write: _Write) -> bool:
        """Let a write land if it can by now. If not, `held_by` says what it is waiting for."""
        if self.is_closed:
            raise Interrupted
        stuck: list[MessageGroup] = []
        held_generators: dict[Message, Callable[[], None]] = {}
        writer = write.turn.message
        for message, is_covered in () if _leads(writer) else _passed(write, self._run.is_fed):
            if message.state == "lost":
                raise Interrupted
            if self._moves(message, write):
                write.held_by = message
                return False
            turn = message.turn
            if is_covered and turn and turn.let_go and not self._has_given_up(turn, write):
                held_generators[message] = turn.let_go
            elif is_covered and not message.is_kept:
                stuck += message.group, message.gathered_in or message.group
        if stuck:  # a generator that led to the write would only yield its messages twice
            makers = {group.maker for group in _line_of(writer.group) if group.maker}
            self._backlog.keep(stuck, but=makers | ({writer} if write.turn.has_yielded else set()))
        for message, let_go in held_generators.items():  # what it has yet to yield is passed too
            write.held_by = message
            let_go()
        if held_generators:
            return False
        self._backlog.keep_spares()
        write.turn.has_written = True
        write.cleared.add(write.slot)
        return True

    def hold(self, write: _Write, answer: Answer) -> None:
        """Answer a write that `clear` has put off, once there is an answer."""
        self._waiting[write] = answer
        write.turn.waiting_writes += 1
        self._watch(write)
        self.changed(write.turn)

    def wait_in_thread(self, write: _Write) -> None:
        answers: SimpleQueue[BaseException | None] = SimpleQueue()

        def begin() -> None:
            if not self._settle(write, answers.put):
                self.hold(write, answers.put)

        self._threads.add(answers)
        try:
            if self.is_closed:
                raise Interrupted
            with suppress(RuntimeError):  # the loop has just closed, and `close` has answered
                self.loop.call_soon_threadsafe(begin)
            if error := answers.get():
                raise error
        finally:
            self._threads.discard(answers)

    def changed(self, turn: Turn) -> None:
        """An activation has ended or has begun to wait, which may decide some writes."""
        if turn.watchers or self._behind_a_queue:
            writes = (*turn.watchers, *self._behind_a_queue)
            turn.watchers, self._behind_a_queue = (), []
            for write in writes:
                self._review(write)

    def review_all(self) -> None:
        """Called several times a second, and when the run halts."""
        long_ago = time.monotonic() - PATIENCE_SECONDS
        for write in list(self._waiting):
            if write.since < long_ago:
                self._lose_patience(write, long_ago)
            self._review(write)
        first = min(self._waiting, key=lambda write: write.turn.order, default=None)
        if first and first.since < long_ago and first.held_by:
            writer, busy = first.turn.message.runner, first.held_by.runner.node.id
            if writer not in self._announced:
                self._announced.add(writer)
                what = f"write of {first.slot[1]!r}" if first.slot[1] else "deferral"
                writer.node.log(f"Its {what} waits for a message at {busy}.")

    def close(self) -> None:
        """No further write lands, and nothing is left waiting."""
        self.is_closed = True
        self.review_all()
        for answers in list(self._threads):
            answers.put(Interrupted())

    def _settle(self, write: _Write, answer: Answer) -> bool:
        try:
            if not self.clear(write):
                return False
        except (HoldoverError, Interrupted) as error:
            answer(error)
        else:
            answer(None)
        return True

    def _review(self, write: _Write) -> None:
        if write not in self._waiting:
            return
        if self._settle(write, self._waiting[write]):
            del self._waiting[write]
            write.turn.waiting_writes -= 1
        else:
            self._watch(write)

    def _watch(self, write: _Write) -> None:
        assert write.held_by
        if turn := write.held_by.turn:
            turn.watchers += () if write in turn.watchers else (write,)
        elif write not in self._behind_a_queue:
            self._behind_a_queue.append(write)

    def _moves(self, message: Message, write: _Write) -> bool:
        """Whether the message can get on while this write waits."""
        if message.state == "queued":
            runner: NodeRunner | None = message.runner
            while runner:
                if any(self._moves(other, write) for other in runner.running):
                    return True
                if not (ahead := runner.held_up_by()):
                    return bool(runner.queue) and len(runner.running) < runner.most_at_once
                runner = ahead
        if not (turn := message.turn) or turn.let_go or self._has_given_up(turn, write):
            return False
        if turn.waiting_writes or turn is write.turn:
            return turn.order < write.turn.order
        return True

    def _has_given_up(self, turn: Turn, write: _Write) -> bool:
        runner = turn.message.runner
        may_share_a_lock = runner is write.turn.message.runner and runner in self._impatient
        is_late = turn.is_overdue or (may_share_a_lock and not turn.waiting_writes)
        return is_late and _can_be_replayed(turn.message, write)

    def _lose_patience(self, write: _Write, long_ago: float) -> None:
        writer = write.turn.message.runner
        for message, is_covered in _passed(write, self._run.is_fed):
            turn = message.turn
            if not turn or turn.is_overdue or (turn.waiting_writes and not turn.has_written):
                continue
            if turn.generating_since and self._run.continuous:
                if turn.generating_since < long_ago:
                    turn.is_overdue = message.is_endless = True
                    message.is_kept = False  # its row has to say so
            elif not is_covered:
                turn.is_overdue = True
            elif message.runner is writer:
                self._impatient.add(writer)


def _can_be_replayed(message: Message, write: _Write) -> bool:
    """Code that has read the slot might skip its message next time, so storing that is no help."""
    return not (message.turn and write.slot in message.turn.read)


def _leads(writer: Message) -> bool:
    """Whether nothing is beside or ahead of it, which is usual, and quicker to see than what is."""
    group, own, child = writer.group, writer, None
    while True:
        if group.is_series:
            if next(iter(group.children), child) is not child:
                return False
            own = group.maker or own
        elif len(group.children) > bool(child) or group.messages not in ([], [own]):
            return False
        if len(group.parents) != 1:
            return not group.parents
        group, child = group.parents[0], group


def _passed(write: _Write, is_fed: bool) -> Iterator[tuple[Message, bool]]:
    """The unfinished messages that a write passes, each with whether the write may cover it.

    One that is not covered entered the run earlier, but no node that could skip it sees the slot.
    """
    writer = write.turn.message
    line = _line_of(writer.group)
    makers = {group.maker for group in line} | {writer}

    def is_covered(beside: "NodeRunner") -> bool:
        before_both = beside.upstream & writer.runner.upstream
        if is_fed or not before_both:
            return bool(before_both)
        return not write.slot[0] and writer.runner.any_reads_shared(before_both)

    for group, own in line.items():
        if group.is_series:
            earlier = takewhile(partial(_entered_before, own), group.children)
            for child in reversed(list(earlier)):
                yield from _unfinished(child, write, line, is_covered=True)
            continue
        for message in group.messages:
            if message not in makers and (
                (covered := is_covered(message.runner)) or _is_earlier(message, writer)
            ):
                yield message, covered
        for child in list(group.children):
            if child not in line:
                covered = child.maker is writer or bool(child.origin and is_covered(child.origin))
                yield from _unfinished(child, write, line, is_covered=covered)


def _line_of(group: MessageGroup) -> dict[MessageGroup, int]:
    """A group and all that it comes of, each with the number of its latest child among them."""
    line, groups = {group: 0}, [group]
    for child in groups:
        for parent in child.parents:
            if parent not in line:
                groups.append(parent)
            line[parent] = max(line.get(parent, 0), child.number)
    return line


def _entered_before(number: int, group: MessageGroup) -> bool:
    return group.number < number


def _is_earlier(message: Message, writer: Message) -> bool:
    """A source's input and a generator's are not waited for: either may have no end."""
    is_open = message.runner.is_source or bool(message.turn and message.turn.generating_since)
    return not is_open and message.group.number < writer.group.number


def _unfinished(
    top: MessageGroup, write: _Write, line: dict[MessageGroup, int], *, is_covered: bool
) -> Iterator[tuple[Message, bool]]:
    writer = write.turn.message

    def includes(group: MessageGroup) -> bool:
        if not is_covered:
            is_later = group.number > writer.group.number and not group.is_series
            return bool(group.holds) and not is_later and group not in line
        maker = group.maker
        if maker and maker is not writer and maker.is_endless:
            return not _can_be_replayed(maker, write)
        return group not in line

    for group in top.family(includes):
        for message in group.messages:
            if is_covered or _is_earlier(message, writer):
                yield message, is_covered
