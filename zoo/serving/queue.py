"""The one queue of predictions, for REST and gRPC. When it is full, requests are turned away at once."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from zoo.serving.failures import BusyError, TooLargeError
from zoo.serving.session import CORES

_LARGEST_AT_ONCE = 4  # the queue holds as many bytes as this many requests of the largest size


class Queue:
    """Holds up to `places` requests, from their first byte to their answer. `workers` run them."""

    def __init__(self, places: int, max_bytes: int) -> None:
        self.places, self.max_bytes = places, max_bytes
        self.workers = ThreadPoolExecutor(2 * CORES, "predict")  # no core idles while one is in Python
        self._lock, self._taken, self._bytes = threading.Lock(), 0, 0

    def require_size(self, size: int) -> None:
        """Raise if a request of this many bytes is too large."""
        if size > self.max_bytes:
            raise TooLargeError(f"The request is larger than {self.max_bytes / 2**20:g} MiB")

    def _change(self, places: int, size: int) -> None:
        with self._lock:
            if self._taken + places > self.places or self._bytes + size > _LARGEST_AT_ONCE * self.max_bytes:
                raise BusyError("The server's queue is full. Try again shortly")
            self._taken, self._bytes = self._taken + places, self._bytes + size

    @contextmanager
    def place(self) -> Iterator[Callable[[int], None]]:
        """A place for one request, as a function to call with the size of each part that arrives."""
        held = 0

        def grow(size: int) -> None:
            nonlocal held
            self.require_size(held + size)
            self._change(0, size)
            held += size

        self._change(1, 0)
        try:
            yield grow
        finally:
            self._change(-1, -held)
