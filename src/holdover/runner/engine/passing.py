"""Which unfinished messages a write passes."""

from collections.abc import Iterator
from functools import partial
from itertools import takewhile

from holdover.runner.engine.messages import Message, MessageGroup, Slot, WiredNode


def can_be_replayed(message: Message, slot: Slot) -> bool:
    """Code that has read the slot might skip its message next time, so storing that is no help."""
    return not (message.activation and slot in message.activation.read)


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


def passed(writer: Message, slot: Slot, readers: int) -> Iterator[tuple[Message, bool]]:
    """The unfinished messages that a write passes, each with whether the write may cover it.

    One that is not covered entered the run earlier, but no node that could skip it sees the slot.
    `readers` has the bits of the nodes that may see it.
    """
    if _leads(writer):
        return
    line = line_of(writer.group)
    makers = {group.maker for group in line} | {writer}

    def is_covered(beside: WiredNode) -> bool:
        return bool(beside.upstream & writer.node.upstream & readers)

    for group, own in line.items():
        if group.is_series:
            earlier = takewhile(partial(_entered_before, own), group.children)
            for child in reversed(list(earlier)):
                yield from _unfinished(child, writer, slot, line, is_covered=True)
            continue
        for message in group.messages:
            if message not in makers and (
                (covered := is_covered(message.node)) or _is_earlier(message, writer)
            ):
                yield message, covered
        for child in list(group.children):
            if child not in line:
                covered = child.maker is writer or bool(child.origin and is_covered(child.origin))
                yield from _unfinished(child, writer, slot, line, is_covered=covered)


def line_of(group: MessageGroup) -> dict[MessageGroup, int]:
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
    is_open = message.node.is_source or bool(
        message.activation and message.activation.generating_since
    )
    return not is_open and message.group.number < writer.group.number


def _unfinished(
    top: MessageGroup,
    writer: Message,
    slot: Slot,
    line: dict[MessageGroup, int],
    *,
    is_covered: bool,
) -> Iterator[tuple[Message, bool]]:
    def includes(group: MessageGroup) -> bool:
        if not is_covered:
            is_later = group.number > writer.group.number and not group.is_series
            return bool(group.holds) and not is_later and group not in line
        maker = group.maker
        if maker and maker is not writer and maker.is_endless:
            return not can_be_replayed(maker, slot)
        return group not in line

    for group in top.family(includes):
        for message in group.messages:
            if is_covered or _is_earlier(message, writer):
                yield message, is_covered
