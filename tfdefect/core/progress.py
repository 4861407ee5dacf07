"""Progress bars on stderr. They show only in a terminal, and only once the work has taken a moment."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TypeVar

T = TypeVar("T")
QUIET_SECONDS = 0.7


@contextmanager
def progress_bar(title: str, total: float) -> Iterator[Callable[..., None]]:
    """Yield `show(done, note="")`, which moves a bar with the time left."""
    start, visible, bar = time.monotonic(), sys.stderr is not None and sys.stderr.isatty(), None
    with ExitStack() as stack:

        def show(done: float, note: str = "") -> None:
            nonlocal bar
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
