"""A function over many rows of an array, a batch at a time."""

from collections.abc import Callable, Iterator
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from zoo.data.arrays import scratch_zeros
from zoo.progress import track

Function = Callable[[np.ndarray], Any]


def forward_pass(network: keras.Model) -> Function:
    """The network in inference mode, compiled, on a batch of any numeric type."""
    return tf.function(lambda batch: network(tf.cast(batch, tf.float32), training=False), autograph=False)


def _in_batches(
    function: Function, inputs: np.ndarray, rows: np.ndarray, size: int, label: str
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    starts = range(0, len(rows), size)
    for at in track(starts, label) if label else starts:
        batch = rows[at : at + size]
        yield batch, np.asarray(function(inputs[batch]))


def infer(
    function: Function, inputs: np.ndarray, rows: np.ndarray, size: int = 32, label: str = ""
) -> np.ndarray:
    """`function` over the given rows of `inputs`, a batch at a time, under a bar if it has a label."""
    parts = [part for _, part in _in_batches(function, inputs, rows, size, label)]
    return np.concatenate(parts) if parts else np.zeros(0)


def tabulate(
    function: Function, inputs: np.ndarray, rows: np.ndarray, size: int = 32, label: str = ""
) -> np.ndarray:
    """Like `infer`, but on disk, and with a row for every input: zeros outside `rows`."""
    table = None
    for batch, part in _in_batches(function, inputs, rows, size, label):
        if table is None:
            table = scratch_zeros((len(inputs), *part.shape[1:]), part.dtype)
        table[batch] = part
    return np.zeros(len(inputs)) if table is None else table
