"""A progress bar for long work, silent unless a terminal is watching."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar

_QUIET_SECONDS = 1.0
_inside_a_bar = ContextVar("inside_a_bar", default=False)


@contextmanager
def progress(description: str, total: int | None = None) -> Iterator[Callable[..., None]]:
    """Yield `advance(steps=1)`. Only the outermost bar shows, and only after a second."""
    watched = not _inside_a_bar.get() and sys.stderr is not None and sys.stderr.isatty()
    began, done, bar = time.monotonic(), 0, None

    def advance(steps: int = 1) -> None:
        nonlocal done, bar
        done += steps
        if watched and bar is None and time.monotonic() - began > _QUIET_SECONDS:
            from rich.console import Console
            from rich.markup import escape
            from rich.progress import Progress

            bar = cleanup.enter_context(Progress(console=Console(stderr=True), transient=True))
            bar.add_task(escape(description), total=total, completed=done)
        if bar is not None:
            bar.update(bar.task_ids[0], completed=done)

    with ExitStack() as cleanup:
        cleanup.callback(_inside_a_bar.reset, _inside_a_bar.set(True))
        yield advance
