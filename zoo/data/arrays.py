"""Arrays with a row for each example, kept on disk so that a data set need not fit in memory."""

import os
import tempfile
from pathlib import Path
from typing import IO

import numpy as np
from numpy.typing import DTypeLike

from zoo.store.staging import cache_folder


def _reserve(file: IO[bytes]) -> None:
    # A full disk must fail here. Met later, through the mapping, it would kill the process.
    if hasattr(os, "posix_fallocate"):
        os.posix_fallocate(file.fileno(), 0, os.fstat(file.fileno()).st_size)


def stored_zeros(path: Path, shape: tuple[int, ...], dtype: DTypeLike) -> np.memmap:
    """A new .npy file, mapped."""
    array = np.lib.format.open_memmap(path, "w+", dtype, shape)
    with path.open("rb+") as file:
        _reserve(file)
    return array


def scratch_zeros(shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
    """Zeros in a nameless file in the cache, which goes when the array does."""
    with tempfile.TemporaryFile(dir=cache_folder()) as file:
        array = np.memmap(file, dtype, "w+", shape=shape)
        _reserve(file)
    return np.asarray(array)
