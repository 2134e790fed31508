"""When each frame of a walk was taken, from a column of times in any usual unit."""

import re
from collections.abc import Sequence

import numpy as np

from zoo.data.grids import Grid
from zoo.errors import InputError
from zoo.tasks.gait.skeletons.rates import FPS

_UNITS = np.array([1, 1e-3, 1e-6, 1e-7, 1e-9])  # seconds; Kinect v2 counts in steps of 100 ns
_USUAL_RATES = (9, 130)  # frames a second at which a column with no title is taken for the time
_TIME_OF_DAY = re.compile(r"(?:(\d{1,2}):)?(\d{1,2}):(\d\d(?:[.,]\d+)?)")
_DAY = 24 * 3600


def _in_seconds(stamps: np.ndarray) -> np.ndarray | None:
    """From the first stamp, in the unit that gives the rate nearest a sensor's. None if they only count."""
    steps = np.diff(stamps)
    if not (steps > 0).any():
        return None
    if (steps == 0).any():  # a clock that ticks less often than frames come
        steps = np.full(len(steps), np.polyfit(np.arange(len(stamps)), stamps - stamps[0], 1)[0])
    if (usual := np.median(steps)) == 1 or usual <= 0:
        return None
    return np.r_[0, np.cumsum(steps)] * _UNITS[np.argmin(np.abs(np.log(usual * _UNITS * FPS)))]


def untitled_clock(columns: np.ndarray) -> np.ndarray | None:
    """The seconds in the first of some columns (frames, n) that rises as a sensor's clock would."""
    for stamps in columns.T:
        if (np.abs(stamps) < 1e20).all() and (np.diff(stamps) > 0).all():
            seconds = _in_seconds(stamps)
            if seconds is not None and _USUAL_RATES[0] < 1 / np.median(np.diff(seconds)) < _USUAL_RATES[1]:
                return seconds
    return None


def _time_of_day(cell: str) -> float:
    if not (found := _TIME_OF_DAY.search(cell)):
        return np.nan
    return 3600 * int(found[1] or 0) + 60 * int(found[2]) + float(found[3].replace(",", "."))


def _stamps(grid: Grid, column: int, rows: np.ndarray) -> np.ndarray:
    """A column's numbers or times of day at these rows, NaN where it has neither."""
    if 2 * grid.is_text[rows, column].sum() < len(rows):
        return grid.values[rows, column]
    codes, cells = grid.labels(column)
    stamps = np.array([_time_of_day(cells[code]) for code in codes[rows]])
    known = ~np.isnan(stamps)
    stamps[known] = np.unwrap(stamps[known], period=_DAY)
    return stamps


def titled_clock(grid: Grid, columns: Sequence[int], rows: np.ndarray) -> np.ndarray | None:
    """The seconds at these rows, by the first of `columns` that tells the time. Gaps are bridged."""
    for column in columns:
        stamps = _stamps(grid, column, rows)
        known = np.flatnonzero(np.abs(stamps) < 1e20)
        back = np.diff(stamps[known]) < 0
        if 2 * len(known) <= len(rows) or 5 * back.sum() > len(back):  # such as each frame's duration
            continue
        if back.any():
            raise InputError(
                f"line {grid.lines[rows[known[back.argmax() + 1]]]}: the time runs backwards; keep one walk "
                "in a file, or give the frame rate (--fps)"
            )
        if (seconds := _in_seconds(np.interp(np.arange(len(rows)), known, stamps[known]))) is not None:
            return seconds
    return None
