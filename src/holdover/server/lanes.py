"""The threads that store calls run on, shared out so that a slow call delays few others."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Literal, TypeAlias, TypeVar
from weakref import WeakValueDictionary

T = TypeVar("T")

LaneName: TypeAlias = Literal["node reads", "node writes", "views", "changes"]

# Writes that wait for a lock, and large views, never take the threads that a node's read needs.
# Each thread holds one connection to the store.
THREADS: dict[LaneName, int] = {"node reads": 4, "node writes": 16, "views": 4, "changes": 4}


class Lane:
    """The threads for one kind of call. One credential gets at most half of them."""

    def __init__(self, name: LaneName) -> None:
        self._threads = ThreadPoolExecutor(THREADS[name], name)
        self._share = THREADS[name] // 2
        self._turns: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()

    async def run(self, credential: str, work: Callable[[], T]) -> T:
        turn = self._turns.setdefault(credential, asyncio.Semaphore(self._share))
        async with turn:
            return await asyncio.get_running_loop().run_in_executor(self._threads, work)

    def close(self) -> None:
        self._threads.shutdown(cancel_futures=True)
