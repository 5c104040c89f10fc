"""A cursor for a mailbox that has no ever-growing ids.

A count breaks when a mail is deleted, and a date when one comes late or in the same second. A list
of every mail would outgrow a slot. So the cursor names the latest few hundred mails one by one,
and covers the rest by their place in the mailbox and the time of their delivery:

    {"forwarded": 1200, "recent": "id id id ...", "older": 1700000000}
"""

from collections import deque

RECENT = 500


def after(cursor, mails):
    """Each of `mails` that is new, with the cursor to store once it has been dealt with."""
    cursor = cursor or {}
    count = cursor.get("forwarded", 0)
    ahead = set(cursor.get("recent", "").split()) & {mail.id for mail in mails}
    covered = _older_ones(mails, ahead, cursor.get("older"))
    passed, older = deque(), None
    for mail in mails:
        is_new = mail.id not in ahead and mail.id not in covered
        ahead.discard(mail.id)
        passed.append(mail)
        if len(passed) > RECENT:
            older = max(older or 0, passed.popleft().delivered)
        if is_new:
            count += 1
            recent = " ".join([*(each.id for each in passed), *sorted(ahead)])
            yield mail, {"forwarded": count, "recent": recent, "older": older}


def _older_ones(mails, recent, older):
    """The ids of the mails that were forwarded too long ago to be named."""
    if older is None:
        return set()
    for place, mail in enumerate(mails):
        if mail.id in recent:
            return {each.id for each in mails[:place] if each.delivered <= older}
    # Every named mail has been deleted. Of one that came in the very same second, nothing is known.
    return {mail.id for mail in mails if mail.delivered < older}
