"""Ordered, bounded work on threads. OpenCV, LiteRT and sockets all release the GIL."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from itertools import islice
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")
_WORKER = "tfdefect-worker"


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_worker() -> bool:
    """Whether this thread is one of several that share the cores."""
    return threading.current_thread().name.startswith(_WORKER)


def usable(threads: int | None) -> int:
    """More threads than cores would only take memory."""
    return min(threads or cores(), cores())


def worker_pool(workers: int) -> ThreadPoolExecutor:
    """Each of its threads keeps its work to one core."""
    return ThreadPoolExecutor(workers, _WORKER)


@cache
def _pool(workers: int, process: int) -> ThreadPoolExecutor:
    """Pools are kept, since starting threads costs as much as a tile; a forked process needs its own."""
    return worker_pool(workers)


def ordered_map(function: Callable[[T], R], items: Iterable[T], workers: int, ahead: int = 0) -> Iterator[R]:
    """Like `map`, working at most `ahead` items beyond the one last yielded (by default, two for each worker)."""
    if workers < 2 or in_worker():
        yield from map(function, items)
        return
    pool, pending = _pool(workers, os.getpid()), deque[Future[R]]()
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > (ahead or 2 * workers):
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()


def batched(items: Iterable[T], size: int) -> Iterator[list[T]]:
    iterator = iter(items)
    return iter(lambda: list(islice(iterator, size)), [])
