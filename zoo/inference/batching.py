"""Run inputs through a graph or a server in batches, so that a bad one costs only its own answer."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby
from typing import Any

import numpy as np

from zoo.errors import BatchError, DataError, InputError, ZooError

log = logging.getLogger(__name__)

Feed = dict[str, Any]  # one input, by the signature's input names
Tensors = dict[str, np.ndarray]  # a batch: every array has the rows as its first axis
Runner = Callable[[Tensors], Tensors]
Row = dict[str, Any]

_MAX_ROWS = 16
_MAX_BYTES = 32_000_000


def collate(feeds: Sequence[Feed]) -> Tensors:
    """Stack single inputs into a batch."""
    return {
        name: np.array([feed[name] for feed in feeds], object if isinstance(first, bytes) else None)
        for name, first in feeds[0].items()
    }


def _shapes(feed: Feed) -> tuple[tuple[int, ...], ...]:
    return tuple(getattr(value, "shape", ()) for value in feed.values())


def _answer(feeds: list[Feed], run: Runner) -> list[Row | InputError]:
    if not feeds:
        return []
    if len({_shapes(feed) for feed in feeds}) > 1:
        return [answer for _, alike in groupby(feeds, _shapes) for answer in _answer(list(alike), run)]
    try:
        outputs = run(collate(feeds))
    except BatchError as error:
        if len(feeds) == 1:
            return [InputError(str(error))]
        return [answer for feed in feeds for answer in _answer([feed], run)]
    rows = [{name: values[i] for name, values in outputs.items()} for i in range(len(feeds))]
    return [row if row["status"] == b"ok" else InputError(row["status"].decode()) for row in rows]


def _read(source: Any, read: Callable[[Any], Feed]) -> Feed | InputError:
    try:
        return read(source)
    except (InputError, DataError) as error:
        return InputError(str(error).removesuffix("."))
    except ZooError:
        raise
    except Exception as error:  # a parser that meets what no one foresaw must not stop the other inputs
        log.debug("Reading an input failed.", exc_info=True)
        return InputError(f"it is damaged, or in a form that is not read ({type(error).__name__})")


def run_rows(sources: Iterable[Any], read: Callable[[Any], Feed], run: Runner) -> Iterator[Row | InputError]:
    """For each source in order, its row of outputs or the reason why it has none."""
    waiting: list[Feed | InputError] = []
    size = 0

    def flush() -> list[Row | InputError]:
        answers = iter(_answer([item for item in waiting if isinstance(item, dict)], run))
        return [next(answers) if isinstance(item, dict) else item for item in waiting]

    for source in sources:
        waiting.append(feed := _read(source, read))
        if isinstance(feed, dict):
            size += sum(len(v) if isinstance(v, bytes) else np.asarray(v).nbytes for v in feed.values())
        if len(waiting) >= _MAX_ROWS or size >= _MAX_BYTES:
            yield from flush()
            waiting, size = [], 0
    yield from flush()
