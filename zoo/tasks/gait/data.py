"""Users' walks as frames (time, joints, 3): text tables, workbooks, `.npy` files and arrays."""

import os
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from zoo.data.grids import read_array, read_grid
from zoo.errors import InputError
from zoo.tasks.gait.reading.arrays import unnamed_joints
from zoo.tasks.gait.reading.clock import untitled_clock
from zoo.tasks.gait.reading.tables import ONE_BODY, Table
from zoo.tasks.gait.skeletons.joints import HEAD
from zoo.tasks.gait.skeletons.layouts import SOURCES
from zoo.tasks.gait.skeletons.rates import FPS, MAX_FRAMES, MIN_FPS, TOO_LONG, resampled

SUFFIXES = frozenset({".txt", ".csv", ".tsv", ".xlsx", ".npy"})
_LONGEST_STEP = 0.25  # seconds; a pause in the recording is cut to this
_JITTER = 0.5  # of a frame: steps that are no further from 1/30 s need no resampling


class Recording(NamedTuple):
    """A walk as the graph takes it."""

    frames: np.ndarray  # (time, joints, 3) float32, with zeros for what is missing
    places: np.ndarray | None = None  # if it was resampled, where each frame lies among the input's


def _require_one_body(frames: np.ndarray) -> None:
    """Raise if bodies take turns: a frame is then much further from the next than from a later one."""
    heads = frames[:400, SOURCES[frames.shape[1]][HEAD, 0]]
    heads = heads[heads.any(axis=1)]
    if len(heads) < 20:
        return
    moves = [np.abs(heads[lag:][: len(heads) - 4] - heads[:-4]).sum(axis=1) for lag in (1, 2, 3, 4)]
    usual = np.median(moves, axis=1)
    if usual[0] > 3 * usual.min() > 0:
        raise InputError(f"the frames take turns between {usual.argmin() + 1} bodies; {ONE_BODY}")


def _at_standard_rate(frames: np.ndarray, seconds: np.ndarray) -> Recording:
    steps = np.diff(seconds)
    if len(steps) < 3:
        return Recording(frames)
    if (rate := 1 / np.median(steps)) < 0.95 * MIN_FPS:
        raise InputError(f"the walk has {rate:.2g} frames a second, and needs at least {MIN_FPS}")
    if abs(rate / FPS - 1) < 0.1 and np.abs(steps * FPS - 1).max() < _JITTER:
        return Recording(frames)
    ticks = np.r_[0, np.cumsum(np.minimum(steps, _LONGEST_STEP))] * FPS
    if ticks[-1] >= MAX_FRAMES:
        raise InputError(f"{TOO_LONG} at {FPS} a second")
    places = np.interp(np.arange(int(ticks[-1] + 0.01) + 1), ticks, np.arange(len(frames)))
    return Recording(resampled(frames, places.astype(np.float32)).numpy(), places)


def _parse(source: Any, use_clock: bool) -> tuple[np.ndarray, np.ndarray | InputError | None]:
    """The frames, and their times in seconds, or what is wrong with those, or None."""
    if isinstance(source, str | os.PathLike):
        if (source := Path(source)).is_dir():
            raise InputError("the folder holds no walks")
        if source.suffix.lower() != ".npy":
            table = Table(read_grid(source, least=3))
            found = table.walk()
            try:
                return found.frames, table.seconds(found) if use_clock else None
            except InputError as error:
                return found.frames, error
    frames, spare = unnamed_joints(array := read_array(source))
    return frames, untitled_clock(array[:, spare]) if spare and use_clock else None


def read_walk(source: Any, fps: float | None = None, use_clock: bool = True) -> Recording:
    """Read one walk, and bring it to 30 frames a second if its rate is known.

    Args:
        source: A path or an array; see docs/gait.md for the forms.
        fps: The frame rate of a walk that has no usable column of times.
        use_clock: Whether a column of times counts.

    Returns:
        The frames. Named joints come as Kinect v1's 20, and unnamed ones in their own layout.

    Example:
        >>> read_walk("walk.csv", fps=60).frames.shape
        (150, 20, 3)
    """
    points, seconds = _parse(source, use_clock)
    if len(points) > MAX_FRAMES:
        raise InputError(TOO_LONG)
    if not (sound := np.abs(points) < 1e12).all():
        points = np.where(sound.all(axis=2, keepdims=True), points, 0)
    _require_one_body(frames := np.ascontiguousarray(points, np.float32))
    if fps and not isinstance(seconds, np.ndarray):
        seconds = np.arange(len(frames)) / fps
    if isinstance(seconds, InputError):
        raise seconds
    return Recording(frames) if seconds is None else _at_standard_rate(frames, seconds)
