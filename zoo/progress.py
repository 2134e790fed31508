"""The progress of long steps, on stderr: a bar where someone is watching, and else a line now and then."""

import logging
import time
from collections.abc import Iterable, Iterator, Sized
from typing import TypeVar

from rich.console import Console
from rich.markup import escape
from rich.progress import MofNCompleteColumn, Progress

log = logging.getLogger(__name__)

T = TypeVar("T")

_QUIET_SECONDS = 0.5  # a step that ends sooner shows nothing
_LOG_SECONDS = 30.0


def _logged(items: Iterator[T], description: str, done: int, total: int) -> Iterator[T]:
    last = time.monotonic()
    for count, item in enumerate(items, done + 1):
        if (now := time.monotonic()) - last >= _LOG_SECONDS:
            log.info("%s: %s of %s.", description, f"{count:,}", f"{total:,}")
            last = now
        yield item


def track(items: Iterable[T], description: str, total: int | None = None) -> Iterator[T]:
    """Yield `items`, under a bar that vanishes at the end. With no terminal, log every half minute.

    Args:
        items: The work. A `total` is needed for the log, unless they have a length.
        description: The step, such as "Predicting".
        total: How many items there will be.
    """
    total = len(items) if total is None and isinstance(items, Sized) else total
    start, rest, done = time.monotonic(), iter(items), 0
    for item in rest:
        yield item
        done += 1
        if time.monotonic() - start >= _QUIET_SECONDS:
            break
    else:
        return
    if not (console := Console(stderr=True)).is_terminal:
        yield from _logged(rest, description, done, total) if total else rest
        return
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=console, transient=True, redirect_stdout=False) as bar:
        yield from bar.track(rest, total, completed=done, description=escape(description))
