"""Run a generator in a thread, so that it makes its next items while the caller works on the last."""

import atexit
import contextlib
import queue
import threading
from collections.abc import Callable, Generator
from typing import Any, TypeVar

T = TypeVar("T")

_POLL_SECONDS = 0.05  # how soon a wait notices that it is in vain


def _produce(
    items: Generator[Any, None, None], waiting: queue.Queue, left: threading.Event, drop: bool
) -> None:
    """Queue each item, and last the exception that ended them, unless the caller has left."""

    def hand_over(item: object) -> bool:
        while not left.is_set():
            with contextlib.suppress(queue.Full):
                waiting.put(item, timeout=_POLL_SECONDS)
                return True
        return False

    try:
        with contextlib.closing(items):
            for item in items:
                if drop:
                    with contextlib.suppress(queue.Empty):
                        waiting.get_nowait()
                if not hand_over(item):
                    return
        hand_over(StopIteration())
    except Exception as error:  # raised again in the caller's thread
        hand_over(error)


def ahead(
    items: Generator[T, None, None], depth: int, stopped: Callable[[], bool], drop: bool = False
) -> Generator[T, None, None]:
    """Yield a generator's items, and raise its error, with the generator running in a thread of its own.

    Args:
        items: The generator. It is closed when the caller leaves.
        depth: How many items may wait.
        stopped: Asked before each item, and during a wait. True ends the items with no error.
        drop: Whether a new item takes the place of one that still waits.
    """
    waiting: queue.Queue = queue.Queue(depth)
    left = threading.Event()
    producer = threading.Thread(target=_produce, args=(items, waiting, left, drop), daemon=True)

    def leave() -> None:
        left.set()
        producer.join(1 if drop else None)  # a live source may be silent until its time-out

    producer.start()
    atexit.register(leave)  # Python may abort if it ends while a thread is in native code
    try:
        while not stopped():
            try:
                item = waiting.get(timeout=_POLL_SECONDS)
            except queue.Empty:
                continue
            if isinstance(item, StopIteration):
                return
            if isinstance(item, Exception):
                raise item
            yield item
    finally:
        leave()
        atexit.unregister(leave)
