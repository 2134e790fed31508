"""Timing, and the rows of the table of results."""

import sys
import time
from collections.abc import Callable

import numpy as np
import psutil

Comparison = tuple[str, str, str, str]  # what, ours, the peer, how they compare


def medians(*jobs: Callable[[], object], repeats: int = 15) -> list[float]:
    """Each job's median time in milliseconds. They take turns, after one run each to warm up."""
    times = np.zeros((repeats + 1, len(jobs)))
    for place in np.ndindex(times.shape):
        start = time.perf_counter()
        jobs[place[1]]()
        times[place] = time.perf_counter() - start
    return (1000 * np.median(times[1:], axis=0)).tolist()


def each(function: Callable, inputs: list) -> list:
    """`function` of one input after another."""
    return list(map(function, inputs))


def beside(what: str, ours: float, peer: str, theirs: float) -> Comparison:
    """A row for two times in milliseconds."""
    ratio = f"{theirs / ours:.1f} times as fast" if ours < theirs else f"{ours / theirs:.2f} times as long"
    return what, f"{ours:,.1f} ms", f"{peer}: {theirs:,.1f} ms", ratio


def zoo_command(*words: object) -> list[str]:
    """The arguments that run `zoo`."""
    return [sys.executable, "-m", "zoo", *map(str, words)]


def megabytes(pid: int) -> float:
    """The resident memory of a process and its children."""
    process = psutil.Process(pid)
    return sum(each.memory_info().rss for each in (process, *process.children())) / 1e6


def growth(what: str, end: float, when: str, start: float) -> Comparison:
    """A row for the memory at two moments."""
    return what, f"{end:,.0f} MB", f"{when}: {start:,.0f} MB", f"{end / start - 1:+.1%}"
