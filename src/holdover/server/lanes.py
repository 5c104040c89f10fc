"""The threads that store calls run on, shared out so that a slow call delays few others."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Literal, TypeAlias, TypeVar
from weakref import WeakValueDictionary

from holdover.db import location
from holdover.ops.session import Session
from holdover.server.calls import Call

T = TypeVar("T")

LaneName: TypeAlias = Literal["node reads", "node writes", "views", "changes"]

# Writes that wait for a lock, and large views, never take the threads that a node's read needs.
THREADS: dict[LaneName, int] = {"node reads": 4, "node writes": 8, "views": 4, "changes": 4}

_SMALL_BODY_BYTES = 2048  # any well-formed read is smaller


class Lane:
    """The threads and connections for one kind of call. One credential gets at most half."""

    def __init__(self, name: LaneName, like: Session) -> None:
        self._session = Session(like.location, like.notify)
        self._threads = ThreadPoolExecutor(THREADS[name], name)
        self._share = THREADS[name] // 2
        self._turns: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()
        # A read of SQLite waits for no writer and no network, and takes less time than handing
        # it to a thread would.
        self._never_waits = name == "node reads" and not location.is_url(like.location)

    async def run(self, work: Callable[[Call, Session], T], call: Call) -> T:
        if self._never_waits and len(call.body) <= _SMALL_BODY_BYTES:
            return work(call, self._session)
        turn = self._turns.setdefault(call.credential, asyncio.Semaphore(self._share))
        async with turn:
            loop = asyncio.get_running_loop()
            return await loop.run_in_executor(self._threads, work, call, self._session)

    def close(self) -> None:
        self._threads.shutdown(cancel_futures=True)
        self._session.close()
