"""Progress on stderr: bars in a terminal, once the work has taken a moment, and a line now and then in a log."""

import logging
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TypeVar

T = TypeVar("T")
QUIET_SECONDS = 0.7
HEARTBEAT_SECONDS = 20.0
_under_way: dict[object, tuple[str, float, str]] = {}
"""Each open bar's title, share done and note, the outermost first."""


def _in_terminal() -> bool:
    return sys.stderr is not None and sys.stderr.isatty()


@contextmanager
def heartbeat() -> Iterator[None]:
    """Where no bar can be drawn, log how far the work has got. A thread does it, since one step may take minutes."""
    start, over = time.monotonic(), threading.Event()

    def beat() -> None:
        while not _in_terminal() and not over.wait(HEARTBEAT_SECONDS):
            states = [f"{title} {share:.0%} {note}".rstrip() for title, share, note in list(_under_way.values())]
            logging.getLogger(__name__).info("%s (%.0f s)", ", ".join(states) or "Working", time.monotonic() - start)

    threading.Thread(target=beat, daemon=True).start()
    try:
        yield
    finally:
        over.set()


@contextmanager
def progress_bar(title: str, total: float) -> Iterator[Callable[..., None]]:
    """Yield `show(done, note="")`, which moves a bar with the time left."""
    visible = threading.current_thread() is threading.main_thread() and _in_terminal()
    start, bar = time.monotonic(), None
    with ExitStack() as stack:
        _under_way[stack] = title, 0.0, ""
        stack.callback(_under_way.pop, stack)

        def show(done: float, note: str = "") -> None:
            nonlocal bar
            _under_way[stack] = title, done / (total or 1), note
            if not visible or time.monotonic() - start < QUIET_SECONDS:
                return
            if bar is None:
                from rich import get_console, progress

                console = get_console()
                console.stderr = True
                columns: list = [*progress.Progress.get_default_columns(), "left {task.fields[note]}"]
                bar = progress.Progress(*columns, console=console, transient=True, redirect_stdout=False)
                bar.live.refresh_per_second = 2
                bar.add_task(title, total=total, completed=int(done), note=note)
                stack.enter_context(bar)
            bar.update(bar.task_ids[0], completed=done, note=note)

        yield show


def track(items: Iterable[T], title: str, total: int) -> Iterator[T]:
    with progress_bar(title, total) as show:
        for done, item in enumerate(items, 1):
            yield item
            show(done)
